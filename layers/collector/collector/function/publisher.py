"""Publishes the listings table's stream to EventBridge, at least once and with each event's own id."""

import base64
import os
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from aws_lambda_powertools import Logger

from collector.config.secrets import look_up_secret
from collector.model import rawjson
from collector.model.errors import ConfigError, StoreError
from collector.model.listing import Listing
from collector.model.text import clip
from collector.reading.history import facts_of, stored_reader
from collector.reading.redaction import Redactor
from collector.reading.rows import WITH_PREVIOUS_FACTS, event_of
from collector.stores.aws.archive import S3Archive
from collector.stores.aws.clients import client, store_errors
from collector.stores.aws.entries import DynamoEntries
from collector.stores.aws.items import COPIED, HISTORY_PREFIX, history_key, inline_payload, listing_of
from collector.stores.aws.sources import DynamoSources
from collector.stores.aws.table import Record, Table, flat_record
from collector.stores.formats import check_format, listing_from
from collector.stores.mends import with_mends

if TYPE_CHECKING:
    from collector.facts.reader import FactReader, Facts

DETAIL_TYPE = "Listing event"
# PutEvents takes ten entries and 256 KB. This leaves room for what each entry adds to its detail.
_MOST_ENTRIES, _MOST_BYTES = 10, 240_000
# Of each text among the facts of an event that is too large. Even escaped, they then fit.
_CLIPPED_BYTES = 2_000


class _Event(NamedTuple):
    """An event, and its place in the stream."""

    sequence_number: str
    detail: bytes


class _Unpublished(Exception):
    """The first record of the stream that could not be published."""

    def __init__(self, sequence_number: str, reason: str) -> None:
        super().__init__(reason)
        self.sequence_number = sequence_number


class _StreamFacts:
    """Reads the facts of the stream's versions, for which it fetches their sources and earlier versions.

    It lasts for one batch, so an edit holds from the next.
    """

    def __init__(self) -> None:
        self._listings = Table(os.environ["LISTINGS_TABLE"])
        self._archive = S3Archive(os.environ["ARCHIVE_BUCKET"])
        self._source_of = cache(DynamoSources(Table(os.environ["SOURCES_TABLE"])).get)
        self._reader_of = cache(self._new_reader)
        self.redactor_of = cache(lambda source_id: Redactor(self._source_of(source_id), look_up_secret))

    def of(self, version: Listing, item: Record) -> "tuple[Facts | None, Facts | None]":
        """Its facts and those of the version before. Raises StoreError only if trying again may help."""
        if (reader := self._reader_of(version.source_id)) is None:
            return None, None
        if version.type not in WITH_PREVIOUS_FACTS:
            return self._read(item, reader), None
        key = {"source_id": version.source_id, "source_item_id": history_key(version, version.version - 1)}
        return self._read(item, reader), self._read(self._listings.get(key), reader)

    def _new_reader(self, source_id: str) -> "FactReader | None":
        source = self._source_of(source_id)
        source = source and with_mends(DynamoEntries(self._listings), [source])[0]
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


def handle_stream(event: dict[str, Any]) -> dict[str, Any]:
    """Publishes a batch as far as its first failure, since Lambda delivers everything from there on again."""
    try:
        for batch in _batches(event["Records"]):
            _publish(batch)
    except _Unpublished as failure:
        Logger().error("Event not published", error=str(failure), sequence_number=failure.sequence_number)
        return {"batchItemFailures": [{"itemIdentifier": failure.sequence_number}]}
    return {"batchItemFailures": []}


def _batches(records: list[dict[str, Any]]) -> Iterator[list[_Event]]:
    batch: list[_Event] = []
    facts = _StreamFacts()
    for change in (record["dynamodb"] for record in records):
        try:
            detail = _detail_of(change.get("NewImage"), facts)
        except Exception as error:  # noqa: BLE001 - one unreadable record must not hold back those before it
            yield batch
            raise _Unpublished(change["SequenceNumber"], f"{type(error).__name__}: {error}") from None
        if detail is None:
            continue
        size = sum(len(event.detail) for event in batch) + len(detail)
        if len(batch) == _MOST_ENTRIES or size > _MOST_BYTES:
            yield batch
            batch = []
        batch.append(_Event(change["SequenceNumber"], detail))
    yield batch


def _detail_of(image: dict[str, Any] | None, facts: _StreamFacts) -> bytes | None:
    """None for what is no version, and for one that was told before: as the head, or in another store."""
    if image is None or "event_id" not in image:
        return None
    if COPIED in image or image["source_item_id"]["S"].startswith(HISTORY_PREFIX):
        return None
    binary = {name: {"B": base64.b64decode(value["B"])} for name, value in image.items() if "B" in value}
    record = flat_record(image | binary)
    check_format(record.get("format"), "an item in the stream")
    version = listing_from(record | {"raw": b"", "diff": inline_payload(record, "diff")})
    event = event_of(version, *facts.of(version, record)) | {"key": record["source_item_id"]}
    event = facts.redactor_of(version.source_id).redacted(event)
    return _within_limit(event | {"diff": None} if "diff_key" in record else event)


def _within_limit(event: dict[str, Any]) -> bytes:
    """The diff goes first, and then the ends of long texts. The numbers that rules filter on always stay."""
    clipped = {name: _clipped(event[name]) for name in ("facts", "previous_facts") if name in event}
    for loss in ({}, {"diff": None}, clipped):
        if len(detail := rawjson.encode(event | loss)) <= _MOST_BYTES:
            return detail
    return rawjson.encode(event | clipped | {"diff": None})


def _clipped(facts: dict[str, Any]) -> dict[str, Any]:
    clipped = {
        name: clip(fact, _CLIPPED_BYTES) if isinstance(fact, str) else fact for name, fact in facts.items()
    }
    # Half an address leads nowhere.
    return clipped if clipped["image"] == facts["image"] else clipped | {"image": None}


def _publish(batch: list[_Event]) -> None:
    if not batch:
        return
    entries = [
        {"Source": os.environ["EVENT_SOURCE"], "DetailType": DETAIL_TYPE, "Detail": event.detail.decode()}
        for event in batch
    ]
    try:
        with store_errors("EventBridge"):
            results = client("events").put_events(Entries=entries)["Entries"]
    except StoreError as error:
        raise _Unpublished(batch[0].sequence_number, str(error)) from None
    for event, result in zip(batch, results, strict=True):
        if result.get("ErrorCode"):
            raise _Unpublished(event.sequence_number, f"{result['ErrorCode']}: {result.get('ErrorMessage')}")
