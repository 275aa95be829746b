"""Picks the id, link and time from sample records, whatever their format."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

from collector.formats.dates import AmbiguousDate, UnknownZone, order_shown_by, read_time
from collector.model.words import plain_words, word_set
from collector.suggest.draft import Draft, NothingFound
from collector.suggest.evidence import Context

# A record's plain values by their paths.
Flat = dict[str, object]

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
_LINK_WORDS = word_set("url link href permalink uri path")
# A link that is named so does something with the listing, or leads to a part of it.
_ACTION_WORDS = word_set(
    "report contact apply share save favorite favourite delete edit tracking video tour map floorplan "
    "brochure icon images photos building attributes"
)
_TIME_WORDS = (
    word_set("updated modified modification lastmod update changed"),
    word_set("date timestamp time"),
)
_NOT_MODIFICATION_WORDS = word_set("due expiration expiry expires available start end lottery")
NO_PAGE = re.compile(r"//api\.|\.(jpe?g|png|webp|avif|gif|svg|mp4|js|css)\b", re.IGNORECASE)
_NUMBERING_WORDS = {"no", "nr", "number"}
_COUNT = re.compile(r"#?(\d{1,9})(?:\.0?|\))?")
_ENOUGH_RECORDS = 5
_NOT_A_NAME = re.compile(r"[\d\s.,:/+$€£%-]+|https?://.*|.{120,}", re.DOTALL)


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

    @cached_property
    def names(self) -> set[str]:
        """All that any record calls it."""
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
        is_named = bool(_LINK_WORDS.intersection(words[-2:]))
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


def tells_apart(paths: list[str], records: Sequence[Flat]) -> bool:
    columns = [column for column in columns_of(records) if column.path in paths and column.is_filled]
    return len(columns) == len(paths) and distinctness(*columns) == 1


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


def describe_records(draft: Draft, records: Sequence[Flat], *, is_whole: bool) -> None:
    columns = columns_of(records)
    if "id" not in draft.options:
        chosen, doubt = _choose_id([column for column in columns if column.is_filled and column.present])
        if len(records) < _ENOUGH_RECORDS:
            doubt = doubt or "there are too few records to be sure that this tells them apart."
        elif not is_whole:
            doubt = doubt or f"it is unique in the first {len(records):,} records; the rest were not read."
        paths = [column.path for column in chosen]
        draft.set("id", paths[0] if len(paths) == 1 else paths, doubt)
    links = [x for x in columns if x.is_link and x.is_filled and distinctness(x) > 0.9]
    link = min(links, key=lambda x: (_LINK_WORDS.isdisjoint(x.words), len(x.words)), default=None)
    draft.set("link", link and link.path)
    _describe_time(draft, columns)


def _choose_id(columns: list[Column]) -> tuple[Sequence[Column], str | None]:
    columns = [column for column in columns if not column.is_a_row_number] or columns
    steady = [column for column in columns if column.is_steady and not _has_a_safer_rival(column, columns)]
    named = sorted((c for c in steady if c.id_rank), key=lambda c: (-c.id_rank, len(c.words)))[:8]
    unique = [column for column in steady if distinctness(column) == 1]
    best = named[0] if named else None
    if sure := next((column for column in named if column.id_rank >= 3 and column in unique), None):
        return [sure], None
    if best and best.id_rank >= 3 and distinctness(best) >= 0.98:
        return [best], "a few records share it and differ. Only the first of each is stored."
    for column in (*(c for c in named if c in unique), *(c for c in unique if c.is_link)):
        return [column], "it is unique here, but is not named like the listing's own id."
    # What goes with an id that repeats: another id, then a time, then anything.
    unnamed = (column for column in steady if column not in named)
    others = sorted(unnamed, key=lambda c: (not _is_time(c), -distinctness(c)))[:12]
    pairs = [(first, second) for first in named for second in (*named, *others) if second is not first]
    unique.sort(key=lambda c: (_is_time(c), "slug" not in c.words, not isinstance(c.present[0], str)))
    singles = [(column,) for column in unique]
    pool = (*named, *others)[:10]
    for group in (*pairs, *singles, *combinations(pool, 2), *combinations(pool, 3)):
        if distinctness(*group) == 1:
            group = next(((column,) for column in group if column in unique and not _is_time(column)), group)
            return (
                sorted(group, key=columns.index),
                "no field is both unique and named like an id. This is unique, but may not stay the same.",
            )
    if not columns:
        raise NothingFound("the records have no field in common that could be their id")
    return (
        columns,
        "nothing short of every field tells the records apart, so an edited one will count as new.",
    )


def _has_a_safer_rival(column: Column, columns: list[Column]) -> bool:
    """Whether an id that may only count the rows has a safer one beside it, which does not bear it out.

    A row number taken for the id loses listings, whereas a link that changes only repeats one.
    """
    if not counts_rows(column.present):
        return False
    safer = [
        other
        for other in columns
        if (other.is_link or other.id_rank >= 3)
        and distinctness(other) == 1
        and not counts_rows(other.present)
    ]
    return bool(safer) and not any(
        all(
            str(own) in re.findall(r"\d+", str(x)) for own, x in zip(column.values, other.values, strict=True)
        )
        for other in safer
    )


def _is_time(column: Column) -> bool:
    sample = column.present[:20]
    with suppress(AmbiguousDate, UnknownZone):
        times = [read_time(value, None) for value in sample]
        return sum(time is not None and time.year > 1990 for time in times) > len(sample) * 0.6
    return True


def _describe_time(draft: Draft, columns: list[Column]) -> None:
    for words in _TIME_WORDS:
        named = [
            c for c in columns if words.intersection(c.words) and not _NOT_MODIFICATION_WORDS & set(c.words)
        ]
        if fitting := [column for column in named if column.is_filled and _is_time(column)]:
            column = min(fitting, key=lambda column: len(column.words))
            break
    else:
        return
    orders = set(filter(None, map(order_shown_by, column.present)))
    order = draft.options.get("date_order") or (orders.pop() if len(orders) == 1 else None)
    try:
        for value in column.present:
            read_time(value, order)
    except UnknownZone:
        draft.set("updated", None, f"{column.path} has times in an unknown or ambiguous zone, as {value}.")
        return
    except AmbiguousDate:
        mend = 'To use it as updated, also set date_order = "day_first" or "month_first".'
        draft.set(
            "updated", None, f"{column.path} has dates that can be read two ways, such as {value}. {mend}"
        )
        return
    draft.set(
        "updated",
        column.path,
        None if words is _TIME_WORDS[0] else "this may not be the time of the last edit.",
    )
    draft.set("date_order", order)
