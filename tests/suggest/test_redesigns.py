"""Real result pages are redesigned, and none may be mended wrongly.

For the share that mends, where a skip is no mend: ALL_REDESIGNS=1 pytest -m "" -rs tests/suggest/test_redesigns.py
"""

import os
import random
import re
from functools import cache
from itertools import product

import pytest
from selectolax.lexbor import LexborHTMLParser

from collector.model.errors import ConfigError
from collector.model.text import digest
from collector.reading.history import Reading
from collector.suggest.source import suggest
from tests.releases.frozen import DATA

PAGES = sorted(path.name for path in (DATA / "pages").glob("*.html"))
_HELD_BACK = 2


def renamed_classes(page, cards, dice):
    for node in page.css("[class]"):
        node.attrs["class"] = " ".join(f"c{digest(x, length=5)}" for x in (node.attrs["class"] or "").split())


def new_wrappers(page, cards, dice):
    for card in cards:
        for child in [] if card.tag in ("tr", "tbody") else card.iter():
            child.replace_with(_node(f"<section class=wrap>{child.html}</section>"))


def reordered_fields(page, cards, dice):
    for card in cards:
        for holder in card.css("div, ul")[::-1]:
            if len(children := list(holder.iter())) > 1:
                children[0].insert_before(children[-1])
                children[-1].decompose()


def an_added_amount(page, cards, dice):
    """It takes the place of the price, which moves to an element of its own."""
    money = re.compile(r"[€$£¥円]|CHF|zł|Kč|kr")
    for card in cards:
        texts = (x for x in card.css("span, div, p, b, strong") if money.search(x.text(deep=False)))
        if price := next(
            (x for x in texts if re.search(r"\d\d", x.text(deep=False)) and len(x.text()) < 40), None
        ):
            total = re.sub(r"\d", lambda _: str(dice.randint(1, 9)), price.text())
            price.insert_after(_node(f"<em class=net>{price.inner_html}</em>"))
            price.inner_html = total


def new_link_paths(page, cards, dice):
    for link in (link for card in cards for link in card.css("a[href]")):
        link.attrs["href"] = re.sub(r"^((?:https?:)?//[^/]+)?/", r"\1/homes/", link.attrs["href"] or "")


TRIALS = list(
    product(PAGES, [renamed_classes, new_wrappers, reordered_fields, an_added_amount, new_link_paths])
)


def _node(markup):
    return LexborHTMLParser(markup).body.child


@cache
def keys_for(name):
    try:
        draft = suggest(str(DATA / "pages" / name)).draft
    except ConfigError:
        return None
    return draft.options if draft.connector == "html" and "price" in draft.facts else None


def figures_in(world):
    reading = Reading(world.store, world.store.sources.all())
    facts = {x.source_item_id: reading.facts(x) for x in reading.heads()}
    return {key: (x.price, x.area, x.rooms, x.bedrooms) for key, x in facts.items()}


@pytest.mark.integration
@pytest.mark.parametrize(("name", "redesign"), TRIALS if os.environ.get("ALL_REDESIGNS") else TRIALS[::19])
def test_a_redesign_is_mended_rightly_or_not_at_all(new_world, tmp_path, name, redesign):
    """The pages are files, so that none of their links is followed."""
    if not (keys := keys_for(name)):
        pytest.skip("not a page of cards")
    text, file = (DATA / "pages" / name).read_text(errors="replace"), tmp_path / name

    def poll(world, change):
        page = LexborHTMLParser(text)
        change(page, page.css(keys["records"]), random.Random(name))
        file.write_text(page.html, "utf-8", "replace")
        world.define(connector="html", **keys | {"url": file.as_uri(), "encoding": "utf-8"})
        return world.run()

    poll(truth := new_world(), lambda *_: None)
    poll(world := new_world(), lambda page, cards, dice: [card.decompose() for card in cards[:_HELD_BACK]])
    before, whole = figures_in(world), figures_in(truth)
    report = poll(world, redesign)
    after = figures_in(world)
    if report.changed and not world.status().mend:
        assert report.changed < max(4, len(before) / 3)
        pytest.skip("too few listings differ to tell")
    assert {x["type"] for x in world.events()} == {"new"}
    assert {key: after[key] for key in before} == before
    arrivals = [after[key] for key in after.keys() - before.keys()]
    true_arrivals = [whole[key] for key in whole.keys() - before.keys()]
    assert len(arrivals) <= len(true_arrivals)
    for figures in arrivals:
        assert any(all(x in (None, y) for x, y in zip(figures, true, strict=True)) for true in true_arrivals)
    if report.outcome != "ok":
        pytest.skip("not mended")
    assert len(arrivals) == len(true_arrivals)
