"""From a result page to its listings, with their links and facts. Each suggestion is saved unchanged and run."""

import json
import random
import re
import shutil
from collections import Counter
from urllib.parse import urlsplit

import pytest

from collector.formats.html_limits import parse_page
from collector.suggest.cards import outline
from tests.suggest import portals
from tests.suggest.portals import FLATS, OTHERS, each, plain, portal, results, script
from tests.suggest.support import collected, suggested
from tools.support import ROOT

SAVED_PAGES = ROOT.parent / "shared/data/pages"
DISGUISES = [str, portals.with_hashed_classes, portals.without_names]


def assert_are_the_flats(lines):
    found = {
        x["url"].partition("?")[0]: [x["facts"][fact] for fact in ("price", "area", "rooms")] for x in lines
    }
    assert found == {flat.link: [flat.price, flat.area, flat.rooms] for flat in FLATS}
    assert len(lines) == len(FLATS)


@pytest.mark.sweep(every=2 * len(DISGUISES))
@pytest.mark.parametrize(
    ("layout", "disguise"),
    [
        (layout, disguise)
        for number, layout in enumerate(portals.CARD_PAGES)
        for disguise in DISGUISES[number % 3 :] + DISGUISES[: number % 3]  # so that the quick ones differ
        # With no class and no style, nothing says which price is the old one.
        if (layout, disguise) != ("old price first", portals.without_names)
    ],
)
def test_cards_are_found_whatever_they_are_called(shell, layout, disguise):
    options, lines = collected(shell, disguise(portal(portals.CARD_PAGES[layout])))
    assert_are_the_flats(lines)
    assert options["connector"] == "html"


@pytest.mark.parametrize("layout", portals.JSON_PAGES)
def test_data_is_taken_where_it_has_more_than_the_cards(shell, layout):
    options, lines = collected(shell, portal(portals.JSON_PAGES[layout], lang="de"))
    assert_are_the_flats(lines)
    assert options["connector"] in ("json", "jsonld")


@pytest.mark.parametrize("layout", portals.PAGES_WITHOUT_RESULTS)
def test_a_page_without_results_is_refused(shell, layout):
    (shell.folder / "page.html").write_text(portal(portals.PAGES_WITHOUT_RESULTS[layout]), "utf-8")
    result = shell("suggest", "page.html")
    assert (result.code, result.out) == (2, "")
    assert "found no records" in result.err


@pytest.mark.parametrize(
    "content",
    [
        "<h1>Are you a robot?</h1><p>Solve the captcha to go on.</p>",
        "<h1>We value your privacy</h1><button>Accept all</button>" + script({"items": portals.TOPICS}),
    ],
)
def test_a_challenge_is_refused_by_name(shell, content):
    (shell.folder / "page.html").write_text(f"<html><body>{content}</body></html>")
    result = shell("suggest", "page.html")
    assert (result.code, "asks for a test or for consent" in result.err) == (2, True)


def test_a_count_of_results_outweighs_words_that_are_kept_ready(shell):
    page = f"<html><h1>12 flats</h1><h2>No results</h2>{results(each(plain))}"
    assert_are_the_flats(collected(shell, page)[1])


def test_a_listings_own_page_is_known_by_its_address(shell):
    page = portal(
        results(each(plain, OTHERS[:4])),
        head=f'<link rel="canonical" href="https://portal.example{FLATS[0].link}">',
    )
    (shell.folder / "page.html").write_text(page, "utf-8")
    assert "is about one listing" in shell("suggest", "page.html").err


@pytest.mark.parametrize(
    "start",
    ["<noscript>x</noscript>", '<app-root class="x">', "<!-- saved -->", "Warning: x\n<!DOCTYPE html>"],
)
def test_a_page_may_start_with_anything(shell, start):
    assert_are_the_flats(collected(shell, start + results(each(plain)))[1])


def test_cards_without_a_price_are_kept_and_take_no_other_amount(shell):
    def card(flat):
        price = None if flat.rooms % 2 else '<span class="price">On request</span>'
        return plain(flat, price=price, more=f'<p class="deposit">{flat.price * 3} €</p>')

    _, lines = collected(shell, portal(results(each(card))))
    assert {x["url"]: x["facts"]["price"] for x in lines} == {
        f.link: f.price if f.rooms % 2 else None for f in FLATS
    }


def test_texts_and_the_picture_are_found(shell):
    logo = '<img class="logo" src="/logo.png">'
    more = '<a class="agent-name" href="/agents/{0}">Agent {0}</a><i data-lat="52.5" data-lng="13.4"></i>'
    cards = each(lambda f: plain(f, more=more.format(f.rooms)).replace("<img", f"{logo}<img"))
    facts = next(x["facts"] for x in collected(shell, portal(results(cards)))[1] if x["url"] == FLATS[0].link)
    assert [facts[name] for name in ("title", "address", "agent", "image", "latitude", "longitude")] == [
        *(
            FLATS[0].title,
            FLATS[0].street,
            "Agent 2",
            f"https://img.portal.example/{FLATS[0].id}.jpg",
            52.5,
            13.4,
        )
    ]


def test_a_period_beside_the_price_is_kept(shell):
    _, lines = collected(shell, portal(portals.CARD_PAGES["price over spans"]))
    assert {line["facts"]["period"] for line in lines} == {"month"}


@pytest.mark.parametrize("layout", ["css modules", "plain", "utility classes"])
def test_the_source_outlasts_a_deploy(shell, layout):
    page = portal(portals.CARD_PAGES[layout])
    page = page if layout == "css modules" else portals.with_hashed_classes(page)
    collected(shell, page)
    redeployed = re.sub(r'(?<=css-)\w{7}|(?<=__)\w{5}(?=")', lambda found: found[0][::-1], page)
    assert redeployed != page
    (shell.folder / "page.html").write_text(redeployed.replace(FLATS[0].euros, "555 €"), "utf-8")
    assert shell("run", "--force").code == 0
    news = [(x["type"], x["facts"]["price"]) for x in shell("changes").lines if not x["backfill"]]
    assert news == [("changed", 555)]


@pytest.mark.parametrize(
    ("attributes", "path"),
    [
        ('data-position="{place}" data-ref="{id}"', "@data-ref"),
        ('id="listing-{id}"', "@id"),
        ('data-index="{place}"', 'a[href*="/flat/"]@href:path'),
        ('data-id="{place}"', 'a[href*="/flat/"]@href:path'),
        ('data-agent-id="9{place}77"', 'a[href*="/flat/"]@href:path'),
    ],
)
def test_the_id_is_the_listings_own(shell, attributes, path):
    def card(flat):
        written = attributes.format(id=flat.id, place=FLATS.index(flat))
        return plain(flat).replace(f'data-listing-id="{flat.id}"', written)

    assert suggested(shell, portal(results(each(card))))[0]["id"] == path


def test_cards_without_links_are_told_apart_by_text_that_is_not_the_price(shell):
    page = portal(
        results(
            each(
                lambda f: (
                    f'<div class="unit"><b>{f.street}</b><p>{f.area} m²</p><p>{f.rooms} rooms</p><p>{f.euros}</p><p>Free from 1/2/2026, with a balcony and a new kitchen</p></div>'
                )
            )
        )
    )
    options, lines = collected(shell, page)
    assert "link" not in options
    assert {line["source_item_id"] for line in lines} == {flat.street for flat in FLATS}


@pytest.mark.parametrize(
    ("content", "doubt"),
    [
        (
            portals.without_names(portals.CARD_PAGES["tracked links"].replace("pos=", "list=a")),
            "the links also carry list",
        ),
        (portals.CARD_PAGES["similar homes below"], "left out are 16 cards that the page only suggests"),
        (
            results(each(plain)) + f"<aside><div>{each(portals.featured, OTHERS[:3])}</div></aside>",
            "left out are 3 other cards, at section.spotlight",
        ),
        (results(each(lambda f: plain(f, price="On request"))), "no price was found"),
        (results(each(lambda f: plain(f, price=f"${f.price}"))), "do not say their currency"),
    ],
)
def test_doubts_are_written_down(shell, content, doubt):
    assert doubt in suggested(shell, portal(content))[1]


@pytest.mark.parametrize(
    ("link", "strip", "offer"),
    [
        ("{link};jsessionid=8F3A?utm_source=a&amp;utm_medium=b", ["jsessionid", "utm_*"], None),
        ("/show?flat=10{n}00&amp;searchId=8f3a&amp;lang=de", ["searchId"], '["searchId", "lang"]'),
        ("/show?session=10{n}00", None, None),
        ("{link}?slot={n}", ["slot"], None),
        ("/flat-{n}?id={n}", None, None),
    ],
)
def test_parameters_of_a_visit_or_a_position_are_stripped_and_others_only_offered(shell, link, strip, offer):
    cards = each(lambda f: plain(f, link=link.format(link=f.link, n=FLATS.index(f))))
    options, text = suggested(shell, portal(portals.without_names(results(cards))))
    assert options.get("strip") == strip
    assert f"strip = {offer}" in text if offer else "carry" not in text


@pytest.mark.parametrize(
    ("link", "is_left_out"),
    [
        ("{link}?searchId=8f3a&amp;page=1", True),
        ("{link}#results", True),
        ("{link}", True),
        ("/flat/{letter}?page=1", False),
        ("{link}?unit=b{n}", False),
        ("{link}#unit-{n}", False),
        ("https://{host}.example{link}", False),
        ("/show?lang=de#/{letter}", False),
    ],
)
def test_what_cannot_name_a_listing_is_left_out_of_its_id(shell, link, is_left_out):
    def card(flat):
        n = FLATS.index(flat)
        return plain(flat, link=link.format(link=flat.link, n=n, letter=chr(97 + n), host="ab"[n % 2]))

    options, _ = suggested(shell, portal(portals.without_names(results(each(card)))))
    assert options["id"].endswith("@href:path") == is_left_out


@pytest.mark.parametrize(
    ("lang", "head", "price", "country"),
    [
        ("en-US", '<link rel="canonical" href="https://portal.example.co.uk/rent">', "£900", "GB"),
        ("en-AU", "", "$900", "AU"),
        ("sv", "", "9 000 kr", "SE"),
        ("en-US", "", "3 900 zł", "PL"),
        ("de", "", "CHF 1’900.–", "CH"),
        ("en-US", "", "900 €", None),
    ],
)
def test_the_country(shell, lang, head, price, country):
    page = portal(
        results(each(lambda f: plain(f, price=price.replace("900", str(f.area + 300))))), head, lang
    )
    assert suggested(shell, page)[0].get("country") == country


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("seed", range(15))
def test_damaged_markup_gives_a_source_that_runs_or_a_refusal(shell, seed):
    chance = random.Random(seed)
    pieces = re.split("(?=<)", chance.choice(list(portals.CARD_PAGES.values())))
    odd = [
        '<o:p class="1 a:b \\ @x">',
        "<div title='a\"b' data-x='@y' :lat='5' id='9 9'>",
        '<a href="http://[">',
        "</div>",
        "<td>7",
        "",
    ]
    for _ in range(len(pieces) // 15):
        pieces[chance.randrange(len(pieces))] = chance.choice(odd)
    (shell.folder / "page.html").write_text(f"<html>{''.join(pieces)}", "utf-8")
    result = shell("add", "page.html")
    assert result.code == 0 or "found no records in" in result.err
    assert "CSS selector" not in result.err


def is_read_rightly(shell, name, truth):
    shutil.rmtree(shell.folder / ".collector", ignore_errors=True)
    _, lines = collected(shell, (SAVED_PAGES / name).read_text("utf-8"))
    links = [urlsplit(line["url"] or "").path.strip("/") for line in lines]
    prices = Counter(line["facts"]["price"] for line in lines) & Counter(truth["prices"])
    linked = min(len(lines), len(truth["links"]))  # a card may have several right links
    return (
        truth["least"] * 0.9 <= len(lines) <= truth["most"] * 1.25
        and sum(link.endswith(tuple(truth["links"])) for link in links) >= 0.9 * linked
        and prices.total() >= 0.9 * len(truth["prices"])
    )


@pytest.mark.integration
@pytest.mark.skipif(not SAVED_PAGES.exists(), reason="needs the shared sample files")
def test_most_real_pages_give_their_links_and_prices(shell):
    """It asks for a share, since the samples are not the project's own, and are added to."""
    truths = json.loads((SAVED_PAGES / "truth.json").read_text())
    results = {name: truth for name, truth in truths.items() if truth["most"]}
    missed = [name for name, truth in results.items() if not is_read_rightly(shell, name, truth)]
    assert len(missed) <= len(results) / 5, missed


def first_facts(shell, card, lang="de", head=""):
    _, lines = collected(shell, portal(results(each(card)), head, lang))
    return next(line["facts"] for line in lines if line["url"].endswith(FLATS[0].link))


def unnamed(more):
    return lambda f: (
        f'<div class="a"><a href="{f.link}"><h3>{f.title}</h3></a><p>{f.euros}</p><p>{f.area} m²</p>{more(f)}</div>'
    )


@pytest.mark.parametrize(
    ("more", "fact", "value"),
    [
        (lambda f: f'<p class="location">Aktualisiert: {f.rooms} Tage</p>', "address", None),
        (lambda f: f"<p>Wola, Warszawa - {f.rooms} godziny temu</p>", "address", "Wola, Warszawa"),
        (lambda f: f"<p>Balkon, Keller, {f.rooms}. Etage</p>", "address", None),
        (lambda f: f'<p class="agent"><span class="address">{f.street}</span></p>', "address", None),
        (lambda f: f'<b class="picCountArea">{f.rooms + 9}</b>', "area", FLATS[0].area),
        (lambda f: f'<b class="photo-title">1/{f.area}</b>', "title", FLATS[0].title),
        (lambda f: f'<img src="/firm{f.rooms % 2}.png">', "image", None),
        (lambda f: f'<img src="/blank.gif" lazy-src="//i.example/{f.id}">', "image", f"https://i.example/{FLATS[0].id}"),
        (lambda f: f"<p><svg><use xlink:href='#bath'/></svg>1</p><p><svg><use xlink:href='#bed'/></svg>{f.rooms}</p>", "bedrooms", 2),
        (lambda f: f"<p>Nebenkosten: {f.area + 100} €</p>", "total_price", FLATS[0].price + FLATS[0].area + 100),
        (lambda f: f'<p class="posted">{"Heute" if f.rooms > 3 else f"0{f.rooms}.01.2026"}</p>', "listed_at", None),
    ],
)  # fmt: skip
def test_a_guess_needs_a_witness(shell, more, fact, value):
    assert first_facts(shell, unnamed(more))[fact] == value


@pytest.mark.parametrize(
    ("lang", "title", "period"),
    [("de", "Flats to rent", "month"), ("de", "Flats for sale", None), ("en-AU", "Flats to rent", None)],
)
def test_a_rent_is_monthly_where_that_is_the_custom(shell, lang, title, period):
    cards = each(lambda f: plain(f, price=f"${f.price}" if "AU" in lang else None))
    _, lines = collected(shell, portal(results(cards), lang=lang).replace("Flats to rent", title))
    assert {line["facts"]["period"] for line in lines} == {period}


def test_a_unit_gets_its_buildings_title_and_place(shell):
    page = portals.CARD_PAGES["units in buildings"].replace(" Street", " Street, Leeds")
    facts = {line["url"]: line["facts"] for line in collected(shell, portal(page))[1]}[FLATS[2].link]
    assert (facts["title"], facts["address"]) == (FLATS[1].title, f"{FLATS[1].street}, Leeds")


def test_data_that_has_the_pictures_is_taken_with_the_cards_links(shell):
    records = [
        portals.record(f) | {"url": None, "street": f.street, "photo": f"//i.example/{f.id}.jpg"}
        for f in FLATS
    ]
    cards = each(lambda f: plain(f).replace(f.image, ""))
    options, lines = collected(shell, portal(results(cards) + script({"listings": records})))
    assert (options["link"], options["facts"]["image"]) == ({"template": "/flat/{id}"}, "photo")
    assert_are_the_flats(lines)


def test_a_link_to_share_a_listing_is_not_its_link(shell):
    cards = each(lambda f: plain(f, link=f"https://twitter.com/intent/tweet?text={f.id}"))
    assert "link" not in suggested(shell, portal(results(cards)))[0]


def test_a_very_long_page_is_judged_by_a_sample_and_collected_whole(shell):
    page = results(each(plain, portals.flats(1, 450)))
    assert "at least 220 cards" in suggested(shell, page)[1]
    assert shell("run", "--json").json["sources"][0]["new"] == 450


def test_a_huge_page_is_not_parsed_whole(shell, monkeypatch):
    page = results(each(plain, portals.flats(1, 3000)))
    sizes = []
    monkeypatch.setattr(outline, "_FIRST_TAGS", 4000)
    monkeypatch.setattr(outline, "_LAST_TAGS", 2000)
    monkeypatch.setattr(outline, "parse_page", lambda utf8: sizes.append(len(utf8)) or parse_page(utf8))
    options, text = suggested(shell, portal(page))
    assert "at least" in text
    assert max(sizes) < len(page) / 5
    assert options == suggested(shell, portal(results(each(plain, portals.flats(1, 100)))))[0]
