"""Filters and reasons, which are pure."""

from types import SimpleNamespace

import pytest

from collector.alerts.rule import Rule
from collector.facts.reader import Facts
from collector.reading.history import Happening

NEAR = {"near": {"latitude": 52.52, "longitude": 13.40, "km": 3}}


def rule(**keys):
    return Rule.model_validate({"to": [{"kind": "webhook", "url": "env:URL"}], **keys})


@pytest.mark.parametrize(
    ("keys", "facts", "passes"),
    [
        ({"price": {"max": 1200}}, {"price": 1200}, True),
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
    assert rule(**keys).passes(Facts(**facts)) is passes


def priced(price, period="month", currency="EUR"):
    monthly = price and {"month": price, "week": round(price * 52 / 12, 2)}.get(period)
    return Facts(price=price, period=period, currency=currency, monthly_price=monthly)


@pytest.mark.parametrize(
    ("on", "kind", "before", "after", "reason"),
    [
        (["price_cut", "changed"], "changed", priced(1000), priced(999), "price_cut"),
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
    assert reason_for(rule(on=on), Happening(SimpleNamespace(type=kind), after, before)) == reason
