"""The kinds of `paging`. Each is pure: a position says what to ask, and a reply gives the next one."""

import re
from abc import abstractmethod
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec.structs import replace
from pydantic import Field, model_validator

from collector.formats.rows import ParsedReply
from collector.http import urls
from collector.http.messages import Headers, Response
from collector.model.errors import SourceError
from collector.model.options import Options
from collector.model.text import digest

_FINGERPRINT_LENGTH = 8
_RECENT_FINGERPRINTS = 8
_MOST_SETBACKS = 8
_NEXT_HEADER = re.compile(r"(^|-)(next|cursor|continuation)(-|$)", re.IGNORECASE)
_LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"[^"]*")*)')
_RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', re.IGNORECASE)


class Position(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where the next page is. Its size does not depend on how far the pass has come."""

    link: str | None = None
    token: Any = None
    # The offset to ask for, or else how many pages lie behind.
    index: int = 0
    # Fingerprints of the latest steps, or for offsets of the latest rows; the newest is first.
    recent: tuple[str, ...] = msgspec.field(default=(), name="trail")
    # Those of the last step whose number was a power of two, by which a long loop is found.
    checkpoint: tuple[str, ...] = msgspec.field(default=(), name="landmark")
    longest_page: int = 0
    stepping_back: bool = False
    # Steps back or in place since the pass was last beyond `stuck_at`.
    setbacks: int = 0
    stuck_at: int = 0


START = Position()


@dataclass(frozen=True)
class FetchedPage:
    """A reply and its rows, as paging judges them."""

    response: Response
    parsed: ParsedReply
    # None when the source does not say.
    has_more: bool | None
    # Times from here on may be stamped anew at each request, so they do not tell rows apart.
    volatile_from: datetime

    @cached_property
    def fingerprints(self) -> list[str]:
        """A short digest of each row. An edit changes it, since an edited row may have moved."""
        return [
            _fingerprint(
                row.raw
                if row.problem
                else ascii((row.id, min(row.time or self.volatile_from, self.volatile_from).timestamp()))
            )
            for row in self.parsed.sent
        ]

    @property
    def page_fingerprint(self) -> str:
        """A short digest of all the rows, in any order."""
        rows = self.parsed.sent
        sound = sorted([str(row.id) for row in rows if not row.problem])
        times = sorted([row.time for row in rows if row.time and row.time < self.volatile_from])
        bad = sorted([row.raw for row in rows if row.problem])
        return digest(ascii(sound), msgspec.json.encode(times), *bad, length=_FINGERPRINT_LENGTH)

    @property
    def is_last(self) -> bool:
        return not (self.parsed.sent if self.has_more is None else self.has_more)


class _Paging(Options):
    """A way to get from one page to the next."""

    has_more: str | None = None

    @property
    def reads_headers(self) -> bool:
        return False

    def params(self, at: Position) -> dict[str, Any]:
        return {}

    def slips(self, at: Position, fetched: FetchedPage) -> bool:
        """Whether `at` counts rows or pages, and so would miss rows if earlier ones moved."""
        return False

    @abstractmethod
    def advance(self, at: Position, fetched: FetchedPage) -> Position | None:
        """The position after this page, or None if it was the last."""


class Linked(_Paging):
    """Paging by a link to the next page."""

    @abstractmethod
    def next_link(self, fetched: FetchedPage) -> Any: ...

    def advance(self, at: Position, fetched: FetchedPage) -> Position | None:
        link = _unless_finished(self.next_link(fetched), fetched)
        if link is None:
            return None
        if not isinstance(link, str):
            raise SourceError("what paging.path finds is not a link. Check path and kind", kind="shape")
        link = urls.follow(fetched.response.url, link)
        return replace(_step(at, fetched, link), link=link)


class NextUrl(Linked):
    """Paging by a link in the reply's body."""

    kind: Literal["next_url"]
    path: str

    def next_link(self, fetched: FetchedPage) -> Any:
        return (fetched.parsed.find_link or fetched.parsed.find)(self.path)


class LinkHeader(Linked):
    """Paging by the reply's Link header."""

    kind: Literal["link_header"]

    @property
    def reads_headers(self) -> bool:
        return True

    def next_link(self, fetched: FetchedPage) -> Any:
        return next_in_link_header(fetched.response.headers)


class Token(_Paging):
    """Paging by a token that each reply gives for the next request."""

    kind: Literal["token"]
    path: str | None = None
    header: str | None = None
    param: str

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if (self.path is None) == (self.header is None):
            raise ValueError("say where the token is with either path or header")
        return self

    @property
    def reads_headers(self) -> bool:
        return self.header is not None

    def params(self, at: Position) -> dict[str, Any]:
        return {} if at.token is None else {self.param: at.token}

    def advance(self, at: Position, fetched: FetchedPage) -> Position | None:
        found = (
            fetched.parsed.find(self.path) if self.path else fetched.response.headers.get(self.header or "")
        )
        token = _unless_finished(found, fetched)
        if token is None:
            return None
        return replace(_step(at, fetched, ascii(token)), token=token)


class PageNumber(_Paging):
    """Paging by counting pages."""

    kind: Literal["page"]
    param: str = "page"
    start: int = Field(default=1, ge=0)

    def params(self, at: Position) -> dict[str, Any]:
        return {self.param: self.start + at.index}

    def slips(self, at: Position, fetched: FetchedPage) -> bool:
        return True

    def advance(self, at: Position, fetched: FetchedPage) -> Position | None:
        return None if fetched.is_last else _step(at, fetched)


class Offset(_Paging):
    """Paging by counting rows. Pages overlap, and if the overlap is missing rows have moved: step back."""

    kind: Literal["offset"]
    param: str = "offset"
    size_param: str = "limit"
    size: int | None = Field(default=None, ge=1)

    def params(self, at: Position) -> dict[str, Any]:
        return {self.param: at.index} | ({self.size_param: self.size} if self.size else {})

    def slips(self, at: Position, fetched: FetchedPage) -> bool:
        # After a short page, one more offset confirms the end; a new query would take two requests.
        return len(fetched.fingerprints) >= (self.size or at.longest_page)

    def advance(self, at: Position, fetched: FetchedPage) -> Position | None:
        fingerprints = fetched.fingerprints
        longest = max(at.longest_page, len(fingerprints))
        overlap = max(min(4, longest // 4), longest // 10, 1)
        if at.index and at.longest_page > 1 and set(at.recent).isdisjoint(fingerprints):
            back = replace(at, index=max(0, at.index - (longest - overlap)), stepping_back=True)
            return back if at.stepping_back else self._set_back(back, at.index)
        nothing_new = bool(fingerprints and at.recent) and fingerprints[-1] == at.recent[0]
        # A page shorter than `size` is not the end: many servers cap the size without saying so.
        if not fingerprints or fetched.has_more is False or (nothing_new and len(fingerprints) < longest):
            return None
        ahead = Position(
            index=at.index + max(1, len(fingerprints) - overlap),
            # Spread out, so that some survive when the last rows are all removed.
            recent=tuple(fingerprints[-back] for back in (1, 2, 4, 16, 64, 256) if back <= len(fingerprints)),
            longest_page=longest,
        )
        if nothing_new:
            return self._set_back(replace(ahead, setbacks=at.setbacks, stuck_at=at.stuck_at), at.index)
        return ahead if at.index > at.stuck_at else replace(ahead, setbacks=at.setbacks, stuck_at=at.stuck_at)

    def _set_back(self, at: Position, index: int) -> Position:
        if at.setbacks >= _MOST_SETBACKS:
            raise SourceError(
                f"paging loops: raising {self.param} brings no further rows, though the pages are full. "
                "The source may ignore it, cap it, or sort unstably",
                kind="loop",
            )
        return replace(at, setbacks=at.setbacks + 1, stuck_at=max(at.stuck_at, index))


Paging = Annotated[NextUrl | LinkHeader | Token | Offset | PageNumber, Field(discriminator="kind")]


def next_in_link_header(headers: Headers) -> str | None:
    for target, attributes in _LINK.findall(headers.get("Link", "")):
        if any("next" in "".join(match).lower().split() for match in _RELATION.findall(attributes)):
            return str(target)
    return None


def _fingerprint(value: str | bytes) -> str:
    return digest(value, length=_FINGERPRINT_LENGTH)


def _unless_finished(found: Any, fetched: FetchedPage) -> Any:
    if fetched.is_last:
        return None
    if found is None or found is False or found == "":
        if fetched.has_more:
            raise SourceError("has_more is true, but the reply has no next link or token", kind="shape")
        return None
    return found


def _step(at: Position, fetched: FetchedPage, pointer: str = "") -> Position:
    """Counts a page. A short loop shows among the recent steps, and any other by Brent's method.

    A loop shows by its link or token, or by its rows where those change at every request.
    """
    of_pointer = [_fingerprint(pointer)] if pointer else []
    of_rows = [fetched.page_fingerprint] if fetched.parsed.sent else []
    fingerprints, index = (*of_pointer, *of_rows), at.index + 1
    if repeated := {*at.recent, *at.checkpoint}.intersection(fingerprints):
        what = (
            "the next link or token was already used" if repeated != set(of_rows) else "its rows came before"
        )
        raise SourceError(
            f"paging loops at page {index}: {what}. "
            "Check paging, or set has_more if that is how the source ends",
            kind="loop",
        )
    checkpoint = fingerprints if index.bit_count() == 1 else at.checkpoint
    return Position(
        index=index, recent=(*fingerprints, *at.recent)[:_RECENT_FINGERPRINTS], checkpoint=checkpoint
    )


def unfollowed_headers(headers: Headers) -> list[str]:
    names = [name for name in headers if _NEXT_HEADER.search(name) and headers[name]]
    names += ["Link"] if next_in_link_header(headers) else []
    return [
        f"the reply has the header {name}, which paging does not follow: pages may be missed"
        for name in names[:1]
    ]
