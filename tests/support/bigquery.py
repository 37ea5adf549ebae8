"""Google's token endpoint and the parts of BigQuery's REST API that a probe uses."""

import json
import re
from urllib.parse import parse_qs, unquote, urlsplit

import duckdb
import jwt
import sqlglot
from sqlglot import exp

from tests.support.cloud import Simulator, pem, private_key
from tests.support.databases import ago

PROJECT, TOKEN, LEAST_BILLED = "acme-data", "planted-access-token", 10 * 2**20
_PSEUDO = ("_PARTITION", "_TABLE_SUFFIX")
_TYPES = {
    "BLOB": "BYTES",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP",
    "TIMESTAMP": "DATETIME",
    "BIGINT": "INTEGER",
    "HUGEINT": "INTEGER",
    "DOUBLE": "FLOAT",
    "VARCHAR": "STRING",
}


class Refusal(Exception):
    def __init__(self, status, reason, message):
        self.status = status
        self.body = {
            "error": {"code": status, "message": message, "errors": [{"reason": reason, "message": message}]}
        }

    def __call__(self, http):
        http.reply(self.status, self.body)


class FakeBigQuery(Simulator):
    def __init__(self, folder):
        super().__init__(PROJECT, "shop")
        self.clones = set()
        self.partitioning = {}  # by table: its timePartitioning.
        self.demands_filter = True
        self.changed = {}  # by table: when its rows or its metadata last changed
        self.row_policies = set()  # tables whose rows a policy hides from us
        self.tagged = set()  # columns with a policy tag that we have no grant on
        self.barred = set()  # paths of the API that we have no permission on
        self.sheets = set()  # tables that are backed by a Google Sheet
        self.scanned = LEAST_BILLED
        self.polls = 0  # how often a job says that it is still running
        self._jobs = {}
        self.key = {
            "type": "service_account",
            "client_email": "rescue@acme-data.example",
            "private_key": pem().decode(),
            "token_uri": f"{self.server.url}/token",
        }
        (folder / "key.json").write_text(json.dumps(self.key))
        self.url = f"bigquery://{PROJECT}/shop?api_endpoint={self.server.url}&credentials_path=key.json"

    def respond(self, http):
        seen = http.seen
        path = unquote(urlsplit(seen.path).path).removeprefix(f"/bigquery/v2/projects/{PROJECT}/")
        try:
            if path == "/token":
                assertion = parse_qs(seen.body.decode())["assertion"][0]
                key, options = private_key().public_key(), {"verify_aud": False}
                self.scope = jwt.decode(assertion, key, ["RS256"], options=options)["scope"]
                return http.reply(200, {"access_token": TOKEN, "expires_in": 3600})
            if seen.headers.get("authorization") != f"Bearer {TOKEN}":
                raise Refusal(401, "authError", "Invalid credentials")
            if path == "queries":
                self.queries.append(json.loads(seen.body))
                return self.trouble(http) if self.trouble else http.reply(200, self._query(self.queries[-1]))
            return http.reply(200, self._resource(path.split("/")))
        except Refusal as refusal:
            return refusal(http)

    def _resource(self, path):
        tables = self.catalogue()
        if "/".join(path) in self.barred:
            raise Refusal(403, "accessDenied", f"Access Denied: {path[-1]} (or it may not exist).")
        match path:
            case ["datasets"]:
                found = {dataset for _, dataset, _ in tables}
                return {"datasets": [{"datasetReference": _reference(PROJECT, each)} for each in found]}
            case ["datasets", dataset, "tables"]:
                return {"tables": [{"tableReference": _reference(*t)} for t in tables if t[1] == dataset]}
            case ["datasets", dataset, "tables", name] if (PROJECT, dataset, name) in tables:
                columns = [c for c in tables[PROJECT, dataset, name].items() if not c[0].startswith(_PSEUDO)]
                table = {"tableReference": _reference(PROJECT, dataset, name), "schema": _schema(columns)}
                for field in (each for each in table["schema"]["fields"] if each["name"] in self.tagged):
                    field["policyTags"] = {"names": ["projects/acme/locations/eu/taxonomies/1/policyTags/2"]}
                created, changed = self.created[name], self.changed.get(name, ago())
                table |= {
                    "type": self.kind(name),
                    "creationTime": f"{created.timestamp() * 1000:.0f}",
                    "lastModifiedTime": f"{changed.timestamp() * 1000:.0f}",
                }
                if name in self.clones:
                    table["cloneDefinition"] = {"baseTableReference": _reference(PROJECT, dataset, "backup")}
                if name in self.partitioning:
                    table["timePartitioning"] = self.partitioning[name]
                    table["requirePartitionFilter"] = self.demands_filter
                return table
            case ["queries", job]:
                return self._results(job)
            case ["jobs", job, *cancel]:
                done = self._jobs[job]["polls"] < 0
                resource = {
                    "jobReference": {"projectId": PROJECT, "jobId": job},
                    "configuration": {"query": {"query": ""}},
                    "status": {"state": "DONE" if done else "RUNNING"},
                    "statistics": {"query": {"totalBytesBilled": str(self.scanned)} if done else {}},
                }
                if self._jobs[job]["filtered"]:
                    resource["statistics"]["rowLevelSecurityStatistics"] = {"rowLevelSecurityApplied": True}
                return {"job": resource} if cancel else resource
        raise Refusal(404, "notFound", f"Not found: {'/'.join(path)}")

    def _query(self, request):
        if self.scanned > int(request["maximumBytesBilled"]):
            message = f"Query exceeded limit for bytes billed: {request['maximumBytesBilled']}."
            raise Refusal(400, "bytesBilledLimitExceeded", message)
        try:
            tree = sqlglot.parse_one(request["query"], read="bigquery")
            for table in tree.find_all(exp.Table):
                self._admit(table)
            filtered = [table for table in tree.find_all(exp.Table) if table.name in self.row_policies]
            for table in filtered:
                table.replace(exp.select("*").from_(table.copy()).where("false").subquery())
            columns, rows = self.evaluate(tree.sql("duckdb"))
        except (sqlglot.ParseError, duckdb.Error) as error:
            raise Refusal(400, "invalidQuery", str(error)) from None
        cells = [{"f": [{"v": None if value is None else str(value)} for value in row]} for row in rows]
        answer = {"schema": _schema(columns), "rows": cells, "totalRows": str(len(rows))}
        self._jobs[request["requestId"]] = {"polls": self.polls, "answer": answer, "filtered": bool(filtered)}
        reply = self._results(request["requestId"])
        return reply | ({"totalBytesBilled": str(self.scanned)} if reply["jobComplete"] else {})

    def _results(self, job_id):
        job = self._jobs[job_id]
        job["polls"] -= 1
        reply = {"jobReference": {"projectId": PROJECT, "jobId": job_id}, "jobComplete": job["polls"] < 0}
        return reply | (job["answer"] if reply["jobComplete"] else {})

    def _admit(self, table):
        if table.db and (table.catalog or PROJECT, table.db, table.name) not in self.catalogue():
            raise Refusal(404, "notFound", f"Not found: Table {table.name}")
        read = {column.name for column in table.parent_select.find_all(exp.Column) if not column.table}
        if table.db and not table.alias and table.name in read:
            raise Refusal(400, "invalidQuery", "Aggregate functions cannot take an argument of type STRUCT")
        if read & self.tagged:
            raise Refusal(403, "accessDenied", "Access Denied: no permission on a column's policy tag")
        if table.name in self.sheets and "/auth/drive" not in self.scope:
            raise Refusal(403, "accessDenied", "Permission denied while getting Drive credentials.")
        if self.demands_filter and (partitioning := self.partitioning.get(table.name)):
            field = partitioning.get("field")
            keys = [field] if field else ["_PARTITION_LOAD_TIME", "_PARTITIONDATE", "_PARTITIONTIME"]
            where = table.parent_select.args.get("where")
            if not where or not any(column.name in keys for column in where.find_all(exp.Column)):
                raise Refusal(
                    400,
                    "invalidQuery",
                    f"Cannot query over table '{table.name}' without a filter over column(s) "
                    f"{', '.join(map(repr, keys))} that can be used for partition elimination",
                )


def _reference(*parts):
    return dict(zip(("projectId", "datasetId", "tableId"), parts, strict=False))


def _schema(columns):
    fields = [
        {"name": name, "type": re.sub("DECIMAL.*", "NUMERIC", _TYPES.get(kind, kind))}
        for name, kind in columns
    ]
    return {"fields": fields}
