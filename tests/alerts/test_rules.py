"""Filters and reasons, which are pure."""

from types import SimpleNamespace

import pytest

from collector.alerts.judging import _reason
from collector.alerts.phrases import Text
from collector.alerts.prices import cut_from
from collector.alerts.rule import Rule, Subject
from collector.facts.positions import Postcodes
from collector.facts.reader import Facts
from collector.reading.text import listing_text
from collector.stores.scratch import ScratchArchive

NEAR = {"near": {"latitude": 52.52, "longitude": 13.40, "km": 3}}


def rule(**keys):
    return Rule.model_validate({"to": [{"kind": "webhook", "url": "env:URL"}], **keys})


@pytest.mark.parametrize(
    ("keys", "facts", "passes"),
    [
        ({"price": {"max": 1200}}, {"price": 1200}, True),
        ({"total_price": {"max": 1200}}, {"price": 1000, "total_price": 1250}, False),
        ({"total_price": {"max": 1200}}, {"price": 1250}, False),
        ({"total_price": {"max": 1200}}, {"price": 1150}, True),
        ({"total_price": {"max": 1200}}, {"price": 250, "monthly_price": 1083, "total_price": 290}, False),
        ({"price_per_area": {"max": 12}}, {"price": 700, "price_per_area": 14}, False),
        ({"price_per_area": {"min": 5}}, {"price": 1, "price_per_area": 0.02}, True),
        ({"price": {"max": 1200}}, {"price": 1200.01}, False),
        ({"price": {"max": 1200}}, {"price": 300, "monthly_price": 1300}, False),
        ({"area": {"min": 50, "max": 60}}, {"area": 50}, True),
        ({"bedrooms": {"min": 1}}, {"bedrooms": 0}, False),
        ({"bedrooms": {"max": 0}}, {"bedrooms": 1}, False),
        ({"rooms": {"min": 2}}, {}, True),
        ({"rooms": {"min": 2}, "unknown": "skip"}, {}, False),
        ({"rooms": {"min": 2}, "price": {"max": 5}}, {"price": 6}, False),
        (NEAR, {"latitude": 52.52, "longitude": 13.444}, True),
        (NEAR, {"latitude": 52.52, "longitude": 13.445}, False),
        (NEAR | {"unknown": "skip"}, {"latitude": 52.52}, False),
        (
            {"near": {"latitude": -17, "longitude": 179.99, "km": 5}},
            {"latitude": -17, "longitude": -179.99},
            True,
        ),
        ({"exclude": ["tausch", "x1"]}, {"description": "WohnungsTAUSCH"}, False),
        ({"exclude": "Müller"}, {"agent": "MULLER Immobilien"}, False),
        ({"include": ["lodz", "strasse"]}, {"city": "Łódź"}, True),
        ({"include": ["hauptstrasse 5"]}, {"address": "Hauptstraße\N{NO-BREAK SPACE} 5"}, True),
        ({"include": ["50 m2"]}, {"title": "Schöne 50 m²"}, True),
        ({"include": ["balkon"]}, {"title": "Loft", "image": "https://a.example/balkon.jpg"}, False),
        ({"include": ["balkon"]}, {"price": 1}, True),
        ({"exclude": [" wg "]}, {"title": "Bewg"}, True),
        ({"exclude": [" wg "]}, {"title": "WG in Mitte"}, False),
    ],
)
def test_filters(keys, facts, passes):
    text = Text(
        [facts[name] for name in ("title", "description", "address", "city", "agent") if name in facts]
    )
    assert (
        rule(**keys).passes(Subject(Facts(**facts), lambda: text, Postcodes(ScratchArchive(), pytest.fail)))
        is passes
    )


@pytest.mark.parametrize(
    ("phrase", "text", "is_found"),
    [
        ("tausch", "Wohnungstausch", True),
        ("tausch", "Tauschwohnung", True),
        ("tausch", "Fenster ausgetauscht", False),
        ("2 zimmer", "12 Zimmer", False),
        ("Neukölln", "Berlin-Neukoelln", True),
        ("neukoelln", "Neukölln", True),
        ("neukolln", "Neuko\u0308lln", True),
        ("ペット", "駅近ペット相談", True),
        ("ペット", "ペット不可", False),
        ("阳台", "带阳台的公寓", True),
        ("阳台", "没有阳台", False),
        ("wbs", "Kein WBS nötig", False),
        ("wbs", "WBS: nicht erforderlich", False),
        ("wbs", "Ein WBS ist nicht notwendig", False),
        ("wbs", "WBS|nein", False),
        ("wbs", "Kein Aufzug. WBS nötig", True),
        ("kein wbs", "Kein WBS nötig", True),
        ("balkon", "Ohne eigenen Balkon", False),
        ("balkon", "Kein Südbalkon", False),
        ("balkon", "Kein Aufzug, aber Balkon", True),
        ("balkon", "Ohne Aufzug mit Balkon", True),
        ("balkon", "Balkon ohne Aussicht", True),
        ("balkon", "Balkon, keine Haustiere", True),
        ("balkon", "Nicht nur Balkon, auch Garten", True),
        ("balkon", "Ohne Balkon|Balkon im Haus nebenan", True),
        ("provision", "provisionsfrei", False),
        ("garden", "Sorry, no garden", False),
        ("garden", "No pets or garden", False),
        ("garden", "No fees. Garden flat", True),
        ("garden", "Not far from the garden", True),
        ("garden", "Garden No. 5", True),
        ("pets", "Pets are not allowed", False),
        ("furnished", "Unfurnished", False),
        ("unfurnished", "Unfurnished", True),
        ("smoking", "Non-smoking", False),
        ("ascenseur", "Pas d’ascenseur", False),
        ("ascensor", "Sin ascensor", False),
        ("balkon", "Mieszkanie bez balkonu", False),
        ("wbs", "WBS nicht nötig", False),
        ("wbs", "WBS erforderlich: nein", False),
        ("wbs", "Kein Wohnberechtigungsschein (WBS) nötig", False),
        ("balkon", "Ohne Aufzug und Balkon", False),
        ("balkon", "Ohne Makler und mit Balkon", True),
        ("balkon", "Balkon: Nein Aufzug: Ja", False),
        ("balkon", "Einen Balkon gibt es nicht", False),
        ("garden", "It doesn't have a garden", False),
        ("garden", "No fees and garden views", True),
        ("pets", "We do not accept pets", False),
        ("pets", "Pets will not be considered", False),
        ("pets", "Pets are no problem", True),
        ("animaux", "Animaux interdits", False),
        ("école", "À deux pas d'une école", True),
        ("ascensor", "No dispone de ascensor", False),
        ("c++", "c++ room", True),
    ],
)
def test_phrases(phrase, text, is_found):
    assert Text(text.split("|")).has(phrase) is is_found


def test_a_feature_whose_value_is_false_is_not_read():
    raw = b'{"amenityFeature": [{"name": "Balcony", "value": false}, {"name": "Lift", "value": true}]}'
    assert listing_text(SimpleNamespace(raw=raw, media_type="application/json", fields=None)) == ["Lift"]


def test_no_is_no_denial_in_portuguese():
    assert [Text(["Apartamento no centro"], country).has("centro") for country in ("PT", "GB")] == [
        True,
        False,
    ]


def priced(price, period="month", currency="EUR"):
    monthly = price and {"month": price, "week": round(price * 52 / 12, 2)}.get(period)
    return Facts(price=price, period=period, currency=currency, monthly_price=monthly)


@pytest.mark.parametrize(
    ("on", "kind", "before", "after", "reason"),
    [
        (["price_cut", "changed"], "changed", priced(1000), priced(990), "price_cut"),
        (["price_cut", "changed"], "changed", priced(1000), priced(991), "changed"),
        (["price_cut"], "changed", priced(1000), priced(1), None),
        (["price_cut"], "changed", priced(99999), priced(900), None),
        (["changed"], "changed", priced(1000), priced(900), "changed"),
        (["price_cut"], "changed", priced(1000), priced(1100), None),
        (["price_cut"], "changed", priced(None), priced(900), None),
        (["price_cut"], "changed", priced(1000), priced(0), None),
        (["price_cut"], "changed", priced(1000), priced(900, currency="GBP"), None),
        (["price_cut"], "changed", priced(1202), priced(277, "week"), None),
        (["price_cut"], "changed", priced(1200), priced(277, None), None),
        (["price_cut"], "changed", priced(300, "week"), priced(1200), "price_cut"),
        (["price_cut"], "relisted", priced(1000), priced(900), "price_cut"),
        (["price_cut", "relisted"], "relisted", priced(1000), priced(900), "relisted"),
        (["new"], "removed", None, priced(900), None),
    ],
)
def test_reasons(on, kind, before, after, reason):
    assert _reason(rule(on=on), SimpleNamespace(type=kind), lambda: cut_from([(before, after)])) == reason
