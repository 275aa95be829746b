"""What a parser is, and the rows that it makes of a reply, whatever the format."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, NamedTuple
from urllib.parse import quote

import msgspec

from collector.formats.metadata import ReplyMetadata
from collector.http.messages import Response
from collector.model import limits
from collector.model.errors import CutShort, SourceError
from collector.model.text import quoted
from collector.model.verdict import INCREMENTAL, WHOLE

LINK_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_SEPARATORS = b",;|\t"


class NoRecords(SourceError):
    """A web page with no records, which could as well be a refusal as the end of the results."""

    def __init__(
        self, message: str, hint: str, site_fingerprints: list[str], *, is_of_the_site: bool
    ) -> None:
        super().__init__(f"{message}. {hint}", kind="shape" if is_of_the_site else "blocked")
        self.problem = message
        self.hint = hint
        self.site_fingerprints = site_fingerprints
        self.may_be_the_end = True


class Row(msgspec.Struct):
    """One record of a reply, with what its source's paths find in it."""

    raw: bytes
    id: Any = None
    link: Any = None
    # As the source wrote it, and as an instant.
    updated: Any = None
    time: datetime | None = None
    fields: dict[str, Any] | None = None
    # Why it cannot be a listing, if it cannot.
    problem: str | None = None
    # It is the last of a text that has no last line end, so its last value may have lost its end.
    may_be_cut: bool = False
    # Where it is not the connector's usual one.
    media_type: str | None = None


class ShortLastRow(CutShort):
    """A table whose last row lacks cells and a line end. It was cut off, or is simply written so."""

    def __init__(self, row: Row, end: int, fingerprint: str) -> None:
        super().__init__("the table ends in the middle of a row")
        self.row, self.end, self.fingerprint = row, end, fingerprint


@dataclass(kw_only=True)
class ParsedReply(ReplyMetadata):
    """A reply's rows, and what it says about the rest of the source."""

    rows: list[Row] = field(default_factory=list)
    # All that the source sent, when that is more than the rows to store.
    unfiltered: list[Row] | None = None
    # The ids of records that the source forbids keeping.
    erase: list[Any] = field(default_factory=list)
    # For a connector that heeds `drop` itself, the names that matched.
    drops_met: list[str] = field(default_factory=list)
    # The value at a path of `paging`, in the format's own path language.
    find: Callable[[str], Any] = lambda path: None
    find_link: Callable[[str], Any] | None = None
    # Digests of what a web page shares with the others of its site, and a challenge page would not.
    site_fingerprints: Callable[[], list[str]] = list
    # How a web page with `damage` ends: whether all its records are whole, and only what holds them is open.
    ends_between_records: bool = False

    @property
    def sent(self) -> list[Row]:
        return self.rows if self.unfiltered is None else self.unfiltered


class StreamedRow(NamedTuple):
    """A row of a stream. A new parser that is given `state` and the text from `end` on carries on from it."""

    row: Row
    # None where there is no carrying on.
    end: int | None
    state: str = ""


class LinkTemplate(NamedTuple):
    """A link such as "https://portal.example/expose/{id}", where each pair of braces holds a path."""

    template: str

    @property
    def paths(self) -> list[str]:
        return LINK_PLACEHOLDER.findall(self.template)

    def filled(self, find: Callable[[str], Any]) -> str | None:
        """The link, or None if a value is missing. Each is escaped, so that no record can choose the host."""
        values = {path: find(path) for path in self.paths}
        texts = {path: str(x).strip() for path, x in values.items() if type(x) in (str, int)}
        if not all(texts.get(path, "").strip(".") for path in values):
            return None
        return LINK_PLACEHOLDER.sub(
            lambda found: quote(texts[found[1]], safe="", errors="replace"), self.template
        )


class RecordPaths(NamedTuple):
    """Where a record's id, link and time are, in its format's path language."""

    id: str | list[str]
    link: str | LinkTemplate | None = None
    updated: str | None = None

    @property
    def ids(self) -> list[str]:
        return [self.id] if isinstance(self.id, str) else self.id

    @property
    def links(self) -> list[str]:
        return self.link.paths if isinstance(self.link, LinkTemplate) else [self.link] if self.link else []

    def link_by(self, find: Callable[[str], Any], find_link: Callable[[str], Any] | None = None) -> Any:
        """A record's link. `find` gives the value at a path, and `find_link` one that is a whole link."""
        if isinstance(self.link, LinkTemplate):
            return self.link.filled(find)
        return self.link and (find_link or find)(self.link)


class WantedTable(NamedTuple):
    """How to find a table in a workbook."""

    # None stands for whichever visible sheet has the table.
    sheet: str | None
    # Whether a row's cells could be its header.
    is_header: Callable[[list[str]], bool]
    is_id: Callable[[str], bool]
    # Whether a column of this name is read as its cells' hyperlinks, in place of their text.
    is_link: Callable[[str], bool]
    # For messages, as 'a column for id = "ref"'.
    described: str


class WantedFile(NamedTuple):
    """How to find a connector's file in a zip archive."""

    # Its name, or a pattern. Without one, it is the only file with one of `suffixes`.
    member: str | None
    suffixes: tuple[str, ...]
    # None for a connector that reads no workbooks.
    table: WantedTable | None = None


class Parser(ABC):
    """Turns one format's text into rows. It knows nothing of requests or cursors."""

    media_type: ClassVar[str]
    # Whether a total in a reply can be one that a pass should come to.
    has_a_total: ClassVar[bool] = True

    @abstractmethod
    def parse_reply(self, utf8: bytes, response: Response) -> ParsedReply:
        """Parses a whole reply, or raises SourceError if it lacks the expected structure."""

    @abstractmethod
    def reread(self, raw: bytes) -> Row | None:
        """A stored record's row, where the record alone is enough to find it."""


class StreamParser(Parser):
    """A parser that can also take a file as it arrives, so that the file may be of any size, or zipped."""

    # What to take from a zip archive or a workbook.
    wanted_file: WantedFile

    @abstractmethod
    def parse_stream(
        self, text: Iterator[bytes], state: str, metadata: ReplyMetadata
    ) -> Iterator[StreamedRow]:
        """Yields the rows.

        `state` is empty at a file's start, and otherwise that of the row before `text`.
        """

    def is_read_whole(self, start: bytes) -> bool:
        """Whether a file that starts so cannot be parsed in pieces after all."""
        return False

    def is_incremental(self, start: bytes) -> bool:
        """Whether a file that starts so says that it holds only some of the source's listings."""
        return False

    def parse_reply(self, utf8: bytes, response: Response) -> ParsedReply:
        parsed = ParsedReply(verdict=INCREMENTAL if self.is_incremental(utf8) else WHOLE)
        try:
            for each in self.parse_stream(iter([utf8]), "", parsed):
                parsed.rows.append(each.row)
        except CutShort as cut:
            parsed.damage = str(cut)
        parsed.count(len(parsed.rows))
        return parsed


def id_of(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else parts


def no_id(path: str) -> str:
    return f"no id at id = {quoted(path)}"


def times_of(rows: Sequence[Row]) -> list[datetime]:
    return [row.time for row in rows if row.time and not row.problem]


def lines_of(text: Iterable[bytes]) -> Iterator[bytes]:
    """A stream's lines, each with whatever end it has, so that their lengths add up to an offset."""
    pending: list[bytes] = []
    size = 0
    for chunk in text:
        if b"\n" not in chunk and b"\r" not in chunk:
            pending.append(chunk)
            size = limits.held_record(size + len(chunk))
            continue
        lines = b"".join([*pending, chunk]).splitlines(keepends=True)
        # A last carriage return may be half of a line end.
        pending = [] if lines[-1].endswith(b"\n") else [lines.pop()]
        size = sum(map(len, pending))
        if lines:  # only the first can be longer than a chunk
            limits.parsable_record(lines[0], _SEPARATORS)
        yield from lines
    yield from limits.parsable_record(b"".join(pending), _SEPARATORS).splitlines(keepends=True)
