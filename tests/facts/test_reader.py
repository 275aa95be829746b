"""From a stored record and a table to facts."""

import json
import random
import re

import pytest

from collector.config.fact_keys import fact_reader_of
from collector.facts.reader import FactReader, Facts
from collector.facts.values import CONVERSIONS
from collector.facts.words import KNOWN
from collector.model.countries import countries_of_language, country_of_domain
from collector.model.source import Source
from tools import cldr
from tools.support import ROOT

JSON, HTML, XML = "application/json", "text/html", "application/xml"
SITE = "https://portal.example/rent/all?key=secret"
IN_TEXT = dict.fromkeys(["price", "area", "rooms", "bedrooms"], ".")


def known(table, record, media_type=JSON, *, fields=None, link=None, **options):
    raw = record.encode() if isinstance(record, str) else json.dumps(record).encode()
    facts = FactReader(table, **options).read(raw, media_type, fields, link)
    return {
        name: fact for name, fact in facts.as_dict().items() if fact is not None and name != "price_per_area"
    }


def test_a_json_record():
    record = {
        "t": " A\nflat ",
        "rent": [{"text": "£277 pw"}],
        "size": 725,
        "beds": "0",
        "zip": 10115,
        "at": "51.5, -0.1",
    }
    table = {"title": "t", "price": "rent[0].text", "area": "size", "bedrooms": "beds", "postcode": "zip"}
    assert known(table | {"latitude": "at", "longitude": "at"}, record, country="GB") == {
        "title": "A flat",
        "postcode": "10115",
        "price": 277,
        "currency": "GBP",
        "period": "week",
        "monthly_price": 1200.33,
        "area": 67.4,
        "bedrooms": 0,
        "latitude": 51.5,
        "longitude": -0.1,
    }


def test_the_first_origin_that_gives_a_value_wins():
    table = {"price": ["new", "note", "old", {"value": 1}], "period": ["per", {"value": "month"}]}
    assert known(table, {"note": "on request", "old": 900}) == {
        "price": 900,
        "period": "month",
        "monthly_price": 900,
    }
    assert known(table, {"new": 70, "old": 900, "per": "Nightly"})["monthly_price"] == 2129.17


def test_a_given_currency_and_period_come_before_the_texts():
    facts = known(
        {"price": "p", "currency": "c", "period": {"value": "year"}}, {"p": "$1,200/mo", "c": "cad"}
    )
    assert facts == {"price": 1200, "currency": "CAD", "period": "year", "monthly_price": 100}


@pytest.mark.parametrize(
    ("entry", "record", "country", "area"),
    [
        ("size", {"size": 75}, None, None),
        ("size", {"size": 75}, "DE", 75),
        ("size", {"size": "1,100"}, "US", 102.2),
        ("size", {"size": 75, "rent": "950 €"}, None, 75),
        ("size_m2", {"size_m2": 75}, "GB", 75),
        ("squareFeet", {"squareFeet": 725}, None, 67.4),
        ({"path": "size", "unit": "sqft"}, {"size": "725"}, "DE", 67.4),
        ({"path": "size", "unit": "sqft"}, {"size": "75 m²"}, "US", 75),
    ],
)
def test_the_unit_of_a_bare_area(entry, record, country, area):
    assert known({"area": entry, "price": "rent"}, record, country=country).get("area") == area


@pytest.mark.parametrize("value", [None, True, "", "n/a", -200, 1e300, float("nan"), {"a": 1}, [], [[{}]]])
def test_what_is_no_number_is_null(value):
    numbers = ["price", "area", "rooms", "bedrooms", "latitude", "longitude", "currency", "period"]
    assert known(dict.fromkeys(numbers, "x"), {"x": value}, country="DE") == {}


def test_a_count_is_not_taken_from_another_noun_and_zero_is_no_price_or_place():
    table = dict.fromkeys(["price", "area", "rooms", "latitude", "longitude"], "zero") | {"bedrooms": "baths"}
    assert known(table, {"zero": 0, "baths": "2 baths"}, country="US") == {}


def test_a_csv_column_by_its_name_in_any_case():
    table = {"price": "monthly  rent (€)", "city": "a.b", "title": "absent"}
    facts = known(table, {"Monthly Rent (€)": "1.250", "A.B": "Lyon"}, connector="csv", country="FR")
    assert facts == {"price": 1250, "currency": "EUR", "city": "Lyon"}


def test_an_xml_record_with_markup_in_its_text():
    record = (
        '<ad xmlns:g="urn:g"><g:n>3</g:n><rent cur="SEK">950</rent><pic>a.jpg</pic>'
        "<text>&lt;b&gt;75 m&lt;sup&gt;2&lt;/sup&gt;&lt;/b&gt;, Caf&amp;eacute;</text></ad>"
    )
    table = {"price": "rent", "currency": "rent/@cur", "rooms": "g:n", "area": ".", "description": "text"}
    assert known(
        table | {"image": "pic"}, record, XML, connector="feed", url=SITE, link="https://b.example/x/1"
    ) == {
        "price": 950,
        "currency": "SEK",
        "rooms": 3,
        "area": 75,
        "description": "75 m², Café",
        "image": "https://b.example/x/a.jpg",
    }


@pytest.mark.parametrize(
    "card",
    [
        "<li><b>3</b><b>950 €</b><i>75 m<sup>2</sup></i></li>",
        "<li><style>.a{width:12px}/* 1 € */</style><script>x='2 €'</script>950<span>€</span> 75 m²</li>",
        "<li><del>1.000 €</del> 9<!-- -->50 €<p>75<!-- --> <!-- -->m²</p></li>",
        "<tr><td>Kaution</td><td>1.900 €</td><td>Miete</td><td>950 €</td><td>75 qm</td></tr>",
        "<!doctype html><html><body><p>950&nbsp;&euro;</p><p>75 m²</p></body></html>",
    ],
)
def test_a_cards_whole_text(card):
    assert known(IN_TEXT, card, HTML) == {"price": 950, "currency": "EUR", "area": 75}


def test_selectors_in_a_card():
    card = (
        '<div data-lat="52.5"><style>p{}</style><h2>Flat <em>here</em>, now</h2><meta itemprop="price" content="950">'
        "<ul><li>2nd floor</li><li>75 m²</li></ul><dl><dt><b>Rooms</b></dt><dd>3</dd></dl></div>"
    )
    table = {"title": "h2:nth-child(2)", "price": "[itemprop=price]", "area": "li", "latitude": "@data-lat"}
    facts = known(table | {"rooms": "dt:contains(Rooms) + dd"}, card, HTML, connector="html")
    assert facts == {"title": "Flat here, now", "price": 950, "area": 75, "rooms": 3, "latitude": 52.5}


@pytest.mark.parametrize(
    ("markup", "path", "image"),
    [
        ('<img src="/a.jpg">', "img@src", "https://portal.example/a.jpg"),
        ('<img src="a.jpg">', "img", "https://portal.example/rent/a.jpg"),
        (
            '<p><img src="data:image/gif;base64,R0" data-src="//cdn.example/a"></p>',
            "p",
            "https://cdn.example/a",
        ),
        ('<img srcset="/a.jpg 1x, /b.jpg 2x">', "img@srcset", "https://portal.example/a.jpg"),
        ("<p style=\"background: url('/a.jpg')\"></p>", "p", "https://portal.example/a.jpg"),
        ('<img src="data:image/gif;base64,R0">', "img@src", None),
    ],
)
def test_an_image_is_an_absolute_web_address(markup, path, image):
    assert (
        known({"image": path}, f"<div>{markup}</div>", HTML, connector="html", url=SITE).get("image") == image
    )


def test_without_a_built_in_connector_the_media_type_chooses_the_language():
    table = {"price": [".price", "rent[0]", "cost/@eur", "."]}
    records = {
        HTML: '<p class="price">1 €</p>',
        JSON: {"rent": [2]},
        XML: '<a><cost eur="3"/></a>',
        "text/plain": "4 €",
    }
    assert [known(table, record, kind)["price"] for kind, record in records.items()] == [1, 2, 3, 4]
    assert known(table, "%PDF 9 €", "application/pdf", fields=b'{"rent":[5]}')["price"] == 5


@pytest.mark.parametrize(
    ("record", "media_type", "path", "drop"),
    [
        ({"agent": {"name": "Ann"}}, JSON, "agent.name", "agent"),
        ("<ad><agent>Ann</agent></ad>", XML, "agent", "agent"),
        ('<p><b class="agent">Ann</b></p>', HTML, ".", ".agent"),
    ],
)
def test_a_dropped_field_gives_no_fact_even_where_it_was_stored(record, media_type, path, drop):
    assert known({"agent": path}, record, media_type) == {"agent": "Ann"}
    assert known({"agent": path}, record, media_type, drop=[drop]) == {}


def test_reso_needs_no_paths_and_a_path_comes_first():
    record = {
        "PropertyType": "Residential Lease",
        "ListPrice": 2100,
        "LeaseAmountFrequency": "Monthly",
        "Country": "US",
        "LivingArea": 725,
        "BedroomsTotal": 0,
        "StreetNumber": "1",
        "StreetName": "Elm",
        "City": "Austin",
        "Media": [
            {"Order": 2, "MediaURL": "https://m.example/2"},
            {"Order": 1, "MediaURL": "https://m.example/1"},
        ],
    }
    assert known({}, record, connector="reso") == {
        "address": "1 Elm",
        "city": "Austin",
        "image": "https://m.example/1",
        "price": 2100,
        "currency": "USD",
        "period": "month",
        "monthly_price": 2100,
        "area": 67.4,
        "bedrooms": 0,
    }
    sale = record | {"PropertyType": "Residential", "LivingAreaUnits": "Square Meters", "Other": 5}
    facts = known({"price": "Other"}, sale, connector="reso")
    assert (facts["price"], facts["area"], "period" in facts) == (5, 725, False)


HOME = {
    "@type": "Apartment",
    "numberOfRooms": {"value": "3"},
    "floorSize": {"value": 725, "unitCode": "FTK"},
    "address": {"streetAddress": "1 Elm", "postalCode": "N1", "addressLocality": "London"},
    "geo": {"latitude": "51.5", "longitude": "-0.1"},
}
OFFER = {
    "@type": "Offer",
    "seller": {"name": "Ann"},
    "priceSpecification": {
        "price": "1,200",
        "priceCurrency": "GBP",
        "referenceQuantity": {"unitCode": "MON"},
    },
}
SCHEMA_FACTS = {
    "title": "Flat",
    "address": "1 Elm",
    "postcode": "N1",
    "city": "London",
    "agent": "Ann",
    "price": 1200,
    "currency": "GBP",
    "period": "month",
    "monthly_price": 1200,
    "area": 67.4,
    "rooms": 3,
    "latitude": 51.5,
    "longitude": -0.1,
}


@pytest.mark.parametrize(
    "node",
    [
        HOME | {"name": "Flat", "offers": [OFFER]},
        OFFER | {"itemOffered": HOME | {"name": "Flat"}},
        {"@type": "RealEstateListing", "name": "Flat", "mainEntity": HOME, "offers": OFFER},
    ],
)
def test_schema_org_needs_no_paths(node):
    assert known({}, node, connector="jsonld") == SCHEMA_FACTS


def test_a_sitemaps_page_takes_nothing_from_the_sites_owner_or_from_similar_homes():
    owner = {"@type": "RealEstateAgent", "name": "Ann & Co", "address": "9 High St", "image": "/logo.png"}
    similar = {"@type": "Apartment", "numberOfBedrooms": 9}
    record = {"title": "Flat", "jsonld": [owner, {"@graph": [HOME, OFFER, similar]}]}
    assert known({}, record, connector="sitemap", link=SITE) == SCHEMA_FACTS


def test_it_tells_which_facts_have_paths_and_which_a_country_would_settle():
    reader = FactReader({"area": "size", "price": ["rent", {"value": 1}], "period": {"value": "month"}})
    assert (reader.named, reader.named_by_path) == (("price", "period", "area"), ("price", "area"))
    assert reader.settled_by_country(b'{"rent": "$900", "size": 70}', JSON) == {"currency", "area"}
    assert reader.settled_by_country(b'{"rent": "900 EUR"}', JSON) == set()


@pytest.mark.parametrize("connector", [None, "reso", "jsonld", "sitemap", "csv"])
@pytest.mark.parametrize("records", [80, pytest.param(400, marks=pytest.mark.integration)])
def test_no_record_makes_it_raise(connector, records):
    pick = random.Random(7)
    keys = [
        *HOME,
        *OFFER,
        "offers",
        "jsonld",
        "@graph",
        "Media",
        "Order",
        "Country",
        "value",
        "unitCode",
        "x",
    ]
    pieces = [*sorted(KNOWN)[::7], *"0123456789" * 20, *" .,-/+:(\x1f\n\xad½²٣万億€$<>&" * 10, "\ud800"]

    def text():
        return "".join(pick.choices(pieces, k=pick.randrange(30)))

    def value(depth):
        if depth and pick.random() < 0.6:
            members = {key: value(depth - 1) for key in pick.sample(keys, 4)}
            return members if pick.random() < 0.7 else list(members.values())
        return pick.choice([text(), text(), None, True, 0, 10**400, -1.5])

    table = dict.fromkeys(CONVERSIONS, "x" if connector else ["x", "."])
    reader = FactReader(table if connector in (None, "csv") else {}, connector=connector)
    for _ in range(records):
        markup = f"<a><x>{text()}</x></a>".encode("utf-8", "surrogatepass")
        for raw, kind in [
            (json.dumps(value(3)).encode(), JSON),
            (markup, HTML),
            (markup, XML),
            (markup, JSON),
        ]:
            assert isinstance(reader.read(raw, kind), Facts)


def test_the_texts_in_the_docs_are_read_as_it_says():
    section = (ROOT / "docs/facts.md").read_text().partition("## How text is read")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(.+)` \| (.+) \|$", section, re.MULTILINE)
    assert len(rows) > 5
    for text, said in rows:
        facts = known(IN_TEXT, text, "text/plain")
        assert (", ".join(f"{k} {v}" for k, v in facts.items() if k != "monthly_price") or "none") == said


def test_what_a_language_or_a_domain_implies():
    tags = ("de-CH", "sv", "pt_br", "xx")
    assert [countries_of_language(tag) for tag in tags] == [["CH"], ["SE", "AX", "FI"], ["BR"], []]
    hosts = ("a.co.uk", "a.de", "a.com", "a.io", "a.com.co", "127.0.0.1")
    assert [country_of_domain(host) for host in hosts] == ["GB", "DE", None, None, "CO", None]


@pytest.mark.parametrize("cell", ["1.1505E+03", "1,1505E+03", "1.1505e+3"])
def test_a_number_in_a_spreadsheets_scientific_format(cell):
    assert known({"price": "rent"}, {"rent": cell}, connector="csv") == {"price": 1150.5}


@pytest.mark.parametrize(
    ("written", "country", "address", "postcode", "city"),
    [
        ("Ahornweg 1, 04229 Leipzig (3 km)", "DE", "Ahornweg 1, 04229 Leipzig", "04229", "Leipzig"),
        ("3er WG | Bonn Beuel | Rheinstraße 9", "DE", "Bonn Beuel | Rheinstraße 9", None, None),
        ("Warszawa, Wola - Dzisiaj o 12:30", "PL", "Warszawa, Wola", None, None),
        ("Warszawa, Wola - 23 stycznia 2026", "PL", "Warszawa, Wola", None, None),
        ("Aktualisiert: 6 Tage, 7 Stunden", "DE", None, None, None),
        ("2 bed flat to rent in Camden, London NW1", "GB", "Camden, London NW1", "NW1", None),
        ("Flat 3, 12 Mill Road, Henley in Arden", "GB", ..., None, None),
        ("12000 Main Street, Austin, TX 78701", None, ..., "78701", "Austin"),
        ("12000 Main Street", "US", ..., None, None),
        ("12 Bd Voltaire, Reims (51100)", "FR", ..., "51100", "Reims"),
        ("1053 VM Amsterdam (Jordaan)", "NL", ..., "1053 VM", "Amsterdam"),
        ("Av. 9 de Julio 2020, Monserrat", "AR", ..., None, None),
        *((street, None, ..., None, None) for street in ("Rua 25 de Março", "12 Park View", "5 Week Street")),
        *((street, None, ..., None, None) for street in ("12 Hoy Road", "Ringweg 12/3/15", "六本木2-10-15")),
    ],
)
def test_an_address_gives_its_postcode_and_town_and_tells_no_time(written, country, address, postcode, city):
    facts = known({"address": "at"}, {"at": written}, country=country)
    expected = [written if address is ... else address, postcode, city]
    assert list(map(facts.get, ("address", "postcode", "city"))) == expected


def test_what_changes_by_itself_is_no_part_of_a_fact():
    def card(badge, age):
        markup = (
            f"<li><h2>Attic<b>{badge}</b><i>{age}</i></h2><p>Added {age} by Hart</p><time>{age}</time></li>"
        )
        return known({"title": "h2", "agent": "p", "listed_at": "time"}, markup, HTML)

    for badge, age in [
        ("Just added", "today"),
        ("1/14", "3 days ago"),
        ("NEU", "vor 2 Stunden"),
        ("", "3日前"),
    ]:
        assert card(badge, age) == {"title": "Attic", "agent": "Hart"}


@pytest.mark.parametrize(
    ("written", "country", "day"),
    [
        ("2026-01-31T23:30:00-05:00", None, "2026-01-31"),
        ("Sat, 31 Jan 2026 10:00:00 GMT", None, "2026-01-31"),
        ("Added on 02/03/2026", "GB", "2026-03-02"),
        ("02/03/2026", "US", "2026-02-03"),
        ("02/03/2026", None, None),
        ("2026/11/03", "DE", "2026-11-03"),
        ("2026.1.3", "US", "2026-01-03"),
        ("11/14/2026", "DE", "2026-11-14"),
        ("Reduced on 02/03/2026", "GB", None),
    ],
)
def test_the_day_that_it_was_listed(written, country, day):
    assert known({"listed_at": "at"}, {"at": written}, country=country).get("listed_at") == day


def test_date_order_comes_before_the_country():
    options = {"facts": {"listed_at": "at"}, "country": "DE", "date_order": "month_first"}
    reader = fact_reader_of(Source(id="acme", connector="json", options=options))
    assert reader.read(b'{"at": "11/3/2026"}', "application/json").listed_at == "2026-11-03"


@pytest.mark.parametrize("title", ["Attic flat\0\0", "\x1b[32mAttic\x1b[0m flat"])
def test_a_text_has_no_control_characters(title):
    assert known({"title": "name"}, {"name": title}) == {"title": "Attic flat"}


@pytest.mark.parametrize(
    ("table", "record", "total"),
    [
        ({"total_price": "warm"}, {"rent": 700, "warm": 900}, 900),
        ({"total_price": "rent"}, {"rent": "700 € Kaltmiete, 900 € Warmmiete"}, 900),
        ({"total_price": "rent"}, {"rent": "700 € CC"}, 700),
        ({"total_price": "rent"}, {"rent": "700 €"}, None),
        ({"charges": "extra"}, {"rent": 700, "extra": "150"}, 850),
        ({"charges": "rent"}, {"rent": "700 € + 150 € NK, Heizkosten: 50 €, Kaution: 1.400 €"}, 900),
        ({"charges": "rent"}, {"rent": "700 €"}, None),
    ],
)
def test_the_total_price_is_stated_or_is_a_sum_of_stated_parts(table, record, total):
    facts = known({"price": "rent", **table}, record, country="DE")
    assert (facts["price"], facts.get("total_price")) == (700, total)


def test_the_price_for_an_area_is_monthly_where_it_can_be():
    reader = FactReader({"price": "p", "area": "p"})
    prices = [b'{"p": "120 EUR per week, 52 qm"}', b'{"p": "104000 EUR, 52 qm"}']
    assert [reader.read(raw, JSON).price_per_area for raw in prices] == [10, 2000]
    assert "price_per_area" in reader.obtainable


@pytest.mark.parametrize("struck", ['class="x line-through"', 'style="text-decoration: line-through"'])
def test_a_price_that_is_struck_out_by_its_looks(struck):
    card = f'<p class="has-strike"><span {struck}>715 €</span> <span class="bold-price sold-price">650 €</span></p>'
    assert known({"price": "p"}, card, HTML)["price"] == 650


@pytest.mark.integration
def test_the_table_of_cldr_is_what_its_tool_writes():
    assert json.loads(cldr.TABLE.read_text("utf-8")) == cldr.table()
