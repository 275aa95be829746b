"""Chooses the paths of a source's `facts` among its columns, whatever their format."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from collector.facts.numbers import mark_in_doubt
from collector.formats.rows import id_of
from collector.model.text import clip
from collector.suggest import vocabulary as known
from collector.suggest.cards.hooks import FRAGILE, GENERATED
from collector.suggest.columns import Column, Weighed
from collector.suggest.draft import Draft
from collector.suggest.evidence import Evidence, text_of
from collector.suggest.numbers import FINDERS, weigh_numbers
from collector.suggest.texts import weigh_texts
from collector.suggest.units import area_unit_of, decimal_mark_of, describe_currency, describe_period

# The mean merit of a column's values. No name or look reaches it alone, unless it is a very plain one.
_LEAST_MERIT = 1.0
_MERIT_OF_A_COST = -0.08
_MOST_PATHS = 3
_OF_HOMES = {"price", "area", "rooms", "bedrooms", "address"}
_PLACE = {"address", "district", "city", "postcode", "latitude"}


def ranked(fact: str, columns: list[Column], evidence: Evidence) -> list[Weighed]:
    """The columns that could hold a fact, with what a run would read in them. The likeliest is first."""
    weighed = (weigh_numbers if fact in FINDERS else weigh_texts)(fact, columns, evidence)
    return sorted(weighed, key=lambda each: -_score(each, range(len(each.values))))


def describe_facts(draft: Draft, columns: list[Column], evidence: Evidence) -> None:
    """Data that is not of homes gets none. A feed always does, since tomorrow's item may state a price."""
    ranks = {fact: ranked(fact, columns, evidence) for fact in known.FACT_NAMES}
    chosen = {fact: found for fact, each in ranks.items() if (found := _chosen(fact, each))}
    if draft.connector == "feed":
        keyed = {fact: found for fact, found in chosen.items() if _is_named(fact, found[0])}
        chosen |= _stated_in_texts(chosen, ranks) | keyed
    elif draft.connector != "html" and not chosen.keys() & _OF_HOMES:
        return
    _drop_the_unconfirmed(chosen, ranks)
    draft.set("country", evidence.country)
    for fact, found in chosen.items():
        entries = [_entry(fact, each.column, columns, evidence) for each in found]
        if None in entries:
            draft.set_fact(fact, None, f"{found[0].column.path} is no likely area, or needs a country.")
        else:
            draft.set_fact(fact, id_of(entries), _doubt_about(fact, found[0], ranks[fact]))
    if "price" in chosen:
        describe_currency(draft, chosen["price"][0].column)
        describe_period(draft, chosen["price"], chosen.get("title", []), evidence)
    else:
        draft.set_fact("price", None, _why_no_price(columns))
    if draft.connector == "html" and not chosen.keys() & _PLACE:
        draft.set_fact("address", None, "nothing in the cards is plainly a place.")


def _why_no_price(columns: list[Column]) -> str:
    for column in columns:
        if column.is_of_keys and known.FACT_NAMES["price"].are_in(column.name):
            example = clip(text_of(column.present[0]), 40)
            return f"{column.path} has values that do not read as prices, such as {example}."
    return "no price was found in the listings."


def _score(weighed: Weighed, records: Sequence[int]) -> float:
    cost = _MERIT_OF_A_COST * weighed.column.cost
    return sum(weighed.merits[at] + cost for at in records if weighed.values[at] is not None)


def _chosen(fact: str, ranks: list[Weighed]) -> list[Weighed]:
    """A later one is for the records in which those before it find nothing, such as featured cards."""
    first = next((each for each in ranks if _is_borne_out(fact, each)), None)
    if first is None:
        return []
    chosen, least = [first], max(_LEAST_MERIT, first.merit * (0.5 if fact == "price" else 0.8))
    while len(chosen) < _MOST_PATHS:
        rest = [at for at in range(len(first.values)) if all(x.column.values[at] is None for x in chosen)]
        fitting = [each for each in ranks if _stands_in(each, chosen, rest, least)]
        if not fitting:
            break
        chosen.append(max(fitting, key=lambda each: _score(each, rest)))
    return chosen


def _is_borne_out(fact: str, weighed: Weighed) -> bool:
    filled = sum(value is not None for value in weighed.values) / len(weighed.values)
    # A date that some cards give as an age will come and go.
    fewest = {"price": 0.1, "image": 0.1, "title": 0.6, "listed_at": 0.95}.get(fact, 0.25)
    return filled >= fewest and weighed.merit >= _LEAST_MERIT


def _stands_in(other: Weighed, chosen: list[Weighed], rest: list[int], least: float) -> bool:
    """Whether it is the same fact in other markup: it adds good values to the `rest` alone."""
    added = [other.merits[at] for at in rest if other.values[at] is not None]
    agrees = all(
        value is None or at in rest or any(value == each.values[at] for each in chosen)
        for at, value in enumerate(other.values)
    )
    return bool(added) and agrees and min(added) > 0 and fmean(added) >= least


def _is_named(fact: str, weighed: Weighed) -> bool:
    return any(map(known.FACT_NAMES[fact].are_in, weighed.column.names))


def _stated_in_texts(
    chosen: dict[str, list[Weighed]], ranks: dict[str, list[Weighed]]
) -> dict[str, list[Weighed]]:
    """Each number that any item states is looked for in both the title and the description."""
    texts = [chosen[fact][0] for fact in ("title", "description") if fact in chosen]
    paths = {text.column.path for text in texts}
    return {fact: texts for fact in FINDERS if any(each.column.path in paths for each in ranks[fact])}


def _drop_the_unconfirmed(chosen: dict[str, list[Weighed]], ranks: dict[str, list[Weighed]]) -> None:
    """Drops the facts that make sense only with another, or that only repeat one."""

    def values(fact: str) -> list[Any]:
        return chosen[fact][0].values if fact in chosen else []

    # Heating in a column of its own would be left out of the sum.
    other_charges = [x for x in ranks["charges"] if x.merit >= _LEAST_MERIT]
    unconfirmed = {
        "latitude": "longitude" not in chosen,
        "longitude": "latitude" not in chosen,
        "charges": "price" not in chosen or any(_differs(x, other_charges[0]) for x in other_charges),
        "description": values("description") in (values("title"), values("address")),
        "district": values("district") in (values("address"), values("city")),
        "city": values("city") == values("address"),
        "agent": values("agent") in (values("title"), values("address")),
    }
    for fact in filter(unconfirmed.get, list(chosen)):
        del chosen[fact]


def _entry(fact: str, column: Column, columns: list[Column], evidence: Evidence) -> Any:
    """The path, with what its column settles about how to read it. None for an area in no known unit."""
    entry = {"path": column.path}
    is_in_doubt = fact in FINDERS and any(mark_in_doubt(text_of(found)) for found in column.present)
    if is_in_doubt and (mark := decimal_mark_of(column, columns)):
        entry["decimal"] = mark
    if unit := fact == "area" and area_unit_of(column, columns, evidence.country, entry.get("decimal")):
        entry["unit"] = unit
    return None if unit is None else entry if len(entry) > 1 else column.path


def _doubt_about(fact: str, best: Weighed, ranks: list[Weighed]) -> str | None:
    if fact in FINDERS and (wrong := sum(merit < 0 for merit in best.merits)) > len(best.merits) / 10:
        return f"in {wrong} of {len(best.merits)} listings this finds a number that may be another."
    if not best.column.is_of_keys:
        return FRAGILE if best.column.cost >= GENERATED else None
    rivals = [x.column.path for x in ranks if x.merit > best.merit - 1 and _differs(x, best)]
    return f"there are also amounts at: {', '.join(rivals[:3])}." if fact == "price" and rivals else None


def _differs(one: Weighed, other: Weighed) -> bool:
    pairs = zip(one.values, other.values, strict=True)
    return sum(None not in pair and pair[0] != pair[1] for pair in pairs) * 2 > len(one.values)
