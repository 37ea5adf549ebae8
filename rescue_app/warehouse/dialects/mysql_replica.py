"""Whether a MySQL or MariaDB replica follows its primary, as far as our user may see."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Connection, RowMapping, text
from sqlalchemy.exc import DBAPIError

from rescue_app.core import format
from rescue_app.warehouse.dialects import base

_STOPPED = "a replica that is stopped or cut off from its primary"
_IS_READ_ONLY = text("SELECT CAST(@@read_only AS char) NOT IN ('0', 'OFF')")
_COUNTERS = text("SHOW GLOBAL STATUS LIKE 'Slave%'")


def replica_fault(connection: Connection, *, is_mariadb: bool) -> str | None:
    channels = _channels(connection, is_mariadb)
    if channels is None:
        if _seems_a_replica(connection, is_mariadb):
            grant = "REPLICA MONITOR" if is_mariadb else "REPLICATION CLIENT"
            connection.invalidate()  # only a new session would have the grant
            raise base.DialectError(
                "it seems to be a replica, and our user may not see whether it is up to date. "
                f"Grant it {grant} ON *.*"
            )
        return None
    for channel in channels:
        lag = channel.get("Seconds_Behind_Source", channel.get("Seconds_Behind_Master"))
        if lag is None:
            return f"{_STOPPED} (if it was promoted, run RESET REPLICA ALL there)"
        if lag > base.REPLICA_LAG_SECONDS:
            return f"a replica that is {format.duration(timedelta(seconds=lag))} behind"
        if lag and (delay := channel.get("SQL_Delay", 0)) > base.REPLICA_LAG_SECONDS:
            return f"a replica that applies changes {format.duration(timedelta(seconds=delay))} late"
    return None


def replica_gaps(connection: Connection, *, is_mariadb: bool) -> tuple[tuple[str, str], ...]:
    """Without the grant, MySQL shows nothing that tells a writable replica from a primary."""
    if is_mariadb or not connection.info.get("status_refused"):
        return ()
    why = "If the server is a replica, its lag would go unseen. Grant our user REPLICATION CLIENT ON *.*."
    return (("replica lag", why),)


def _seems_a_replica(connection: Connection, is_mariadb: bool) -> bool:
    """Judge from the variables that every user may see."""
    if connection.scalar(_IS_READ_ONLY):
        return True
    status = {row[0]: row[1] for row in connection.execute(_COUNTERS)} if is_mariadb else {}
    # The heartbeat is set from the time that the unnamed connection to a primary is.
    return any(float(status.get(name, 0)) for name in ("Slaves_running", "Slave_heartbeat_period"))


def _channels(connection: Connection, is_mariadb: bool) -> Sequence[RowMapping] | None:
    """None if we lack the privilege. A refusal is remembered, to keep it out of the server's audit log."""
    if connection.info.get("status_refused"):
        return None
    is_recent = (connection.dialect.server_version_info or ()) >= (8, 0, 22)
    what = "ALL SLAVES" if is_mariadb else "REPLICA" if is_recent else "SLAVE"
    try:
        return connection.exec_driver_sql(f"SHOW {what} STATUS").mappings().all()
    except DBAPIError as error:
        if error.connection_invalidated:
            raise
        # Servers that only speak MySQL's protocol refuse it in ways of their own.
        connection.info["status_refused"] = True
        return None
