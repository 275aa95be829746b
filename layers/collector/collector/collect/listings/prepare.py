"""Prepares a connector's page: sorts its records into those to store and those to keep aside. No I/O."""

from contextlib import suppress
from secrets import token_hex
from typing import NamedTuple

import msgspec

from collector.collect.health.dead_fields import FieldCounts
from collector.collect.listings.dropping import Dropper
from collector.collect.listings.repeats import Repeats
from collector.config.definition import Definition
from collector.model import limits, rawjson
from collector.model.errors import SourceError
from collector.model.listing import id_text
from collector.model.page import Accepted, Candidate, Id, Page, Raw
from collector.model.secrets import Secrets
from collector.model.text import clip, digest
from collector.model.verdict import WHOLE, Verdict


class Rejected(NamedTuple):
    """A record as it is to be kept aside."""

    raw: bytes
    reason: str
    item_id: str | None = None
    # Nothing is wrong with it, but that another record has its id.
    is_a_rival: bool = False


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
    # As in a Page.
    verdict: Verdict = WHOLE
    offset: int | None = None
    unfetched: list[str] = msgspec.field(default_factory=list)
    is_backfill: bool = False
    closing_cursor: str | None = None
    is_last: bool = False

    @property
    def ids(self) -> list[str]:
        """The listings that the source still has, which include those whose record is kept aside."""
        return [*self.accepted, *(x.item_id for x in self.rejects if x.item_id), *self.unfetched]


class Preparer:
    """Prepares the pages of one run or preview, in order."""

    def __init__(self, definition: Definition, secrets: Secrets, fields_had: str | None = None) -> None:
        self._rules, self._secrets = definition.rules, secrets
        self._repeats, self._pages = Repeats(definition), 0
        self.dropper = Dropper(definition.rules.drop, definition.coverage)
        self.field_counts = FieldCounts(definition, fields_had)

    def prepare(self, page: Page) -> PreparedPage:
        """Raises SourceError for a page that cannot be stored at all."""
        if len((page.cursor or "").encode()) > limits.CURSOR_BYTES:
            raise SourceError(f"the cursor is over the limit of {limits.CURSOR_BYTES:,} bytes", kind="limit")
        prepared = PreparedPage(
            cursor=page.cursor and self._secrets.conceal(page.cursor),
            rejects=[self._rejected(bad.raw, bad.reason, bad.id) for bad in page.rejects],
            erase=list(dict.fromkeys(map(_id_to_erase, page.erase))),
            warnings=[str(warning) for warning in page.warnings],
            verdict=page.verdict,
            offset=page.offset,
            unfetched=list(filter(None, map(id_if_any, page.unfetched))),
            is_backfill=page.is_backfill,
            is_last=page.last,
            closing_cursor=page.closing_cursor and self._secrets.conceal(page.closing_cursor),
        )
        self.dropper.met.update(page.drops_met)
        self.dropper.has_read_any |= bool(page.candidates)
        records = []
        for candidate in page.candidates:
            try:
                records.append((id_text(candidate.id), self._accepted(candidate)))
            except ValueError as problem:
                prepared.rejects.append(self._rejected(candidate.raw, problem, candidate.id))
        self.field_counts.count(page.candidates, (record for _, record in records))
        prepared.accepted, rivals = self._repeats.choose(records, page)
        prepared.rejects += [
            Rejected(record.raw, _shared_id(item_id), item_id, True) for item_id, record in rivals
        ]
        prepared.repeats = len(records) - len(prepared.accepted) - len(rivals)
        if not self._pages and prepared.rejects and not prepared.ids:
            prepared.verdict &= Verdict("damaged")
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


def _shared_id(item_id: str) -> str:
    return (
        f'records that differ share an id, such as "{clip(item_id, 60)}". Only the first is stored: '
        "if they are different listings, make id a list of fields"
    )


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
