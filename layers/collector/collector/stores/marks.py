"""The entries that hold what people have marked on listings."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, get_args

import msgspec

from collector.stores.invalidations import WatchedKeyspace
from collector.stores.keyspace import Keyspace
from collector.stores.protocols import Entries

Stage = Literal["contacted", "viewing", "applied"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Mark(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What people have said of a flat."""

    saved: bool = False
    hidden: bool = False
    note: str = ""
    stage: Stage | None = None


class MarkedListing(msgspec.Struct, frozen=True, omit_defaults=True):
    """A listing's mark, and when it was last changed."""

    source_id: str
    key: str
    mark: Mark
    at: datetime
    # While it is hidden: hashes of its keys for matching, by which alerts know the flat on another portal.
    match_keys: tuple[str, ...] = ()


def marks_of(entries: Entries, source_id: str) -> Keyspace[MarkedListing]:
    """By `entry_key`."""
    return WatchedKeyspace(entries, "marks", source_id, MarkedListing)


def all_marks(entries: Entries) -> Keyspace[MarkedListing]:
    """By source and `entry_key`. No index learns of what is written here."""
    return Keyspace(entries, "marks", MarkedListing)


def merged(marks: Iterable[Mark]) -> Mark:
    """A flat's mark, from those of its listings. They differ if they were marked before they were matched."""
    marks = list(marks)
    return Mark(
        saved=any(mark.saved for mark in marks),
        hidden=any(mark.hidden for mark in marks),
        note="\n\n".join(sorted({mark.note for mark in marks if mark.note})),
        stage=max((mark.stage for mark in marks if mark.stage), key=STAGES.index, default=None),
    )
