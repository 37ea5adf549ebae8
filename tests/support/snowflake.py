"""The HTTP that Snowflake's driver speaks: sign-in, statements and sign-out. Most names are upper case."""

import gzip
import json
import re
import uuid
from urllib.parse import urlsplit

import duckdb
import jwt
import sqlglot
from sqlglot import exp

from tests.support.cloud import Simulator, private_key

PASSWORD = "planted-snow-password"
_TYPES = {
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP_TZ",
    "TIMESTAMP": "TIMESTAMP_NTZ",
    "BIGINT": "FIXED",
    "HUGEINT": "FIXED",
    "INTEGER": "FIXED",
    "DOUBLE": "REAL",
    "DECIMAL(14,2)": "REAL",
    "VARCHAR": "TEXT",
}
_TIMES = ("created_on", "data_timestamp")
_FORMAT = {"YYYY": "%Y", "MM": "%m", "DD": "%d", "HH24": "%H", "MI": "%M", "SS": "%S", "FF6": "%f", "TZH:TZM": "%z"}  # fmt: skip


def failure(code, message):
    return {"success": False, "code": code, "message": message, "data": {"sqlState": "42000"}}


class FakeSnowflake(Simulator):
    def __init__(self):
        super().__init__("analytics", "shop")
        self.logins = []
        self.quoted = set()  # databases that were created in quotes, and so keep their letter case
        self.dynamic = {}  # each dynamic table's target lag, scheduling state and data timestamp
        self.row_policies = set()  # tables with a row access policy
        self.masked = set()  # columns with a masking policy
        self.url = (
            f"snowflake://rescue:{PASSWORD}@127.0.0.1:{self.server.server_port}/analytics/shop"
            "?account=acme&protocol=http&warehouse=checks&role=reader"
        )

    def respond(self, http):
        seen = http.seen
        body = gzip.decompress(seen.body) if seen.headers.get("content-encoding") == "gzip" else seen.body
        path, request = urlsplit(seen.path).path, json.loads(body or "{}")
        if path == "/session/v1/login-request":
            reply = self._login(request["data"])
        elif path == "/queries/v1/query-request":
            self.queries.append(request)
            if self.trouble and request["sqlText"].startswith("SELECT") and "FROM" in request["sqlText"]:
                return self.trouble(http)
            reply = self._statement(request["sqlText"])
        else:
            reply = {"success": True}
        return http.reply(200, reply, Content_Type="application/json")

    def _login(self, data):
        self.logins.append(data)
        if data.get("AUTHENTICATOR") == "SNOWFLAKE_JWT":
            data["claims"] = jwt.decode(data["TOKEN"], private_key().public_key(), ["RS256"])
        elif data.get("PASSWORD") != PASSWORD:
            return failure("390100", f"Incorrect username or password: {data.get('PASSWORD')}")
        # As the real server does, it switches telemetry on unless the client has asked otherwise.
        reports = data["SESSION_PARAMETERS"].get("CLIENT_TELEMETRY_ENABLED") != "false"
        parameters = [{"name": "CLIENT_TELEMETRY_ENABLED", "value": reports}]
        tokens = {"token": "session", "masterToken": "master", "sessionId": 1}
        validity = {"validityInSeconds": 3600, "masterValidityInSeconds": 14400}
        return {"success": True, "data": tokens | validity | {"parameters": parameters}}

    def _statement(self, sql):
        try:
            columns, rows = self._answerer(sql)(sql)
        except (sqlglot.ParseError, duckdb.Error, LookupError) as error:
            return failure("002003", f"SQL compilation error:\n{error}")
        kinds = [
            {
                "name": name,
                "type": _TYPES.get(kind, kind).lower(),
                "nullable": True,
                "scale": 3 if kind == "TIMESTAMP_LTZ" else 0,
                "precision": 38,
            }
            for name, kind in columns
        ]
        rowset = [
            [None if v is None else str(int(v) if isinstance(v, bool) else v) for v in row] for row in rows
        ]
        result = {"rowtype": kinds, "rowset": rowset, "total": len(rows), "returned": len(rows)}
        about = {"queryId": str(uuid.uuid4()), "queryResultFormat": "json", "statementTypeId": 4096}
        return {"success": True, "data": result | about}

    def _answerer(self, sql):
        by_verb = {"SHOW": self._show, "EXPLAIN": self._explain, "DESCRIBE": self._describe}
        return by_verb.get(sql.split()[0], self._select)

    def _explain(self, sql):
        tree = sqlglot.parse_one(sql.removeprefix("EXPLAIN USING TABULAR "), read="snowflake")
        steps = [
            ("DynamicSecureView", f'"{table.name.upper()} (+ RowAccessPolicy)"')
            if table.name.lower() in self.row_policies
            else ("TableScan", table.name)
            for table in tree.find_all(exp.Table)
        ]
        return [("operation", "VARCHAR"), ("objects", "VARCHAR")], [("Result", None), *steps]

    def _describe(self, sql):
        name = sqlglot.to_table(sql.removeprefix("DESCRIBE TABLE "), dialect="snowflake").name.lower()
        columns = next(each for table, each in self.catalogue().items() if table[2].lower() == name)
        rows = [(each.upper(), "ANALYTICS.SHOP.STARS" if each in self.masked else None) for each in columns]
        return [("name", "VARCHAR"), ("policy name", "VARCHAR")], rows

    def _show(self, sql):
        tables = {
            tuple(part if part in self.quoted else part.upper() for part in name): columns
            for name, columns in self.catalogue().items()
        }
        if databases := re.fullmatch(r"SHOW TERSE DATABASES LIKE '(\w+)'", sql):
            pattern, header = databases[1].replace("_", "."), ("name",)
            rows = list({t[:1] for t in tables if re.fullmatch(pattern, t[0], re.IGNORECASE)})
        elif objects := re.fullmatch(r"""SHOW OBJECTS LIKE '(\w+)' IN DATABASE(?: "(.+)")?""", sql):
            pattern, wanted = objects[1].replace("_", ".").upper(), objects[2] or "ANALYTICS"
            header = ("created_on", "name", "kind", "database_name", "schema_name", "is_dynamic")
            rows = [
                (
                    f"{self.created[t[2].lower()].timestamp():.3f}",
                    t[2],
                    self.kind(t[2]),
                    *t[:2],
                    "NY"[t[2].lower() in self.dynamic],
                )
                for t in tables
                if t[0] == wanted and re.fullmatch(pattern, t[2])
            ]
        elif re.fullmatch(r"""SHOW DYNAMIC TABLES LIKE '\w+' IN SCHEMA "ANALYTICS"\."SHOP\"""", sql):
            header = ("name", "target_lag", "scheduling_state", "data_timestamp")
            rows = [
                (name.upper(), lag, state, f"{at.timestamp():.3f}")
                for name, (lag, state, at) in self.dynamic.items()
            ]
        elif keyed := re.fullmatch(r"SHOW PRIMARY KEYS IN TABLE (.+)", sql):
            header = ("column_name", "key_sequence")
            key = self.primary_keys.get(sqlglot.to_table(keyed[1], dialect="snowflake").name.lower(), ())
            rows = [(name.upper(), str(place)) for place, name in enumerate(key, 1)]
        else:
            table = sqlglot.to_table(re.sub("^SHOW COLUMNS IN (TABLE|VIEW) ", "", sql), dialect="snowflake")
            header, columns = ("column_name", "data_type"), tables[table.catalog, table.db, table.name]
            rows = [(c.upper(), json.dumps({"type": _TYPES.get(kind, kind)})) for c, kind in columns.items()]
        return [(name, "TIMESTAMP_LTZ" if name in _TIMES else "VARCHAR") for name in header], rows

    def _select(self, sql):
        if sql.upper().startswith(("ROLLBACK", "ALTER SESSION")):
            return [("status", "VARCHAR")], [("Statement executed successfully.",)]
        if "CURRENT_VERSION()" in sql.upper():
            return [("version", "VARCHAR")], [("9.0.0",)]
        tree = sqlglot.parse_one(sql, read="snowflake")
        for name in tree.find_all(exp.Identifier):
            if name.quoted and name.name not in (name.name.upper(), *self.quoted):
                raise LookupError(f"invalid identifier '{name}'")
        for call in list(tree.find_all(exp.ToChar)):  # sqlglot drops the format of an untyped column
            form = re.sub("|".join(_FORMAT), lambda part: _FORMAT[part[0]], call.args["format"].name)
            call.replace(exp.Anonymous(this="strftime", expressions=[call.this, exp.Literal.string(form)]))
        return self.evaluate(tree.sql("duckdb"))
