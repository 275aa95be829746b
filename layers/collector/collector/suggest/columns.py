"""A sample's columns: the values at each path, what its records call them, and what else the sample says."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from collector.facts.values import CONVERSIONS, RecordContext
from collector.facts.words import EDGE
from collector.model.words import Terms, plain_words, word_set

# A record's plain values by their paths.
Flat = dict[str, object]

# So that a relative address counts as one.
_ANY_SITE = "https://portal.example"
# The span of a path that finds several elements: it is part of nothing, and anything may be part of it.
ANYWHERE = (-(10**9), 10**9)

_ID_WORDS = word_set(
    "id uuid guid key ref reference identifier sku code mls number no nr referencia obid zpid objectid pk "
    "pid token"
)
_OWN_WORDS = word_set("listing property unit ad item object record rental post offer mls")
# These name something else than the listing, or change while it stays the same.
_OTHER_WORDS = word_set(
    "agent agency host owner user office type category scrape zip phone postal postcode image photo picture "
    "thumbnail thumb logo img of"
)
_CHANGING_WORDS = word_set(
    "price rent index position rank row unnamed count counts views score updated modified modification "
    "status days seen column tracking"
)
LINK_WORDS = word_set("url link href permalink uri path")
# A link that is named so does something with the listing, or leads to a part of it.
_ACTION_WORDS = word_set(
    "report contact apply share save favorite favourite delete edit tracking video tour map floorplan "
    "brochure icon images photos building attributes"
)
NO_PAGE = re.compile(r"//api\.|\.(jpe?g|png|webp|avif|gif|svg|mp4|js|css)\b", re.IGNORECASE)
_NUMBERING_WORDS = {"no", "nr", "number"}
_COUNT = re.compile(r"#?(\d{1,9})(?:\.0?|\))?")
_NOT_A_NAME = re.compile(r"[\d\s.,:/+$€£%-]+|https?://.*|.{120,}", re.DOTALL)


class Context(NamedTuple):
    """What a record says about one of its values."""

    # Its key, or its element's classes and column heading.
    name: str = ""
    # Names that may well be its own: its icon's, and that of the same text in the page's embedded data.
    hints: str = ""
    # The names of what it is part of, such as "agent".
    owner: str = ""
    # The words beside it, such as "Deposit", and its text with those.
    label: str = ""
    phrase: str = ""
    # Where it starts and ends in the record, which tells whether one value is part of another.
    span: tuple[int, int] = (0, 0)
    # The same for the value that has the same markup in another card.
    kind: str = ""
    # A reader sees it, unlike an attribute or a key.
    is_shown: bool = False
    is_heading: bool = False
    # It is the text of the listing's own link.
    is_linked: bool = False

    def is_named(self, names: Terms) -> bool:
        return any(map(names.are_in, (self.name, self.hints, self.label)))


@dataclass(frozen=True)
class Evidence:
    """What a sample says besides its columns, which can confirm a guess."""

    # What the source says of itself: its address, its title and its main heading.
    headings: Sequence[str] = ()
    # Those that it hints at, and the one that has been settled on.
    countries: Sequence[str] = ()
    country: str | None = None
    # Each record's link, or an empty text.
    links: Sequence[str] = ()
    # By fact, values that some of the listings are known to have.
    known: Mapping[str, set[object]] = field(default_factory=dict)


def read_fact(fact: str, found: Any, country: str | None, unit: float | None = None) -> Any:
    """The fact as a run would read it. `unit` is that of an area which is a bare number, in m²."""
    return None if found is None else CONVERSIONS[fact](found, RecordContext(country, _ANY_SITE, unit))


def text_of(found: object) -> str:
    return EDGE.join(map(str, found)) if isinstance(found, list) else str(found)


@dataclass(frozen=True)
class Column:
    """The values that the sample's records have at one path."""

    path: str
    # None for a record that has nothing there.
    values: list[Any]
    # For each record, what it says about that value.
    contexts: Sequence[Context] = ()
    # How likely the path is to break, or to be the wrong one of several alike.
    cost: float = 0
    # Whether it is of JSON, CSV or XML, and not of cards.
    is_of_keys: bool = False

    @property
    def cells(self) -> Iterator[tuple[Any, Context]]:
        return zip(self.values, self.contexts, strict=True)

    @cached_property
    def name(self) -> str:
        """What most records call it."""
        names = Counter(
            f"{x.name} {x.hints} {x.label}".strip() for value, x in self.cells if value is not None
        )
        return names.most_common(1)[0][0]

    def is_named(self, names: Terms) -> bool:
        """Whether any record calls it so."""
        return any(map(names.are_in, self._names))

    @cached_property
    def _names(self) -> set[str]:
        return {name for x in self.contexts for name in (x.name, x.hints, x.label)}

    @cached_property
    def words(self) -> list[str]:
        return re.findall(r"[^\W\d]+", plain_words(self.path))

    @cached_property
    def present(self) -> list[Any]:
        return [value for value in self.values if value is not None]

    @property
    def is_filled(self) -> bool:
        """Whether nearly every record has a value. One gap is forgiven, for a footer or a bad row."""
        missing = len(self.values) - len(self.present)
        return missing <= max(len(self.values) // 20, len(self.values) > 2)

    @property
    def is_steady(self) -> bool:
        is_measure = any(isinstance(value, float) and not value.is_integer() for value in self.present)
        is_prose = any(len(str(value)) > 400 for value in self.present)
        return not (is_measure or is_prose or _CHANGING_WORDS.intersection(self.words))

    @property
    def is_a_row_number(self) -> bool:
        """Whether it counts the rows, and is not plainly named as an id, which may run from 1 by chance."""
        is_named = self.id_rank > 1 and not _NUMBERING_WORDS.issuperset(self.words)
        return not is_named and counts_rows(self.present)

    @cached_property
    def is_link(self) -> bool:
        # What is in brackets explains a column, as in "URL (see the help page)".
        words = Column(re.sub(r"\s\(.*", "", self.path), []).words
        texts = [str(value) for value in self.present[:50]]
        odd = sum(not text.startswith(("http", "/")) or bool(NO_PAGE.search(text)) for text in texts)
        is_named = bool(LINK_WORDS.intersection(words[-2:]))
        are_pages = odd <= (len(texts) // 5 if is_named else 0)  # a bad link must not cost the others theirs
        return are_pages and (is_named or bool(texts)) and not (_OTHER_WORDS | _ACTION_WORDS) & set(words)

    @cached_property
    def id_rank(self) -> int:
        """How much its name says "the listing's own id": 0 for not at all."""
        words = [word for word in self.words if word != "value"]
        if not words or words[-1] not in _ID_WORDS or _OTHER_WORDS.intersection(words):
            return 0
        if self.path.startswith("../"):  # of what the record is in
            return 1
        if words == ["listing", "key"]:  # RESO's, which unlike its ListingId is unique across systems
            return 5
        if words[-1] in ("id", "uuid", "guid", "key", "objectid", "zpid", "obid", "pk"):
            return 4 if len(words) == 1 or words[-2] in _OWN_WORDS | {"properties", "attributes"} else 2
        return 3 if len(words) == 1 or words[-2] in _OWN_WORDS else 1


class Reading(NamedTuple):
    """A column read as one fact: what a run would find in each record, and how much speaks for that."""

    column: Column
    values: list[Any]
    merits: list[float]

    @property
    def merit(self) -> float:
        return fmean(
            merit for merit, value in zip(self.merits, self.values, strict=True) if value is not None
        )


def counts_rows(values: Sequence[object]) -> bool:
    """Whether they count up from the top of a list, or of a later page. A row of totals is forgiven."""
    numbers = [int(found[1]) for value in values if (found := _COUNT.fullmatch(str(value)))]
    if len(numbers) < max(2, len(values) - 1):
        return False
    first = numbers[0] % len(numbers) if len(numbers) >= 10 else numbers[0]
    return first <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def distinctness(*columns: Column) -> float:
    """The share of records that these columns tell apart. Part of a compound id may be blank."""
    every = zip(*(column.values for column in columns), strict=True)
    rows = [row for row in every if any(value is not None for value in row)]
    return len({tuple(map(str, row)) for row in rows}) / len(rows) if rows else 0


def columns_of(records: Sequence[Flat]) -> list[Column]:
    """A column for each path. Records that are sent twice count once, since any id is right for them."""
    distinct = list({str(record): record for record in records}.values())
    paths = dict.fromkeys(path for record in distinct[:1000] for path in record)
    return [Column(path, [record.get(path) for record in distinct]) for path in paths]


def has_an_id(records: Sequence[Flat]) -> bool:
    return any(c.id_rank > 1 and c.is_filled and distinctness(c) == 1 for c in columns_of(records[:200]))


def reads_as_names(cells: list[str]) -> bool:
    """Whether a table's row could be its header."""
    filled = [name for name in cells if name]
    has_a_key = any(_names_a_key(name) for name in filled)
    if len(cells) == 1:
        return has_a_key
    names = {name for name in filled if not _NOT_A_NAME.fullmatch(name)}
    if len(filled) * 2 <= len(cells):  # a title, most likely
        return has_a_key and len(names) > 1
    # A wide table may have a column for each year or month.
    is_a_series = len(set(filled)) == len(filled) > 5 and filled[0] in names
    return len(names) * 2 > len(filled) or is_a_series


def _names_a_key(name: str) -> bool:
    column = Column(name, [])
    return (
        bool(re.fullmatch(r"[\w ]+", name))
        and len(column.words) <= 2
        and (column.id_rank > 1 or column.is_link)
    )
