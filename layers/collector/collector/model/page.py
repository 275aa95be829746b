"""What a connector hands to the engine."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

from collector.model.rawjson import MEDIA_TYPE
from collector.model.verdict import INCREMENTAL, WHOLE, Verdict

# A poll of a search reads at least so many, since promoted listings can fill the first.
PAGES_OF_A_POLL = 3

Id = str | float | Sequence[str | float] | None
Raw = bytes | str | Mapping[str, Any] | Sequence[Any]


class Candidate(msgspec.Struct, kw_only=True):
    """A record that is stored unless its id is known.

    `id` is text, a number, or a list of them; a candidate with any other id is kept aside.
    `raw` is stored as it is if bytes, as UTF-8 if text, and otherwise as JSON.
    """

    id: Id
    raw: Raw
    url: str | None = None
    media_type: str = MEDIA_TYPE
    # The parsed view of a record that is not JSON.
    fields: Mapping[str, Any] | None = None
    # Shown by `collector preview`.
    updated: datetime | None = None


class Reject(msgspec.Struct, kw_only=True):
    """A record that cannot be a listing. It is kept aside with the reason."""

    raw: Raw
    reason: str
    # Whose record it seems to be, which is then not taken to be gone.
    id: Id = None


class Page(msgspec.Struct, kw_only=True):
    """Candidates, and the cursor that is true once they are stored.

    `erase` names listings that the source forbids keeping. They go, with their history.
    `unchanged` says that the source answered "not modified", which is not the same as "empty".
    `partial` says that this pass may not show all of the source, so that it removes nothing.
    `last` ends the pass with this page, so that cursor and result are saved in one write.
    """

    candidates: Sequence[Candidate] = ()
    cursor: str | None
    rejects: Sequence[Reject] = ()
    erase: Sequence[Id] = ()
    warnings: Sequence[str] = ()
    unchanged: bool = False
    last: bool = False
    partial: bool = False

    # The rest is for built-in connectors. The names in their own `drop` that matched on this page.
    drops_met: Sequence[str] = ()
    # What the pass has shown, as far as this page tells.
    verdict: Verdict = WHOLE
    # How many rows come before this page's, if each pass starts at the source's first.
    offset: int | None = None
    # The ids of listings that the source has, and whose records were not fetched.
    unfetched: Sequence[Id] = ()
    # Its listings were already there when the first pass failed to read them.
    is_backfill: bool = False
    # The cursor that is true if the pass ends here, which it may once its pages bring no news.
    closing_cursor: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.cursor, str | None):
            raise TypeError(f"cursor must be text or None, not {type(self.cursor).__name__}")
        self.cursor = self.cursor and str.__str__(self.cursor)  # plain text, not a subclass
        if self.partial:
            self.verdict = Verdict("damaged")
        elif self.unchanged:
            self.verdict &= INCREMENTAL
        if isinstance(self.warnings, str):
            self.warnings = [self.warnings]
        if isinstance(self.erase, str | bytes):
            raise TypeError("erase must be a list of ids")
        self.candidates, self.rejects = list(self.candidates), list(self.rejects)
        self.erase = list(self.erase)
        for items, kind in ((self.candidates, Candidate), (self.rejects, Reject)):
            if not all(issubclass(each, kind) for each in set(map(type, items))):
                raise TypeError(f"{kind.__name__.lower()}s must be {kind.__name__} objects")


class Accepted(msgspec.Struct):
    """A record as it is to be stored."""

    raw: bytes
    url: str | None
    media_type: str
    fields: bytes | None
    updated: datetime | None


def timestamps(records: Iterable[Accepted]) -> list[float]:
    """When each was updated, or zero. Timestamps compare, though a connector's own times may lack a zone."""
    return [x.updated.timestamp() if isinstance(x.updated, datetime) else 0.0 for x in records]
