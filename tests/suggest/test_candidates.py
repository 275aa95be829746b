"""The candidate paths of a reply and of stored records, before anything is chosen."""

import json

import pytest
from selectolax.lexbor import LexborHTMLParser

from collector.suggest.candidates import card_selectors_in, columns_in
from collector.suggest.choice import ranked
from collector.suggest.columns import Evidence
from tests.suggest import portals
from tests.suggest.portals import FLATS, each, plain, portal, results


def test_known_values_can_choose_among_a_pages_paths():
    cards = each(lambda f: plain(f, price=f'<b class="x1">{f.price + 300} €</b><b class="x2">{f.euros}</b>'))
    assert next(card_selectors_in(portal(results(cards)).encode(), "DE")) == "article.card"
    columns = columns_in([x.html.encode() for x in LexborHTMLParser(cards).css("article.card")], "text/html")
    values = {column.path: column.values for column in columns}
    assert values["@data-listing-id"] == [[str(flat.id)] for flat in FLATS]
    prices = [flat.price for flat in FLATS]
    best, *_ = ranked("price", columns, Evidence(known={"price": set(prices)}))
    assert (best.column.path, best.values) == (".x2", prices)


@pytest.mark.parametrize(
    ("media_type", "stored"),
    [
        ("text/html", plain),
        ("text/html", portals.row),
        ("text/html", lambda f: f"<p>Unit</p>\n<section><b>{f.euros}</b></section>"),
        ("application/json", lambda f: json.dumps(portals.record(f))),
        ("application/xml", lambda f: f"<ad><rent>{f.price}</rent></ad>"),
    ],
)
def test_stored_records_offer_their_values_in_order(media_type, stored):
    columns = columns_in([stored(flat).encode() for flat in FLATS], media_type)
    assert [flat.price for flat in FLATS] in [each.values for each in ranked("price", columns, Evidence())]
