"""The facts of the versions in the listings table's stream, which holds neither sources nor old versions."""

import os
from functools import cache
from typing import TYPE_CHECKING

from aws_lambda_powertools import Logger

from collector.model.errors import ConfigError, StoreError
from collector.model.listing import Listing
from collector.reading.history import facts_of, stored_reader
from collector.reading.rows import WITH_PREVIOUS_FACTS
from collector.stores.aws.archive import S3Archive
from collector.stores.aws.items import history_key, listing_of
from collector.stores.aws.sources import DynamoSources
from collector.stores.aws.table import Record, Table

if TYPE_CHECKING:
    from collector.facts.reader import FactReader, Facts


class StreamFacts:
    """Reads what the facts of one batch need. It lasts no longer, so an edit holds from the next batch."""

    def __init__(self) -> None:
        self._listings = Table(os.environ["LISTINGS_TABLE"])
        self._archive = S3Archive(os.environ["ARCHIVE_BUCKET"])
        self._readers: dict[str, FactReader | None] = {}
        self.source_of = cache(DynamoSources(Table(os.environ["SOURCES_TABLE"])).get)

    def of(self, version: Listing, item: Record) -> "tuple[Facts | None, Facts | None]":
        """Its facts and those of the version before. Raises StoreError only if trying again may help."""
        if version.source_id not in self._readers:
            self._readers[version.source_id] = self._reader_of(version.source_id)
        if (reader := self._readers[version.source_id]) is None:
            return None, None
        if version.type not in WITH_PREVIOUS_FACTS:
            return self._read(item, reader), None
        key = {"source_id": version.source_id, "source_item_id": history_key(version, version.version - 1)}
        return self._read(item, reader), self._read(self._listings.get(key), reader)

    def _reader_of(self, source_id: str) -> "FactReader | None":
        source = self.source_of(source_id)
        try:
            return stored_reader(source) if source else None
        except ConfigError as error:
            from collector.facts.reader import FactReader

            Logger().warning("Facts not read", source_id=source_id, error=str(error))
            return FactReader({})

    def _read(self, item: Record | None, reader: "FactReader") -> "Facts | None":
        """Every fact is unknown for a version that has been purged since."""
        from collector.facts.reader import Facts

        try:
            return facts_of(listing_of(item, self._archive), reader) if item else Facts()
        except StoreError as error:
            if error.__cause__:  # a failed request, and not a payload that is gone
                raise
            return Facts()
