"""Makes columns of the values in JSON, CSV and XML records, named by their keys, and proposes their facts."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from collector.facts.postcodes import country_of_address
from collector.model.countries import COUNTRIES
from collector.model.words import Terms, plain_words
from collector.suggest import vocabulary as known
from collector.suggest.choice import describe_facts
from collector.suggest.columns import Column, Flat
from collector.suggest.country import choose_country, countries_of_links
from collector.suggest.draft import Draft
from collector.suggest.evidence import Context, Evidence, text_of

T = TypeVar("T")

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


def spread(records: Sequence[T]) -> Sequence[T]:
    """A sample of the records to judge facts by, taken from all through them."""
    return records[:: -(-len(records) // _SAMPLE) or 1]


def key_columns(records: Sequence[Flat], notes: Mapping[str, str] = {}) -> list[Column]:
    """A column for each path. `notes` adds to a column's name, such as a sheet's number format."""
    columns, paths = [], dict.fromkeys(path for record in records for path in record)
    for at, column in enumerate(Column(path, [record.get(path) for record in records]) for path in paths):
        if column.present and not column.path.startswith("../"):
            name, owner = name_of(column.path)
            context = Context(f"{name} {notes.get(column.path, '')}".strip(), owner=owner, span=(at, at))
            # The plainer the name, the better. A list's first item may be another tomorrow.
            cost = 3 * len(name.split()) + 2 * len(owner.split()) + 3 * column.path.count("[0]")
            columns.append(
                replace(column, contexts=[context] * len(column.values), cost=cost, is_of_keys=True)
            )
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
    links = next(
        ([str(x or "") for x in each.values] for each in columns if each.path == draft.options.get("link")),
        [],
    )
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
