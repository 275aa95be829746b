"""Pages of flats, one flat, the map and the market."""

from datetime import date, timedelta

import pytest

from collector.alerts.rule import Rule
from collector.app import flats
from collector.app.flats import filter_choices, find_flats, flat_in_full, flat_map
from collector.app.index import filters
from collector.app.index.filters import Filter, Range
from collector.app.market import markets
from tests.facts.test_positions import GERMANY
from tests.support.versions import minute

TO = {"kind": "webhook", "url": "https://hook.example/"}


def test_a_flat_is_shown_once_with_all_its_portals_and_passes_by_any_of_them(town):
    town.put(1, at=minute(1))
    town.put(1, "rival", at=minute(3), image="https://rival.example/1.jpg", district="Mitte")
    town.put(2, at=minute(2))
    newer, flat = town.page().flats
    assert (newer.source_item_id, flat.source_id, flat.first_seen_at) == ("2", "acme", minute(1))
    assert ([x.source_id for x in flat.links], flat.image) == (
        ["acme", "rival"],
        "https://rival.example/1.jpg",
    )
    assert town.ids(sources=("rival",)) == town.ids(districts=("mitte",)) == {1}
    assert (town.ids(new_since=minute(1)), town.ids(sources=())) == ({2}, set())
    town.put(1, version={"type": "removed"})
    assert [(x.source_id, x.is_let) for x in town.page(sources=None).flats if len(x.links) > 1] == [
        ("rival", False)
    ]


def test_ranges_go_by_the_month_and_leave_out_the_unknown(town):
    town.put(1, price=800, total_price="950 €", area=40), town.put(2, price="300 € pro Woche", rooms=3)
    town.put(3, price=None), town.put(4, price=1)
    assert town.ids(price=Range(max=1000)) == town.ids(total_price=Range(900, 950)) == {1}
    assert (
        town.ids(price=Range(min=1000))
        == town.ids(rooms=Range(3))
        == town.ids(price_per_area=Range(21))
        == {2}
    )
    assert town.ids(area=Range(max=40), city="berlin") == {1}
    assert town.ids(rule=Rule(price={"max": 1000}, to=TO)) == {1, 3, 4}
    assert [x.source_item_id for x in town.page(sort="price", reverse=True).flats[:2]] == ["2", "1"]


@pytest.mark.parametrize("most_proposed", [0, 99])
@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("balkon", {1, 3}),
        ("Koeln BALKON", {1}),
        ("koln", {1}),
        ('"am Park"', {3}),
        ("東京", {4}),
        ('") OR * \x00 \ud800 %', set()),
        ('""', {1, 2, 3, 4}),
    ],
)
def test_a_search_means_what_an_alerts_require_does(town, monkeypatch, most_proposed, search, found):
    monkeypatch.setattr(filters, "_MOST_PROPOSED", most_proposed)
    for number, text in enumerate(
        ["Südbalkon in Köln", "Kein Balkon. Park am See", "Balkon am Park", "東京の\ud800"]
    ):
        town.put(number + 1, description=text)
    assert (
        town.ids(search=search) == town.ids(rule=Rule(**Filter(search=search).alert_keys(), to=TO)) == found
    )


def test_a_filter_becomes_an_alerts_keys():
    wanted = Filter(
        price=Range(max=900), districts=("Mitte",), city="Berlin", search="lift", sources=("acme",)
    )
    assert wanted.alert_keys() == {
        "sources": ["acme"],
        "price": {"max": 900},
        "include": ["Mitte"],
        "require": ["lift", "Berlin"],
    }


@pytest.mark.parametrize("sort", [None, "price", "title"])
def test_pages_follow_each_other_and_a_long_count_stops(town, monkeypatch, sort):
    for number in range(7):
        town.put(number, at=minute(number // 3), price=(900, 800, None)[number % 3])
    everything, wanted = town.page(sort=sort).flats, Filter(area=Range(1))
    monkeypatch.setattr(flats, "MOST_COUNTED", 4)
    pages = [find_flats(town.index, wanted, sort=sort, offset=at, limit=3) for at in (0, 3, 6, 10**30)]
    assert [flat for page in pages for flat in page.flats] == everything
    assert [page[1:] for page in pages] == [(4, False, True)] * 2 + [(4, False, False)] * 2
    assert find_flats(town.index)[1:3] == find_flats(town.index, wanted, count_all=True)[1:3] == (7, True)
    monkeypatch.setattr(flats, "MOST_COUNTED", 6)
    assert find_flats(town.index)[1:3] == (7, True)


def test_a_districts_median_follows_its_flats_and_needs_a_few(town):
    for number, price in enumerate([500, 600, 700, 800, 2000]):
        town.put(number, district="Mitte", price=price)
    town.put(0, "rival", district="Mitte", price=500), town.put(8, district="Mitte", price="£9,000 pcm")
    town.put(9, district="Pankow")
    assert {x.source_item_id: x.district_median for x in town.page().flats} == {
        **dict.fromkeys("01234", 14),
        **dict.fromkeys("89"),
    }
    assert filter_choices(town.index)[:2] == ({"Mitte": 6, "Pankow": 1}, {"Berlin": 7})
    town.put(9, district="Mitte", price=900)
    assert town.page(price=Range(max=500)).flats[0].district_median == 15
    assert filter_choices(town.index).districts == {"Mitte": 7}


def test_one_flat_in_full(town):
    for at, price in enumerate(["200 € pro Woche", 1000, 1000, 900]):
        town.put(1, at=minute(at), price=price, description="<p>Bright <b>loft</b></p>")
    town.put(1, "rival", at=minute(9), price=900, latitude=52.5, longitude=13.4), town.page()
    full = flat_in_full(town.index, "acme", "1")
    assert (full.description, full.prices) == (["Bright loft"], [(minute(1), 1000), (minute(3), 900)])
    assert [x.version.type for x in full.events] == ["new", "changed", "changed", "changed", "new"]
    assert full.position == (52.5, 13.4, 0)
    assert flat_in_full(town.index, "acme", "2") is flat_in_full(town.index, "\ud800", "\x00") is None


def test_the_map_alone_fetches_postcodes_and_counts_flats_with_no_position(town, site, monkeypatch):
    monkeypatch.setenv("COLLECTOR_POSTCODES", site.serve("/DE.zip", GERMANY.encode()).removesuffix("/DE.zip"))
    town.put(1, at=minute(1), latitude=52.5, longitude=13.4), town.put(2, at=minute(2), postcode="06108")
    town.put(3, at=minute(3)), town.page()
    assert not site.requests
    points, unplaced, is_truncated = flat_map(town.index)
    assert ([x.position for x in points], unplaced, is_truncated) == (
        [(51.48, 11.97, 2), (52.5, 13.4, 0)],
        1,
        False,
    )
    monkeypatch.setattr(flats, "MOST_POINTS", 2)
    assert ([x.flat.facts.title for x in flat_map(town.index).points], flat_map(town.index).is_truncated) == (
        ["Flat 2"],
        True,
    )


def test_the_market_counts_each_flat_once_and_mixes_no_currencies_or_periods(town):
    monday = minute(24 * 60)
    town.put(1, at=monday, district="Mitte", price=800), town.put(1, "rival", at=monday, price=800)
    town.put(2, at=monday + timedelta(days=7), district="Mitte", price=1300, rooms=3)
    town.put(2, district="Mitte", price=1200, rooms=3)
    for number, is_backfill in ((3, False), (4, True)):
        town.put(number, at=monday, district="Pankow", version={"backfill": is_backfill})
        town.put(number, at=monday + timedelta(days=10), district="Pankow", version={"type": "removed"})
    town.put(5, price="£700 pcm"), town.put(6, price="250.000 €"), town.put(7, price=None), town.page()
    euros, *others = markets(town.index)
    assert {(x.currency, x.is_monthly, x.rent) for x in others} == {
        ("GBP", True, (700, 1)),
        ("EUR", False, (250_000, 1)),
    }
    assert (euros.flats, euros.rent_by_district) == (4, {"Mitte": (1000, 2)})
    assert euros.rent_by_rooms == {2: (800, 1), 3: (1200, 1)}
    assert euros.rent_over_time == {date(2026, 3, 2): (1000, 3), date(2026, 3, 9): (1300, 1)}
    assert (euros.days_on_market, euros.days_by_district) == ((10, 1), {"Pankow": (10, 1)})
