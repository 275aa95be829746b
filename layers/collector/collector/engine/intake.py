"""Sorts a connector's page into what can be stored and what must be kept aside. Pure."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import msgspec

from collector.engine.dropping import Dropper
from collector.model import limits, rawjson
from collector.model.errors import SourceError
from collector.model.listing import id_text
from collector.model.page import Candidate, Id, Page, Raw
from collector.model.text import digest, shared_id_warning


class Accepted(msgspec.Struct):
    raw: bytes
    url: str | None
    media_type: str
    fields: bytes | None
    updated: datetime | None


class Refused(NamedTuple):
    raw: bytes
    reason: str
    item_id: str | None = None


@dataclass
class Intake:
    accepted: dict[str, Accepted] = field(default_factory=dict)
    refused: list[Refused] = field(default_factory=list)
    erase: list[str] = field(default_factory=list)
    # Records whose id came earlier.
    repeats: int = 0
    warnings: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.accepted) + len(self.refused) + self.repeats

    @property
    def ids(self) -> list[str]:
        """A listing whose record is kept aside is still at the source."""
        return [*self.accepted, *(refused.item_id for refused in self.refused if refused.item_id)]

    def digest(self, mode: str = "", *, of_contents: bool = False) -> str:
        """Contents count only where changes do: otherwise a known id is skipped whatever its record says."""
        contents = (record.raw for record in self.accepted.values()) if of_contents else ()
        return digest(
            mode + ascii(list(self.accepted)),
            *(refused.raw for refused in self.refused),
            *contents,
            length=24,
        )


def take_in(page: Page, dropper: Dropper, *, prefers_updates: bool = False) -> Intake:
    """Of records that share an id, the first counts; with `prefers_updates`, the one updated last."""
    intake = Intake(
        refused=[
            Refused(dropper.from_reject(_as_bytes(bad.raw)), str(bad.reason), _id_if_any(bad._id))
            for bad in page.rejects
        ],
        erase=list(dict.fromkeys(map(_id_to_erase, page.erase))),
        warnings=[str(warning) for warning in page.warnings],
    )
    for candidate in page.candidates:
        raw, item_id = candidate.raw if type(candidate.raw) is bytes else _as_bytes(candidate.raw), None
        try:
            item_id = id_text(candidate.id)
            record = _accepted(candidate, raw, dropper)
        except ValueError as problem:
            intake.refused.append(Refused(dropper.from_reject(raw), str(problem), item_id))
            continue
        first = intake.accepted.setdefault(item_id, record)
        if first is record:
            continue
        intake.repeats += 1
        if prefers_updates and is_later(record.updated, first.updated):
            intake.accepted[item_id] = record
        elif first.raw != record.raw and not any("share an id" in text for text in intake.warnings):
            intake.warnings.append(shared_id_warning(item_id))
    for item_id in intake.erase:
        intake.accepted.pop(item_id, None)
    return intake


def _accepted(candidate: Candidate, raw: bytes, dropper: Dropper) -> Accepted:
    media_type, fields = str(candidate.media_type), None
    if len(raw) > limits.RECORD_BYTES:
        raise ValueError(f"the record is over the limit of {limits.describe_size(limits.RECORD_BYTES)}")
    if media_type == rawjson.MEDIA_TYPE and rawjson.is_deeper_than(raw, limits.NESTING_LEVELS):
        raise ValueError(f"the record is nested beyond the limit of {limits.NESTING_LEVELS} levels")
    if candidate.fields is not None:
        fields = dropper.from_fields(rawjson.encode(candidate.fields))
    url = _link(candidate) if candidate.url else None
    return Accepted(dropper.from_record(raw, media_type), url, media_type, fields, candidate.updated)


def is_later(time: datetime | None, than: datetime | None) -> bool:
    """A connector's own times may lack a zone."""
    return isinstance(time, datetime) and isinstance(than, datetime) and time.timestamp() > than.timestamp()


def _id_if_any(value: Id) -> str | None:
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
