"""The index: a disposable SQLite file of facts, flats and text, which people query in place of the store."""
