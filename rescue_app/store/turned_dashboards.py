"""Tracks which dashboards each channel has been told need review, until it is told that they are back."""

from sqlalchemy import Connection, select

from rescue_app.core.incidents.dashboards import TURNED
from rescue_app.core.incidents.model import Notice
from rescue_app.store import outbox, tables
from rescue_app.store.database import Database

_turned = tables.turned_dashboards


class TurnedDashboards:
    def __init__(self, database: Database) -> None:
        self._database = database

    def told(self, channel: str) -> dict[str, str]:
        """Map each such dashboard to the incident that affected it."""
        with self._database.transaction() as connection:
            return _told(connection, channel)

    def tell(self, notice: Notice) -> None:
        """Queue the notice, unless another process has just queued one about any of its dashboards."""
        turns, channel = notice.kind == TURNED, notice.channel
        with self._database.transaction(write=True) as connection:
            self._database.take_turn(connection)
            told = _told(connection, channel)
            if any((name in told) == turns for name in notice.dashboards):
                return
            if turns:
                same = {"channel": channel, "incident_id": notice.incident_id}
                connection.execute(
                    _turned.insert(), [same | {"dashboard": each} for each in notice.dashboards]
                )
            else:
                back = _turned.c.dashboard.in_(notice.dashboards)
                connection.execute(_turned.delete().filter_by(channel=channel).where(back))
            outbox.queue(connection, notice)


def rename_channel(connection: Connection, old: str, new: str) -> None:
    if _told(connection, old):
        connection.execute(_turned.delete().filter_by(channel=new))
        connection.execute(_turned.update().filter_by(channel=old).values(channel=new))


def _told(connection: Connection, channel: str) -> dict[str, str]:
    rows = connection.execute(select(_turned).filter_by(channel=channel))
    return {row.dashboard: row.incident_id for row in rows}
