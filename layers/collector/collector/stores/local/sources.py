"""Sources, with their state, journals and inventories, in SQLite."""

import json
from collections.abc import Iterator
from datetime import datetime

from collector.model.journal import Journal
from collector.model.source import Source
from collector.model.state import StateRow
from collector.model.times import format_time
from collector.stores import formats
from collector.stores.local.database import Database
from collector.stores.local.liveness import Liveness
from collector.stores.protocols import Slot

_SLOT_BATCH = 100


class SqliteSources:
    """Each source as a row of `sources`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, source_id: str) -> Source | None:
        rows = self._database.query("SELECT * FROM sources WHERE source_id = ?", [source_id])
        return formats.source_from(dict(rows[0])) if rows else None

    def all(self) -> list[Source]:
        return [
            formats.source_from(dict(row)) for row in self._database.query("SELECT * FROM sources ORDER BY 1")
        ]

    def put(self, source: Source) -> None:
        sql = "REPLACE INTO sources VALUES (:source_id, :connector, :enabled, :options)"
        self._database.write(sql, formats.source_record(source))


class SqliteStates:
    """Each state as a row of `source_state`."""

    def __init__(self, database: Database, liveness: Liveness) -> None:
        self._database = database
        self._liveness = liveness

    def get(self, source_id: str) -> StateRow | None:
        return next(iter(self._states("WHERE source_id = ?", source_id)), None)

    def all(self) -> list[StateRow]:
        return self._states("")

    def _states(self, where: str, *values: str) -> list[StateRow]:
        rows = self._database.query(f"SELECT source_id, revision, state FROM source_state {where}", values)
        return [formats.state_from({"source_id": row[0], "revision": row[1]}, row[2]) for row in rows]

    def schedule(self, until: datetime | None = None) -> Iterator[Slot]:
        sql = """SELECT next_run_at, source_id FROM source_state
            WHERE next_run_at IS NOT NULL AND (next_run_at, source_id) > (?, ?) AND next_run_at <= ?
            ORDER BY 1, 2 LIMIT ?"""
        rows = self._database.query(sql, ["", "", formats.END_OF_TIME, 1])
        while rows:
            yield from (Slot(formats.due_time(due_at), source_id) for due_at, source_id in rows)
            rows = self._database.query(
                sql, [*rows[-1], format_time(until) if until else formats.END_OF_TIME, _SLOT_BATCH]
            )

    def swap(self, revision: str, state: StateRow) -> bool:
        record = formats.state_record(state)
        row = {
            "id": state.id,
            "new": state.revision,
            "old": revision,
            "due": record.get("next_run_at"),
        }
        if revision:
            sql = """UPDATE source_state SET revision = :new, next_run_at = :due, state = :state
                WHERE source_id = :id AND revision IN (:new, :old)"""
        else:
            sql = """INSERT INTO source_state VALUES (:id, :new, :due, :state)
                ON CONFLICT (source_id) DO UPDATE SET state = :state WHERE revision IN (:new, :old)"""
        return bool(self._database.write(sql, row | {"state": json.dumps(record)}))

    def new_lease_token(self) -> str:
        return self._liveness.new_token()

    def is_orphaned(self, lease_token: str) -> bool:
        return self._liveness.is_orphaned(lease_token)


class SqliteJournals:
    """Each journal as a row of `source_journal`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, source_id: str) -> Journal:
        rows = self._database.query("SELECT journal FROM source_journal WHERE source_id = ?", [source_id])
        return formats.journal_from(rows[0][0]) if rows else Journal()

    def all(self) -> dict[str, Journal]:
        return {
            name: formats.journal_from(data)
            for name, data in self._database.query("SELECT * FROM source_journal")
        }

    def put(self, source_id: str, journal: Journal) -> None:
        self._database.write(
            "REPLACE INTO source_journal VALUES (?, ?)", [source_id, formats.journal_bytes(journal)]
        )


class SqliteInventories:
    """Each inventory as a row of `source_inventory`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, source_id: str) -> bytes:
        rows = self._database.query("SELECT listings FROM source_inventory WHERE source_id = ?", [source_id])
        return rows[0][0] if rows else b""

    def put(self, source_id: str, data: bytes) -> None:
        self._database.write("REPLACE INTO source_inventory VALUES (?, ?)", [source_id, data])
