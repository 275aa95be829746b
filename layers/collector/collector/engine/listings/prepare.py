"""Prepares a connector's page: sorts its records into those to store and those to keep aside. No I/O."""

import zlib
from contextlib import suppress
from datetime import datetime
from secrets import token_hex
from typing import NamedTuple

import msgspec

from collector.config.definition import Definition
from collector.engine.listings.census import Census
from collector.engine.listings.dropping import Dropper
from collector.model import limits, rawjson
from collector.model.errors import SourceError
from collector.model.listing import id_text
from collector.model.page import Accepted, Candidate, Id, Page, Raw
from collector.model.secrets import Secrets
from collector.model.text import clip, digest

_REMEMBERED_IDS = 200_000


class Rejected(NamedTuple):
    """A record as it is to be kept aside."""

    raw: bytes
    reason: str
    item_id: str | None = None


class PreparedPage(msgspec.Struct, kw_only=True):
    """A page that is ready to be written. Its cursor holds no secret."""

    cursor: str | None = None
    accepted: dict[str, Accepted] = msgspec.field(default_factory=dict)
    rejects: list[Rejected] = msgspec.field(default_factory=list)
    erase: list[str] = msgspec.field(default_factory=list)
    # How many records were left out because another has their id.
    repeats: int = 0
    warnings: list[str] = msgspec.field(default_factory=list)
    # Equal for two pages that would lead to the same writes. None for a page with no records.
    digest: str | None = None
    is_partial: bool = False
    is_unchanged: bool = False
    is_capped: bool = False
    # The record that was the last thing in a text that may have been cut off.
    doubtful_id: str | None = None

    @property
    def ids(self) -> list[str]:
        """The listings that the source still has, which include those whose record is kept aside."""
        return [*self.accepted, *(reject.item_id for reject in self.rejects if reject.item_id)]


class Preparer:
    """Prepares the pages of one run or preview, in order."""

    def __init__(self, definition: Definition, secrets: Secrets, fields_had: str | None = None) -> None:
        self._rules, self._secrets = definition.rules, secrets
        self._repeats, self._pages = _Repeats(definition), 0
        self.dropper = Dropper(definition.rules.drop, definition.coverage)
        self.census = Census(definition, fields_had)

    def prepare(self, page: Page) -> PreparedPage:
        """Raises SourceError for a page that cannot be stored at all."""
        if len((page.cursor or "").encode()) > limits.CURSOR_BYTES:
            raise SourceError(f"the cursor is over the limit of {limits.CURSOR_BYTES:,} bytes", kind="limit")
        prepared = PreparedPage(
            cursor=page.cursor and self._secrets.conceal(page.cursor),
            rejects=[self._rejected(bad.raw, bad.reason, bad.id) for bad in page.rejects],
            erase=list(dict.fromkeys(map(_id_to_erase, page.erase))),
            warnings=[str(warning) for warning in page.warnings],
            is_partial=page.partial,
            is_unchanged=page.unchanged,
            is_capped=page.is_capped,
        )
        self.dropper.met.update(page.drops_met)
        self.dropper.has_read_any |= bool(page.candidates)
        records = []
        for candidate in page.candidates:
            try:
                records.append((id_text(candidate.id), self._accepted(candidate)))
            except ValueError as problem:
                prepared.rejects.append(self._rejected(candidate.raw, problem, candidate.id))
        self.census.count(page.candidates, (record for _, record in records))
        prepared.accepted = self._repeats.choose(records, prepared.warnings, is_last_page=page.last)
        prepared.repeats = len(records) - len(prepared.accepted)
        if page.candidates and page.candidates[-1].may_be_cut:
            prepared.doubtful_id = id_if_any(page.candidates[-1].id)
        for item_id in prepared.erase:
            prepared.accepted.pop(item_id, None)
        if prepared.accepted or prepared.rejects or prepared.repeats:
            prepared.digest = self._digest_of(prepared, may_recur=page.last or not self._pages)
        self._pages += 1
        return prepared

    def _accepted(self, candidate: Candidate) -> Accepted:
        raw = candidate.raw if type(candidate.raw) is bytes else _as_bytes(candidate.raw)
        media_type, fields = str(candidate.media_type), None
        if len(raw) > limits.RECORD_BYTES:
            raise ValueError(f"the record is over the limit of {limits.describe_size(limits.RECORD_BYTES)}")
        if media_type == rawjson.MEDIA_TYPE and rawjson.is_deeper_than(raw, limits.NESTING_LEVELS):
            raise ValueError(f"the record is nested beyond the limit of {limits.NESTING_LEVELS} levels")
        if candidate.fields is not None:
            fields = self.dropper.from_fields(rawjson.encode(candidate.fields))
        cut = self.dropper.from_record(raw, media_type)
        url = _link(candidate) if candidate.url and not self.dropper.covers_the_link(raw, cut) else None
        return Accepted(cut, url, media_type, fields, candidate.updated)

    def _rejected(self, raw: Raw, reason: object, item_id: Id) -> Rejected:
        return Rejected(self.dropper.from_reject(_as_bytes(raw)), str(reason), id_if_any(item_id))

    def _digest_of(self, page: PreparedPage, *, may_recur: bool) -> str:
        """Contents count only where changes do: otherwise a known id is skipped whatever its record says."""
        if self._rules.track_changes and not may_recur:  # only a run's first and last are worth hashing
            return token_hex(12)
        rules = self._rules.model_dump_json() if self._rules.is_tracking else ""
        contents = (record.raw for record in page.accepted.values()) if self._rules.track_changes else ()
        rejects = (reject.raw for reject in page.rejects)
        return digest(rules + ascii(list(page.accepted)), *rejects, *contents, length=24)


class _Repeats:
    """Chooses between records that share an id, which would otherwise alternate as the current version.

    If every pass reads the whole source the first wins, since an edit is seen next time. Where an
    incremental source's changes are tracked, the one that was updated last does.
    """

    def __init__(self, definition: Definition) -> None:
        self._is_one_reply = definition.coverage.is_one_reply
        self._remembers = definition.rules.track_changes or self._is_one_reply
        self._latest_wins = definition.rules.track_changes and definition.coverage.whole != "always"
        # Of the records on this run's earlier pages, by the hash of their id.
        self._checksums: dict[int, int] = {}
        self._times: dict[int, datetime | None] = {}

    def choose(
        self, records: list[tuple[str, Accepted]], warnings: list[str], *, is_last_page: bool
    ) -> dict[str, Accepted]:
        chosen: dict[str, Accepted] = {}
        differing = []
        for item_id, record in records:
            first = chosen.setdefault(item_id, record)
            if first is not record and self._latest_wins and _is_later(record.updated, first.updated):
                chosen[item_id] = record
            elif first is not record and first.raw != record.raw:
                differing.append(item_id)
        if self._remembers and (self._checksums or not is_last_page):
            differing += self._leave_out_earlier(chosen)
        warnings += (
            f'records that differ share an id, such as "{clip(item_id, 60)}". Only the first is stored: '
            "if they are different listings, make id a list of fields"
            for item_id in differing[:1]
        )
        return chosen

    def _leave_out_earlier(self, chosen: dict[str, Accepted]) -> list[str]:
        """Returns the ids that differ within one reply. Between two replies, that may only be an edit."""
        differing = []
        for item_id, record in list(chosen.items()):
            key, checksum = hash(item_id), zlib.crc32(record.raw) if self._is_one_reply else 0
            if self._checksums.get(key, checksum) != checksum:
                differing.append(item_id)
            if key in self._checksums and (
                not self._latest_wins or _is_later(self._times[key], record.updated)
            ):
                del chosen[item_id]
            elif len(self._checksums) < _REMEMBERED_IDS:
                self._checksums[key] = checksum
                if self._latest_wins:
                    self._times[key] = record.updated
        return differing


def _is_later(time: datetime | None, than: datetime | None) -> bool:
    """By timestamp, since a connector's own times may lack a zone."""
    return isinstance(time, datetime) and isinstance(than, datetime) and time.timestamp() > than.timestamp()


def id_if_any(value: Id) -> str | None:
    with suppress(ValueError):
        return id_text(value)
    return None


def _id_to_erase(value: Id) -> str:
    try:
        return id_text(value)
    except ValueError as problem:
        raise SourceError(f"a listing cannot be erased: {problem}") from None


def _as_bytes(raw: Raw) -> bytes:
    if isinstance(raw, bytes | bytearray | memoryview):
        return bytes(raw)
    return raw.encode("utf-8", "backslashreplace") if isinstance(raw, str) else rawjson.encode(raw)


def _link(candidate: Candidate) -> str | None:
    """A link that cannot be stored is left out. The record still holds it."""
    url = str(candidate.url or "")
    return url.encode("utf-8", "replace").decode() if 0 < len(url) <= limits.LINK_CHARACTERS else None
