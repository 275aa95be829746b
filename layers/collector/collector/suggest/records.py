"""Chooses the id, link, time and facts of JSON, CSV and XML records, whose keys name their values."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import TypeVar

from collector.facts.postcodes import country_of_address
from collector.formats.dates import AmbiguousDate, UnknownZone, order_shown_by, read_time
from collector.formats.rows import id_of
from collector.model.countries import COUNTRIES
from collector.model.words import Terms, plain_words, word_set
from collector.suggest import vocabulary as known
from collector.suggest.choice import describe_facts
from collector.suggest.columns import (
    LINK_WORDS,
    Column,
    Context,
    Evidence,
    Flat,
    columns_of,
    counts_rows,
    distinctness,
    text_of,
)
from collector.suggest.country import choose_country, countries_of_links
from collector.suggest.draft import Draft, NothingFound

T = TypeVar("T")

_TIME_WORDS = (
    word_set("updated modified modification lastmod update changed"),
    word_set("date timestamp time"),
)
_NOT_MODIFICATION_WORDS = word_set("due expiration expiry expires available start end lottery")
_ENOUGH_RECORDS = 5
_SAMPLE = 60
_STEP = re.compile(r'"(?:[^"\\]|\\.)*"|\'[^\']*\'|[^./@\[\]|?=\s]+')
_FILTER_KEY = re.compile(r"\?\w+ == ")
# A key of one of these names only says in which form its parent is given, as in "price.amount".
_FORM = re.compile(
    r"((values?|amount|min|minimum|from|low|max|maximum|to|high|text|label|display|formatted|raw|numeric|main"
    r"|full|url|src|href|uri|original|large|medium|small|total|gross|net|primary|rendered|line|en|\d+) ?)+"
)
_NEVER = Terms(
    "id, ids, type, is, has, show, hide, unit, units, slug, seo, meta, icon, flag, class, status, qualifier",
    "history, percent*, tracking, cents, minor, index, order, key",
)
_OWN_NAMES = Terms(*known.LISTINGS.terms, "building, project, marketing, display, office")
_COUNTRY = Terms("country, land, pays, país, paese")


def describe_records(draft: Draft, records: Sequence[Flat], *, is_whole: bool) -> None:
    columns = columns_of(records)
    if "id" not in draft.options:
        chosen, doubt = _choose_id([column for column in columns if column.is_filled and column.present])
        if len(records) < _ENOUGH_RECORDS:
            doubt = doubt or "there are too few records to be sure that this tells them apart."
        elif not is_whole:
            doubt = doubt or f"it is unique in the first {len(records):,} records; the rest were not read."
        draft.set("id", id_of([column.path for column in chosen]), doubt)
    links = [x for x in columns if x.is_link and x.is_filled and distinctness(x) > 0.9]
    link = min(links, key=lambda x: (LINK_WORDS.isdisjoint(x.words), len(x.words)), default=None)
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


def tells_apart(paths: list[str], records: Sequence[Flat]) -> bool:
    columns = [column for column in columns_of(records) if column.path in paths and column.is_filled]
    return len(columns) == len(paths) and distinctness(*columns) == 1


def spread(records: Sequence[T]) -> Sequence[T]:
    """A sample of the records to judge facts by, taken from all through them."""
    return records[:: -(-len(records) // _SAMPLE) or 1]


def key_columns(records: Sequence[Flat], notes: Mapping[str, str] = {}) -> list[Column]:
    """A column for each path. `notes` adds to a column's name, such as a sheet's number format."""
    columns, paths = [], dict.fromkeys(path for record in records for path in record)
    for at, path in enumerate(paths):
        values = [record.get(path) for record in records]
        if any(value is not None for value in values) and not path.startswith("../"):
            name, owner = name_of(path)
            context = Context(f"{name} {notes.get(path, '')}".strip(), owner=owner, span=(at, at))
            # The plainer the name, the better. A list's first item may be another tomorrow.
            cost = 3 * len(name.split()) + 2 * len(owner.split()) + 3 * path.count("[0]")
            columns.append(Column(path, values, [context] * len(values), cost, is_of_keys=True))
    return columns


def name_of(path: str) -> tuple[str, str]:
    """What a key calls its value, and the keys that lead to it. One of codes calls it nothing."""
    is_nested = re.search(r"[./@\[]\S", path) and not re.search(r"\s\(|\.\s", path)
    steps = [plain_words(x) for x in _STEP.findall(_FILTER_KEY.sub("", path))] if is_nested else [path]
    forms: list[str] = []
    while len(steps) > 1 and _FORM.fullmatch(steps[-1]):
        forms.append(steps.pop())
    name = steps.pop() if steps else ""
    if _NEVER.are_in(name) and not name.lower().startswith("unit "):
        return "", " ".join([*steps, "code"])
    # A name is a title only if it is the listing's own, and a bare "branch" is often only a town.
    if name == "name" and steps and not _OWN_NAMES.are_in(steps[-1]):
        name = "agent" if steps[-1] == "branch" else steps[-1]
        steps.pop()
    elif plain_words(name).endswith(" name") and not _OWN_NAMES.are_in(name) and "branch" not in name.lower():
        name = plain_words(name).removesuffix(" name")
    return " ".join([name, *filter(known.UPPER_END.are_in, forms)]), " ".join(steps)


def describe_key_facts(
    draft: Draft, records: Sequence[Flat], evidence: Evidence, notes: Mapping[str, str] = {}
) -> None:
    columns = key_columns(spread(records), notes)
    links = [str(x or "") for each in columns if each.path == draft.options.get("link") for x in each.values]
    country = _country_of(columns, [*evidence.countries, *countries_of_links(links)])
    describe_facts(draft, columns, replace(evidence, country=country, links=links))


def _country_of(columns: list[Column], hints: list[str]) -> str | None:
    prices = []
    for column in columns:
        usual = Counter(map(text_of, column.present)).most_common(1)[0][0]
        if known.OTHER_OWNERS.are_in(column.path):
            continue
        if _COUNTRY.are_in(column.path) and usual.upper() in COUNTRIES:
            return usual.upper()
        if known.FACT_NAMES["currency"].are_in(column.name):
            prices = [f"100 {usual}"] * _SAMPLE
        elif known.FACT_NAMES["price"].are_in(column.name):
            prices += map(text_of, column.present)
        elif any(known.FACT_NAMES[fact].are_in(column.name) for fact in ("address", "postcode")):
            hints = [*hints, *filter(None, [country_of_address(usual)])]
        elif plain_words(column.name) in ("state", "state code") and re.fullmatch("[A-Z]{2}", usual):
            hints = hints + ["US"] * any("zip" in other.name.lower() for other in columns)
    return choose_country(hints, prices)
