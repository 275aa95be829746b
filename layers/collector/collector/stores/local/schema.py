"""The statements that bring a SQLite file from each format to the next. A new file takes them all."""

_FORMAT_1 = (
    """CREATE TABLE sources (
        source_id TEXT PRIMARY KEY, connector TEXT NOT NULL, enabled INTEGER NOT NULL, options TEXT NOT NULL
    )""",
    """CREATE TABLE source_state (
        source_id TEXT PRIMARY KEY, revision TEXT NOT NULL, next_run_at TEXT, state TEXT NOT NULL
    )""",
    "CREATE INDEX due ON source_state (next_run_at, source_id) WHERE next_run_at IS NOT NULL",
    """CREATE TABLE listings_raw (
        source_id TEXT NOT NULL, source_item_id TEXT NOT NULL, full_id BLOB, url TEXT,
        first_seen_at TEXT NOT NULL, at TEXT NOT NULL, version INTEGER NOT NULL, type TEXT NOT NULL,
        event_id TEXT NOT NULL, backfill INTEGER NOT NULL, epoch INTEGER NOT NULL,
        media_type TEXT NOT NULL, fields BLOB, raw BLOB NOT NULL,
        PRIMARY KEY (source_id, source_item_id)
    )""",
)
_FORMAT_2 = (
    "ALTER TABLE listings_raw ADD COLUMN diff BLOB",
    "CREATE TABLE listing_history AS SELECT * FROM listings_raw LIMIT 0",
    "CREATE UNIQUE INDEX versions ON listing_history (source_id, source_item_id, version)",
    "CREATE TABLE source_journal (source_id TEXT PRIMARY KEY, journal BLOB NOT NULL)",
)

MIGRATIONS = (_FORMAT_1, _FORMAT_2)
