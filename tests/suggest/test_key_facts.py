"""The facts that are proposed for JSON, CSV and XML, checked by what a run then reads."""

import json

import pytest

from tests.suggest.support import collected, suggested
from tests.support.packed import book_of, saved


def listed(**record):
    return json.dumps([{"id": n, **record} for n in range(1, 7)])


def table(head, row):
    return "\n".join([head, *(f"{n}{row}" for n in range(1, 7))])


SAMPLES = {
    "english": (
        listed(
            title="Loft",
            monthlyRent=900,
            deposit=2700,
            pricePerSqft=2,
            squareFeet=725,
            beds=2,
            baths=1,
            country="US",
        ),
        {
            "title": "Loft",
            "price": 900,
            "period": "month",
            "currency": "USD",
            "area": 67.4,
            "bedrooms": 2,
            "rooms": None,
        },
    ),
    "branch": (listed(price="£900 pcm", branch={"id": 3, "name": "Hart - Leeds"}), {"agent": "Hart - Leeds"}),
    "nested": (
        listed(
            agent={"name": "Homes", "address": "1 Office Way"},
            price={"old": 990, "amount": 900, "currency": "EUR", "frequency": "weekly"},
            size={"value": 700, "unit": "sqft"},
            location={"street": "2 Quay St", "city": {"name": "Cork"}, "lat": 51.9, "lng": -8.5},
            photos=[{"url": "https://img.example/1.jpg"}],
        ),
        {
            "price": 900,
            "currency": "EUR",
            "period": "week",
            "area": 65,
            "address": "2 Quay St",
            "city": "Cork",
            "agent": "Homes",
            "title": None,
            "latitude": 51.9,
            "image": "https://img.example/1.jpg",
        },
    ),
    "a range": (listed(rent={"max": 1500, "min": 1200}), {"price": 1200}),
    "attributes": (
        listed(params=[{"key": "price", "value": "2 600 zł"}, {"key": "pokoje", "value": "3"}]),
        {"price": 2600, "currency": "PLN", "rooms": 3},
    ),
    "only in text": (listed(text="3 Zi. · 75 m² · 950 € kalt"), {"price": 950, "area": 75, "rooms": 3}),
    "german": (
        table(
            "ID;Titel;Nebenkosten;Kaltmiete (€);Grundstücksfläche;Wohnfläche (m²);Zimmer;PLZ;Ort",
            ";Altbau;180;1.250,50;400;75,5;2,5;04109;Leipzig",
        ),
        {
            "title": "Altbau",
            "price": 1250.5,
            "currency": "EUR",
            "period": "month",
            "area": 75.5,
            "rooms": 2.5,
            "postcode": "04109",
            "city": "Leipzig",
        },
    ),
    "french": (
        table("id,loyer,charges,surface,pièces,chambres,ville,pays", ",800,60,45,2,1,Lyon,FR"),
        {"price": 800, "currency": "EUR", "area": 45, "rooms": 2, "bedrooms": 1, "city": "Lyon"},
    ),
    "japanese": (
        table("id,物件名,賃料,管理費,専有面積", ",さくら荘,8.5万円,3000円,25.5m²"),
        {"title": "さくら荘", "price": 85000, "currency": "JPY", "area": 25.5},
    ),
    "xml": (
        "<ads>"
        + "".join(
            f'<ad><id>{n}</id><precio currency="EUR">700</precio><datos><superficie>60 m2</superficie><dormitorios>2</dormitorios></datos></ad>'
            for n in range(6)
        )
        + "</ads>",
        {"price": 700, "currency": "EUR", "area": 60, "bedrooms": 2},
    ),
    "feed": (
        "<rss><channel>"
        + "".join(f"<item><guid>{n}</guid><title>2 bed flat, £1,200 pcm</title></item>" for n in range(6))
        + "</channel></rss>",
        {"price": 1200, "period": "month", "bedrooms": 2},
    ),
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_facts_are_read(shell, sample):
    content, expected = SAMPLES[sample]
    _, lines = collected(shell, content, "flats.txt")
    assert {fact: lines[0]["facts"][fact] for fact in expected} == expected


def test_data_that_is_not_of_homes_gets_no_facts(shell):
    assert "facts" not in suggested(shell, listed(name="Bridge", count=120), "bikes.json")[0]


def test_a_second_price_is_a_doubt_and_an_areas_size_tells_its_unit(shell):
    _, text = suggested(shell, listed(Miete=900, Preis=1100, Flaeche=60), "flats.json")
    assert "there are also amounts at: Preis" in text
    assert 'facts.area = { path = "Flaeche", unit = "sqm" }' in text


def test_listings_beat_a_longer_menu(shell):
    menu = [{"id": n, "label": f"Topic {n}", "url": f"/{n}"} for n in range(77)]
    reply = {"items": menu, "estates": json.loads(listed(title="Loft", price=900))}
    assert suggested(shell, json.dumps(reply), "reply.json")[0]["records"] == "estates"


@pytest.mark.parametrize(
    ("column", "is_the_link"), [("URL (SEE https://homes.example/help FOR MORE)", True), ("reportUrl", False)]
)
def test_only_the_listings_own_link_is_taken(shell, column, is_the_link):
    rows = "".join(f"{n},https://homes.example/{n}\n" for n in range(6))
    assert suggested(shell, f"id,{column}\n{rows}", "flats.csv")[0].get("link") == (
        column if is_the_link else None
    )


def test_a_second_kind_of_record_is_named(shell):
    def ads(tag, number):
        return "".join(f"<{tag}><id>{tag}{n}</id><price>{n}00</price></{tag}>" for n in range(number))

    _, text = suggested(
        shell, f"<ads><sales>{ads('sale', 9)}</sales><rentals>{ads('let', 2)}</rentals></ads>", "ads.xml"
    )
    assert "left out, are: /ads/rentals/let" in text


def test_a_price_that_cannot_be_read_is_a_doubt(shell):
    _, text = suggested(shell, listed(price="band C", rooms=2), "flats.json")
    assert "price has values that do not read as prices, such as band C" in text


@pytest.mark.parametrize(
    ("head", "row", "id_path"),
    [
        ("No,Address,Link", "{n},{street} Road,https://x.example/{street}", "Link"),
        ("#,Address", "{n}.,{street} Road", "Address"),
        ("Lfd. Nr,Address", "{n},{street} Road", "Address"),
        ("id,Address", "{n},{street} Road", "id"),
        ("id,Link", "{n},https://x.example/{street}", "Link"),
        ("id,ref", "{n},R-{street}", "ref"),
        ("id,Link", "{n},https://x.example/{street}-{n}", "id"),
        ("Nr,Address", "{n}7,{street} Road", "Nr"),
    ],
)
def test_a_row_number_is_not_the_id(shell, head, row, id_path):
    rows = [row.format(n=n, street=f"Elm{letter}") for n, letter in enumerate("abcdef", 1)]
    assert suggested(shell, "\n".join([head, *rows]), "flats.csv")[0]["id"] == id_path


def test_a_feed_has_its_price_in_either_text(shell):
    items = [("Loft, 950 €", "Bright"), ("Attic", "&lt;p&gt;Miete: 700 €, 48 m²&lt;/p&gt;"), ("Barn", "Ask")]
    feed = "".join(f"<item><title>{a}</title><description>{b}</description></item>" for a, b in items)
    _, lines = collected(shell, f"<rss><channel>{feed}</channel></rss>", "flats.rss")
    assert {x["facts"]["title"]: (x["facts"]["price"], x["facts"]["area"]) for x in lines} == {
        "Loft, 950 €": (950, None),
        "Attic": (700, 48),
        "Barn": (None, None),
    }


def test_a_feed_gets_no_fact_that_none_of_its_items_states(shell):
    feed = "".join(f"<item><title>Flat to rent, 2 rooms - {900 + n} EUR</title></item>" for n in range(8))
    options, _ = suggested(shell, f"<rss><channel>{feed}</channel></rss>", "flats.rss")
    assert set(options["facts"]) == {"title", "price", "period", "rooms"}


@pytest.mark.parametrize(
    ("content", "fact", "values"),
    [
        ('id,rent\n11,"1,250.50"\n25,790\n37,"2,100"', "price", [1250.5, 790, 2100]),
        ("id;Miete\n11;1.250\n25;790\n37;2.100", "price", [1250, 790, 2100]),
        ("id,rent,size\n11,£850,32\n25,£1200,68\n37,£1500,91", "area", [32, 68, 91]),
        ("id,rent,size\n11,£850,500\n25,£1200,700\n37,£1500,900", "area", [46.5, 65, 83.6]),
        ("id,rent,state,zip\n11,850,MA,2134\n25,1200,MA,2135\n37,1500,NY,11225", "postcode", ["02134", "02135", "11225"]),
        ("id,Kaltmiete,Nebenkosten\n11,850,100\n25,1200,150\n37,1500,", "total_price", [950, 1350, None]),
        ("id,Kaltmiete,Nebenkosten,Heizkosten\n11,850,100,70\n25,1200,150,80", "total_price", [None, None]),
    ],
)  # fmt: skip
def test_a_column_settles_how_it_is_read(shell, content, fact, values):
    assert [line["facts"][fact] for line in collected(shell, content + "\n", "flats.csv")[1]] == values


def test_a_number_format_gives_the_currency_and_the_unit(shell):
    book = book_of(A=[["id", "Rent", "Size"], [11, 900, 400], [25, 950, 420]])
    for _, rent, size in book["A"].iter_rows(min_row=2):
        rent.number_format, size.number_format = "#,##0\\ [$zł-415];[Red]-0", '0 "sq ft"'
    facts = collected(shell, saved(book), "flats.xlsx")[1][0]["facts"]
    assert (facts["currency"], facts["monthly_price"], facts["area"]) == ("PLN", 900, 37.2)


def test_figures_in_a_list_are_read_by_their_units(shell):
    _, lines = collected(
        shell, listed(tags=[{"text": x} for x in ("2,5 Zi.", "51 m²", "700 €")]), "flats.json"
    )
    assert [lines[0]["facts"][fact] for fact in ("price", "area", "rooms")] == [700, 51, 2.5]
