"""Whether two listings are one flat, and how many listings are sorted into flats."""

import csv
import json
import random
from itertools import combinations

import pytest

from collector.facts.addresses import address_of
from collector.facts.reader import Facts
from collector.matching.flats import flats_of
from collector.matching.pairs import Advert, Traits
from tools.support import ROOT

LABELLED = ROOT.parent / "shared/data/matching"
TEXT = "A bright two bedroom flat on the second floor of a converted mill, with a balcony over the canal and parking."
OTHER_TEXT = "Available now and newly decorated, this home is a short walk from the station and the market."
CARD = {"price": 1200, "period": "month", "monthly_price": 1200, "currency": "GBP", "bedrooms": 2}
STREET = {"address": "Mill Road, Leeds, LS1"}
NUMBER = {"address": "12 Mill Road, Leeds, LS1"}
AGENT = {"agent": "Hart & Co, Leeds"}
WORDS = {"description": TEXT}
POINT = {"latitude": 53.8, "longitude": -1.55}
FULL = NUMBER | AGENT | WORDS | POINT | {"area": 60}


def advert(source, item="1", url=None, group=None, **facts):
    return Advert(source, item, url, Facts(**CARD | facts), group)


def monthly(price):
    return {"price": price, "monthly_price": price}


def same_flat(one, other):
    ours, theirs = Traits(one), Traits(other)
    return ours.is_copy_of(theirs) or ours.likeness(theirs) > 0


def blocking_keys(advert):
    traits = Traits(advert)
    return {(advert.source_id, advert.source_item_id), *traits.copy_keys(), *traits.likeness_keys()}


def matched(one, other):
    """Each way of asking must give the same answer."""
    answer = same_flat(one, other)
    assert same_flat(other, one) == answer
    assert not answer or blocking_keys(one) & blocking_keys(other)
    assert (flats(one, other) == [[0, 1]]) == answer
    return answer


def flats(*adverts):
    return flats_of(list(map(Traits, adverts)))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (NUMBER, {"address": "12 Mill Rd., Leeds LS1 4AB"}),
        (STREET | AGENT, {"address": "Mill Rd, Holbeck LS1", "agent": "Marketed by Hart Lettings - City"}),
        (STREET | AGENT | WORDS, STREET | AGENT | {"description": OTHER_TEXT}),
        (STREET | WORDS, STREET | {"description": f"{TEXT[:50].upper()}..."}),
        (WORDS, {"description": f"Just added! {TEXT.replace('two', '2').replace('second', '2nd')}"}),
        (POINT | AGENT, AGENT | {"latitude": 53.7997, "longitude": -1.5502}),
        (FULL, FULL | {"price": 277, "period": "week", "monthly_price": 1200.33}),
        (FULL, FULL | {"period": None, "monthly_price": None, "currency": None}),
        (FULL, FULL | monthly(1215) | {"area": 60.8}),
        (STREET | {"area": 60, "title": "Sunny loft with canal views"},) * 2,
    ],
)
def test_price_size_and_one_more_sign_make_one_flat(ours, theirs):
    assert matched(advert("a", **ours), advert("b", **theirs))


@pytest.mark.parametrize(
    "both",
    [
        {"area": 60, "rooms": 3, "postcode": "LS1 4AB"},
        STREET,
        POINT,
        AGENT | {"address": "Holbeck, Leeds LS1"},
        STREET | {"agent": "Private landlord"},
        STREET | {"description": "Two bedroom flat"},
        STREET | {"area": 60, "title": "2 bedroom flat to rent in Mill Road, Leeds"},
        FULL | {"price": None, "monthly_price": None},
    ],
)
def test_what_many_flats_share_is_no_proof(both):
    assert not matched(advert("a", **both), advert("b", **both))


@pytest.mark.parametrize(
    "difference",
    [
        monthly(1250),
        monthly(1215) | {"area": None},
        {"currency": "EUR"},
        {"price": 1200, "period": "week", "monthly_price": 5200},
        {"bedrooms": 0},
        {"area": 62},
        {"address": "14 Mill Road, Leeds, LS1"},
        {"address": "12a Mill Road, Leeds, LS1"},
        {"address": "12 Mill Lane, Leeds, LS1"},
        {"address": "12 Mill Road, Leeds, LS11"},
        {"latitude": 53.9},
        {"description": TEXT.replace("second", "third")},
        {"description": f"Ground floor. {OTHER_TEXT}"},
        {"description": OTHER_TEXT, "agent": "Stone Homes"},
    ],
)
def test_one_difference_outweighs_all_that_agrees(difference):
    assert not matched(advert("a", **FULL), advert("b", **FULL | difference))


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("St. John's Rd, Bath", "Saint Johns Road, Widcombe, Bath BA2", True),
        ("The Place, 109 Station Road, London N11", "Station Road, New Southgate", False),
        ("The Place, 109 Station Road, London N11", "Station Road, New Southgate, N11", True),
        ("2 Henry Drive Mill Hill, London, NW7 1NP", "Henry Dr, London NW7", True),
        ("Wellington Court, Knightsbridge SW1X", "Wellington Ct, 116 Park Road, London, SW1X", True),
        ("Karl-Marx-Str. 5 a, 04109 Leipzig", "Karl Marx Straße 5A, Leipzig", True),
        ("17 bd de la Liberté, 35000 Rennes", "17, Boulevard Liberte, Rennes (35000)", True),
        ("12000 W 5th St, Austin, TX 78701", "12000 West 5th Street, Austin", True),
        ("Damrak 70, 1012 LG Amsterdam", "Damrak 70, 1012LG", True),
        ("High Street, Oxford", "High Street, Reading", False),
        ("Park Hill Road, Leeds", "Park Hill Lane, Leeds", False),
        ("Cromwell Road East, Leeds", "Cromwell Road West, Leeds", False),
        ("Flat 3, 12 Mill Road", "Apartment 4, 12 Mill Road", False),
        ("Oak House, Mill Road", "Elm House, Mill Road", False),
        ("Notting Hill, London W11", "Notting Hill, London W11", False),
        ("04109 Leipzig, Zentrum", "04109 Leipzig, Zentrum", False),
        ("Paris 15, Vaugirard", "Paris 15, Vaugirard", False),
        ("Dublin 4, Ballsbridge", "Dublin 4, Ballsbridge", False),
    ],
)
def test_a_street_is_known_however_it_is_written(one, other, is_same):
    assert matched(advert("a", address=one, **AGENT), advert("b", address=other, **AGENT)) == is_same


def test_one_portal_shows_a_flat_once_however_many_searches_find_it():
    link = "https://portal.example/flat/1"
    assert not matched(advert("a", "1", **FULL), advert("a", "2", **FULL))
    assert not matched(advert("a", "1", link, **FULL), advert("b", "2", f"{link}2", **FULL))
    assert not matched(advert("g.a", "1", group="g", **FULL), advert("g.b", "2", group="g", **FULL))
    assert not matched(advert("a", "1"), advert("b", "1"))
    assert matched(advert("a", "1", link), advert("b", "1", link, **monthly(900)))
    assert matched(advert("a", "1", f"{link}?search=a"), advert("b", "1", f"{link}?search=b"))
    assert matched(advert("a", "1", link), advert("b", link, link))
    assert matched(advert("g.a", "1", group="g"), advert("g.b", "1", group="g"))


def test_units_that_share_their_buildings_link_stay_apart():
    link = "https://portal.example/building"
    assert not matched(advert("a", "1", link), advert("b", "2", link, **monthly(1500)))
    units = [advert(source, unit, link) for source, unit in ("a1", "a2", "b2", "b1")]
    assert flats(*units) == [[0, 3], [1, 2]]
    assert flats(*units[:2], advert("b", "3", link)) == [[0], [1], [2]]


def test_a_relative_link_may_be_another_portals():
    assert matched(advert("a", "1", "/flat/1"), advert("b", "1", "/flat/1"))
    assert not matched(advert("a", "1", "/flat/1"), advert("b", "1", "/flat/1", **monthly(900)))


def test_a_vague_listing_joins_no_two_unlike_flats():
    twelve, fourteen = (advert(x, **AGENT, address=f"{x} Mill Road, Leeds") for x in ("12", "14"))
    assert flats(twelve, advert("vague", **STREET | AGENT), fourteen) == [[0], [1], [2]]
    chain = [advert(str(area), **FULL | {"area": area}) for area in (60, 61, 62, 63)]
    assert not any(max(flat) - min(flat) > 1 for flat in flats(*chain))


def test_of_two_alike_flats_only_a_clearly_better_one_is_matched():
    first, second = (advert("a", item, **STREET | AGENT | WORDS) for item in "12")
    third = advert("a", "3", **STREET | AGENT, description=OTHER_TEXT)
    elsewhere = advert("b", **STREET | AGENT | WORDS)
    assert flats(first, second, elsewhere) == [[0], [1], [2]]
    assert flats(third, first, elsewhere) == [[0], [1, 2]]


def test_two_texts_are_two_flats_where_an_agent_lets_several():
    upstairs = advert("a", "1", **STREET | AGENT, description=TEXT.replace("second", "third"))
    reworded = advert("a", "2", **STREET | AGENT, description=OTHER_TEXT)
    assert flats(upstairs, reworded, advert("b", **STREET | AGENT | WORDS)) == [[0], [1], [2]]


def test_a_text_that_adds_a_floor_is_another_flat_where_an_agent_lets_several():
    texts = OTHER_TEXT, f"On the first floor. {OTHER_TEXT}"
    plain, upstairs = (advert("a", text, **STREET | AGENT, description=text) for text in texts)
    assert flats(plain, upstairs, advert("b", **STREET | AGENT, description=texts[1])) == [[0], [1, 2]]


@pytest.mark.parametrize(("branch", "is_same"), [("Hackney Lettings", True), ("Croydon", False)])
def test_an_agents_branch_ties_a_district_to_its_town(branch, is_same):
    ours = advert("a", address="Mare Street, Hackney", agent="by Hart, Hackney")
    theirs = advert("b", address="Mare Street, London E8", agent=f"Marketed by Hart - {branch}")
    assert matched(ours, theirs) == is_same


@pytest.mark.parametrize(("bedrooms", "is_same"), [(0, True), (1, False)])
def test_a_studio_has_no_bedroom_though_only_its_title_says_so(bedrooms, is_same):
    studio = advert("a", **STREET | AGENT, title="Studio to rent", bedrooms=None)
    assert matched(studio, advert("b", **STREET | AGENT, bedrooms=bedrooms)) == is_same


def test_a_crowd_of_equal_listings_is_not_compared_pair_by_pair(monkeypatch):
    monkeypatch.setattr(Traits, "likeness", lambda *_: pytest.fail("compared"))
    assert len(flats(*(advert("ab"[n % 2], str(n), **FULL) for n in range(500)))) == 500


def test_every_two_listings_of_a_flat_match_and_share_a_key():
    dice = random.Random(1)
    choices = {
        "address": [
            None,
            "",
            "12",
            "\ud800, ,",
            "Mill Road",
            "12 Mill Rd, LS1",
            "14 Mill Road",
            "東京都港区1-2",
        ],
        "agent": [None, "Hart", "by Hart Lettings", "H", "&"],
        "description": [None, TEXT, TEXT[:60], TEXT[30:], OTHER_TEXT, "\ud800 1 ² ½ " * 9],
        "area": [None, 60, 61],
        "latitude": [None, 53.7999, 53.8001],
    }
    adverts = [
        advert(
            dice.choice("abcd"),
            str(number),
            longitude=0.1,
            **monthly(dice.randrange(1200, 1500, 20)) | {name: dice.choice(x) for name, x in choices.items()},
        )
        for number in range(50)
    ]
    pairs = {pair for pair in combinations(range(50), 2) if matched(*(adverts[at] for at in pair))}
    found = flats(*adverts)
    assert sorted(at for flat in found for at in flat) == list(range(50))
    assert set() < {pair for flat in found for pair in combinations(flat, 2)} <= pairs


def test_a_postcode_is_found_in_the_address_or_given():
    assert address_of("Trinity Way, London W37Fu W3", None, None).postcode == ("w3", "7fu")
    assert address_of("Mill Road", "ls1 4ab", None).postcode == ("ls1", "4ab")


@pytest.mark.skipif(not LABELLED.exists(), reason="the labelled pairs are not here")
def test_recall_on_real_adverts():
    with (LABELLED / "levallois_rentals.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    texts = {"description": "DESCRIPTION", "postcode": "ZIP_CODE", "city": "CITY", "agent": "DEALER_NAME"}
    numbers = {"price": "PRICE", "area": "SURFACE", "rooms": "ROOM_COUNT", "bedrooms": "BEDROOM_COUNT"}
    adverts = [
        Advert(
            row["CRAWL_SOURCE"],
            row["ID"],
            None,
            Facts(
                **{fact: row[column] for fact, column in texts.items()},
                **{fact: float(row[column] or 0) or None for fact, column in numbers.items()},
            ),
        )
        for row in rows
    ]
    places = {row["ID"]: at for at, row in enumerate(rows)}
    with (LABELLED / "levallois_pairs.tsv").open() as file:
        pairs = [(places[x["id_a"]], places[x["id_b"]]) for x in csv.DictReader(file, delimiter="\t")]
    flat_of = {at: flat for flat in flats(*adverts) for at in flat}
    paired = sum(same_flat(adverts[one], adverts[other]) for one, other in pairs)
    joined = sum(other in flat_of[one] for one, other in pairs)
    print(f"Of {len(pairs)} pairs, {paired} match and {joined} end in one flat.")
    assert paired > 0.9 * len(pairs)
    assert joined > 0.7 * len(pairs)


@pytest.mark.skipif(not LABELLED.exists(), reason="the labelled pairs are not here")
def test_real_adverts_of_two_portals_match_and_two_flats_do_not():
    names = {"cost": "price", "location": "address", "text": "description"}
    for pair in json.loads((LABELLED / "rennes_pairs.json").read_text("utf-8")):
        one, other = (
            Advert(
                *reversed(each["id"].split("@")),
                None,
                Facts(**{names.get(key, key): each[key] for key in (*names, "title", "area", "rooms")}),
            )
            for each in pair["adverts"]
        )
        assert matched(one, other) == (pair["same_flat"] and one.source_id != other.source_id)
