"""Entries in SQLite."""

from collections.abc import Iterator, Mapping, Sequence

from collector.stores.local.database import Database

_BATCH = 500
_LAST_CHARACTER = chr(0x10FFFF)


class SqliteEntries:
    """Each entry as a row of `entries`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for start in range(0, len(keys), _BATCH):
            batch = keys[start : start + _BATCH]
            sql = f"SELECT key, value FROM entries WHERE key IN ({','.join('?' * len(batch))})"
            found |= {row[0]: row[1] for row in self._database.query(sql, batch)}
        return found

    def scan(self, prefix: str, after: str = "") -> Iterator[tuple[str, bytes]]:
        sql = "SELECT key, value FROM entries WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        while True:
            rows = self._database.query(sql, [max(prefix, after), prefix + _LAST_CHARACTER, _BATCH])
            yield from ((key, value) for key, value in rows if key != after)
            if len(rows) < _BATCH:
                return
            after = rows[-1][0]

    def put(self, values: Mapping[str, bytes]) -> None:
        with self._database.transaction() as connection:
            connection.executemany("REPLACE INTO entries VALUES (?, ?)", values.items())

    def swap(self, key: str, seen: bytes | None, value: bytes) -> bool:
        with self._database.transaction() as connection:
            if is_unchanged := self.get([key]).get(key) in (seen, value):
                connection.execute("REPLACE INTO entries VALUES (?, ?)", [key, value])
        return is_unchanged

    def delete(self, keys: Sequence[str]) -> None:
        with self._database.transaction() as connection:
            connection.executemany("DELETE FROM entries WHERE key = ?", ([key] for key in keys))
