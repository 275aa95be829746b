"""The paths that could be a source's keys, each with its column of values. Nothing is chosen here."""

from collections.abc import Iterator, Sequence

from collector.facts.records import language_of, parsed_json
from collector.formats import html_limits
from collector.formats.xml_tree import parse_tree
from collector.suggest.cards.columns import card_columns
from collector.suggest.cards.group_selector import select_cards
from collector.suggest.cards.groups import Regions, find_groups
from collector.suggest.cards.links import Links
from collector.suggest.cards.outline import Outline, parse_sample
from collector.suggest.columns import Column
from collector.suggest.from_json import leaves_of
from collector.suggest.from_xml import leaves_in
from collector.suggest.records import key_columns


def card_selectors_in(utf8: bytes, country: str | None) -> Iterator[str]:
    """The selector of each list of cards that a page may have, the likeliest first, and only on demand."""
    outline, seen = Outline(parse_sample(utf8)[0], country), set()
    for group in find_groups(outline, Links(outline), Regions(outline)):
        if (css := select_cards(group, outline).css) not in seen and outline.select(css):
            seen.add(css)
            yield css


def columns_in(records: Sequence[bytes], media_type: str, *, is_a_table: bool = False) -> list[Column]:
    """The columns of stored records, with a value for each record in their order. Give it a few dozen."""
    language = language_of(media_type)
    if language == "json":
        values = [parsed_json(raw, ()) for raw in records]
        return key_columns(values if is_a_table else list(map(leaves_of, values)))
    if language == "xml":
        return key_columns([leaves_in(parse_tree(raw)) for raw in records])
    # Each in a holder of its own, in which even a table's row may stand.
    holders = (
        b"<table class=stored><tbody>%b</table>" if x.startswith(b"<tr") else b"<div class=stored>%b</div>"
        for x in records
    )
    page = html_limits.parse_page(
        b"".join(holder % raw for holder, raw in zip(holders, records, strict=True))
    )
    outline = Outline(page, None)
    parts = [(x.children[0] if x.tag == "table" else x).children for x in outline.select("body > .stored")]
    return card_columns([card for card, *_ in parts], {}, {card: rest[0] for card, *rest in parts if rest})
