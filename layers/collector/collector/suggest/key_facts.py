"""Proposes `facts` for JSON, CSV and XML, from the names of the records' keys and from their values."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from collector.facts.amounts import find_price
from collector.facts.countries import COUNTRIES
from collector.facts.currencies import CODES
from collector.facts.sizes import find_area
from collector.formats.rows import id_of
from collector.model.text import clip
from collector.suggest import vocabulary as known
from collector.suggest.columns import Column, Flat, columns_of
from collector.suggest.country import NO_CURRENCY, choose_country, countries_of_links
from collector.suggest.draft import Draft
from collector.suggest.readings import FINDERS, read_fact, unit_named_in
from collector.suggest.words import Terms, plain_words

T = TypeVar("T")

_SAMPLE = 60
_STEP = re.compile(r'"(?:[^"\\]|\\.)*"|\'[^\']*\'|[^./@\[\]|?=\s]+')
_FILTER_KEY = re.compile(r"\?\w+ == ")
# A key of one of these names only says in which form its parent is given, as in "price.amount".
_FORM = re.compile(
    r"((values?|amount|min|minimum|from|low|max|maximum|to|high|text|label|display|formatted|raw|numeric|main"
    r"|full|url|src|href|uri|original|large|medium|small|total|gross|net|primary|rendered|en|\d+) ?)+"
)
_UPPER_END = Terms("max, maximum, to, high, highest, bis")
_NEVER = Terms(
    "id, ids, type, is, has, show, hide, unit, units, slug, date, time, range, seo, meta, icon, logo, flag",
    "class, status, qualifier, history, percent*, tracking, cents, minor, index, order, key",
)
# These hold facts of someone or something else.
_OTHER_OWNERS = Terms(
    "agent*, agency, broker*, office, branch, contact, kontakt*, owner, host, user, seller, customer",
    "advertiser, author, school*, station*, category, image*, photo*, picture*, media, attachment*, anhang",
    "company, amenit*, concession*",
)
_LOOKALIKES = {
    "price": (
        known.OTHER_AMOUNTS,
        known.FORMER_PRICES,
        known.FACT_NAMES["currency"],
        known.FACT_NAMES["period"],
    ),
    "area": (known.OTHER_AREAS, known.FACT_NAMES["price"], Terms("code, name, page, file, font")),
    "rooms": (known.OTHER_ROOMS, known.FACT_NAMES["bedrooms"]),
    "bedrooms": (known.OTHER_ROOMS,),
    "title": (known.FACT_NAMES["address"], known.FACT_NAMES["city"], known.FACT_NAMES["price"]),
    "address": (Terms("email, e mail, mail, ip, web, number, state, region, country"),),
    "agent": (Terms("email, mail, phone, tel*, fax, url, fee, address, ref*"),),
    "image": (known.DECORATIONS, Terms("agent*, agency, branch, host, user, count, caption, alt")),
}
_WORDS = ("title", "description", "address", "city", "agent")
_OWN_NAMES = Terms("building, project, marketing, display, office")
_COUNTRY = Terms("country, land, pays, país, paese")


def describe_facts(draft: Draft, records: Sequence[Flat], countries: list[str]) -> None:
    """`countries` are those that the source's address hints at. Data that is not of homes gets none.

    A feed gets them in any case, since its items have titles, and tomorrow's may state a price.
    """
    columns = [x for x in columns_of(spread(records)) if x.present and not x.path.startswith("../")]
    country = _country_of(columns, countries, draft.options.get("link"))
    chosen = {fact: column for fact in known.FACT_NAMES if (column := _named(fact, columns, country))}
    is_a_feed = draft.connector == "feed"
    texts = [chosen[fact] for fact in ("title", "description") if is_a_feed and fact in chosen]
    in_text = {
        fact: stating
        for fact in FINDERS
        if fact not in chosen and (stating := _stating(fact, columns, texts, country))
    }
    if not (is_a_feed or {*chosen, *in_text} & {*FINDERS, "address"}):
        return
    if not {"latitude", "longitude"} <= chosen.keys():
        chosen = {fact: column for fact, column in chosen.items() if not fact.endswith("itude")}
    draft.set("country", country)
    for fact, column in chosen.items():
        draft.set_fact(fact, column.path)
    for fact, stating in in_text.items():
        doubt = None if is_a_feed else f"no key is named like the {fact}, but this text often states it."
        draft.set_fact(fact, id_of([column.path for column in stating]), doubt)
    if "price" in chosen:
        _describe_price(draft, chosen["price"], columns, country)
    elif unread := next((x for x in columns if "price" in _fits(x.path) and "price" not in in_text), None):
        example = clip(str(unread.present[0]), 40)
        draft.set_fact(
            "price", None, f"{unread.path} has values that do not read as prices, such as {example}."
        )
    if "area" in chosen:
        _describe_area(draft, chosen["area"], columns, country)


def spread(records: Sequence[T]) -> Sequence[T]:
    """As many as facts are judged by, from all through the sample."""
    return records[:: -(-len(records) // _SAMPLE) or 1]


def facts_named_by(paths: Iterable[str]) -> set[str]:
    return {fact for path in paths for fact in _fits(path)}


@lru_cache(maxsize=1 << 14)
def _fits(path: str) -> dict[str, float]:
    """The facts that a key may hold, going by its name. The plainer the name, the better it fits."""
    if not known.ANY_FACT.are_in(path):
        return {}
    steps = (
        [plain_words(step) for step in _STEP.findall(_FILTER_KEY.sub("", path))]
        if re.search(r"[./@\[]\S", path)
        else [path]
    )
    forms: list[str] = []
    while len(steps) > 1 and _FORM.fullmatch(steps[-1]):
        forms.append(steps.pop())
    if not steps:
        return {}
    # As in "agent.name", which is not the listing's name.
    if (
        len(steps) > 1
        and steps[-1] == "name"
        and any(known.FACT_NAMES[x].are_in(steps[-2]) for x in ("agent", "city"))
    ):
        steps.pop()
    elif steps[-2:] == ["branch", "name"]:  # a bare "branch" is often only the town that it is in
        steps[-2:] = ["agent"]
    name, whole = plain_words(steps[-1]), " ".join(steps[-2:])
    if _NEVER.are_in(name) and not name.startswith("unit "):
        return {}
    fit = (
        3
        - 0.3 * name.count(" ")
        - 0.15 * len(steps)
        - 0.05 * len(forms)
        - _UPPER_END.are_in(" ".join([name, *forms]))
    )
    # A name is a title only if it is the listing's own.
    if name.endswith(" name") and not any(x.are_in(name) for x in (known.LISTINGS, _OWN_NAMES)):
        name = name.removesuffix(" name")
    return {
        fact: fit - 0.6 * (fact in ("title", "address") and name.endswith(("name", "location")))
        for fact, names in known.FACT_NAMES.items()
        if names.are_in(name)
        and not any(terms.are_in(whole if fact != "rooms" else name) for terms in _LOOKALIKES.get(fact, ()))
        and (fact in ("agent", "image") or not _OTHER_OWNERS.are_in(" ".join(steps)))
    }


def _named(fact: str, columns: list[Column], country: str | None) -> Column | None:
    """The best named of those whose values read as the fact."""
    scores = {}
    for at, column in enumerate(columns):
        if fact in _fits(column.path):
            read = [value for value in column.present if _reads_as(fact, value, country)]
            if len(read) * 2 >= len(column.present) or (fact == "price" and len(read) > 2):
                is_living = fact == "area" and known.LIVING_AREAS.are_in(column.path)
                has_unit = fact in FINDERS and FINDERS[fact](str(read[0]), country) is not None
                filled = len(read) / len(column.values)
                scores[at] = _fits(column.path)[fact] + 2 * filled + is_living + 0.2 * has_unit
    return columns[max(scores, key=scores.__getitem__)] if scores else None


def _reads_as(fact: str, value: Any, country: str | None) -> bool:
    if fact in _WORDS:
        return (
            isinstance(value, str) and bool(re.search(r"[^\W\d]{2}", value)) and not value.startswith("http")
        )
    # In any country, since one that is missing is asked for later.
    return any(read_fact(fact, value, code) is not None for code in ([country] if country else ["US", "DE"]))


def _stating(fact: str, columns: list[Column], usual: list[Column], country: str | None) -> list[Column]:
    """The `usual` texts if any states the fact with its unit, or else the shortest in which most do."""
    if any(FINDERS[fact](str(x)[:2000], country) is not None for column in usual for x in column.present):
        return usual
    texts = [
        column
        for column in columns
        if isinstance(column.present[0], str)
        and not column.present[0].startswith(("http", "/"))
        and not any(terms.are_in(column.path) for terms in (*_LOOKALIKES[fact][:2], _NEVER, _OTHER_OWNERS))
    ]
    for column in sorted(
        texts, key=lambda column: sum(len(str(x)) for x in column.present) / len(column.present)
    ):
        values = column.values[:10]
        stating = [x for x in values if isinstance(x, str) and FINDERS[fact](x[:500], country) is not None]
        if len(stating) * 2 > len(values):
            return [column]
    return []


def _country_of(columns: list[Column], hints: list[str], link: str | None) -> str | None:
    stated, currencies = [], []
    for column in columns:
        usual = Counter(str(value).upper() for value in column.present).most_common(1)[0][0]
        if _COUNTRY.are_in(column.path) and usual in COUNTRIES and not _OTHER_OWNERS.are_in(column.path):
            stated.append(usual)
        elif column.path == link:
            hints = hints + countries_of_links(column.present)
        elif "currency" in _fits(column.path) and usual in CODES:
            currencies.append(usual)
        elif "price" in _fits(column.path) and (price := find_price(str(column.present[0]))):
            currencies.append(price.currency or "")
    return stated[0] if stated else choose_country(hints, currencies)


def _describe_price(draft: Draft, price: Column, columns: list[Column], country: str | None) -> None:
    """A key such as "monthly_rent_eur" also gives the period and the currency."""
    periods = [period for period, names in known.PERIOD_NAMES.items() if names.are_in(price.path)]
    if "period" not in draft.facts and len(periods) == 1:
        draft.set_fact("period", {"value": periods[0]})
    # Only the widely used, since "all" and "top" are codes too.
    codes = {word.upper() for word in plain_words(price.path).split()} & {"EUR", "USD", "GBP", "CHF"}
    codes |= {code for sign, code in (("€", "EUR"), ("£", "GBP")) if sign in price.path}
    if "currency" not in draft.facts and len(codes) == 1:
        draft.set_fact("currency", {"value": codes.pop()})
    stated = find_price(str(price.present[0]))
    if not (country or "currency" in draft.facts or (stated and stated.currency)):
        draft.set("country", None, NO_CURRENCY)
    fit = _fits(price.path)["price"]
    rivals = [
        column.path
        for column in columns
        if _fits(column.path).get("price", 0) > fit - 0.35
        and len(column.present) * 2 > len(column.values)
        and _amounts(column, country) != _amounts(price, country)
        and any(_amounts(column, country))
    ]
    if rivals:
        draft.set_fact("price", None, f"there are also amounts at: {', '.join(rivals[:3])}.")


def _amounts(column: Column, country: str | None) -> list[object]:
    prices = (read_fact("price", value, country or "US") for value in column.values[:10])
    return [price[0] if isinstance(price, tuple) else None for price in prices]


def _describe_area(draft: Draft, area: Column, columns: list[Column], country: str | None) -> None:
    if unit_named_in(area.path) or find_area(str(area.present[0])):
        return
    beside = [column for column in columns if "unit" in column.path.lower() or "units" in column.words]
    units = {unit_named_in(str(value)) for column in beside for value in column.present} - {None}
    if len(units) == 1:
        draft.set_fact("area", {"path": area.path, "unit": units.pop()})
    elif country is None:
        draft.set_fact(
            "area", None, "the numbers have no unit, so they may not be read until country is set."
        )
