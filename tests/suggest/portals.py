"""Invented result pages, each with a habit of real portals, and all showing the same twelve flats."""

import hashlib
import json
import re
from typing import NamedTuple


class Flat(NamedTuple):
    id: int
    title: str
    street: str
    price: int
    area: int
    rooms: int

    @property
    def link(self):
        return f"/flat/{self.id}"

    @property
    def euros(self):
        return f"{self.price:,} €".replace(",", ".")

    @property
    def image(self):
        return f'<img src="https://img.portal.example/{self.id}.jpg" alt="">'


def flats(start, number):
    kinds = ("Bright flat", "Quiet attic", "Garden maisonette", "Loft with a view", "Corner flat")
    streets = ("Quay", "Mill", "Orchard", "Station", "Harbour", "Chapel", "Linden")
    return [
        Flat(
            710_000 + n * 7919 % 9973,
            f"{kinds[n % 5]} by the {streets[n % 7].lower()}",
            f"{n + 3} {streets[n % 7]} Street",
            850 + n * 137 % 1500,
            38 + n * 11 % 70,
            1 + n % 4,
        )
        for n in range(start, start + number)
    ]


FLATS = flats(1, 12)
OTHERS = flats(40, 16)


def each(card, these=FLATS):
    return "".join(map(card, these))


def script(value, attributes='id="__NEXT_DATA__" type="application/json"'):
    return f"<script {attributes}>{json.dumps(value)}</script>"


MENU = each(lambda n: f'<li><a href="/rent/under-{n}00">Flats under {n}00 €</a></li>', range(4, 60))
FILTERS = each(lambda n: f'<label><input type="radio" name="max"> up to {n}00 €</label>', range(5, 30))
AVERAGES = each(
    lambda n: f'<tr><td><a href="/rents/district-{n}">District {n}</a></td><td>{900 + n * 7} €</td></tr>',
    range(100, 120),
)
FOOTER = each(lambda n: f'<li><a href="/city/{n}">Town {n}</a> <span>from {n} €</span></li>', range(400, 420))


def portal(content, head="", lang="en"):
    """The content among everything else on a portal that repeats and has prices."""
    return f"""<!doctype html><html lang="{lang}"><head><meta charset="utf-8"><title>Flats to rent</title>{head}
    <style>.card{{margin:0}}</style><script>var ads = "<div class=card>9 €</div>"; start(ads)</script></head><body>
    <header><nav><ul class="menu">{MENU}</ul></nav></header>
    <div class="page"><form class="filters">{FILTERS}<select><option>500 €</option><option>900 €</option></select></form>
    <main><h1>Flats to rent</h1>{content}</main>
    <section class="market"><h2>Rents by district</h2><table>{AVERAGES}</table></section></div>
    <footer><ul>{FOOTER}</ul></footer></body></html>"""


def plain(f, link=None, price=None, more=""):
    return f"""<article class="card" data-listing-id="{f.id}">{f.image}<h2><a href="{link or f.link}">{f.title}</a></h2>
    <address>{f.street}</address><div class="cost">{price or f'<span class="price">{f.euros}</span>'}</div>
    <ul class="features"><li>{f.rooms} rooms</li><li>{f.area} m²</li></ul>{more}</article>"""


def results(cards):
    return f'<div class="results">{cards}</div>'


def tailwind(f):
    return f"""<div class="flex flex-col rounded-lg border md:flex-row"><div class="relative w-1/3"><a href="{f.link}">{f.image}</a></div>
    <div class="flex flex-col p-4"><a class="text-lg font-bold" href="{f.link}">{f.title}</a><div class="text-sm">{f.street}</div>
    <div class="flex gap-2"><div class="flex"><svg><path d="M0 0"/></svg><span>{f.area} m²</span></div><div class="flex"><svg></svg><span>{f.rooms} rooms</span></div></div>
    <div class="mt-2 font-bold drop-shadow before:block">{f.euros}</div></div></div>"""


def modules(f):
    return f"""<li class="Tile_root__x7Kq2"><a class="Tile_link__9fA1c" href="{f.link}">{f.image}<p class="Tile_title__Zr4t0">{f.title}</p>
    <p class="Tile_price__b2B8x"><style>.css-1x9k2{{color:red;width:100px}}</style>{f.euros}</p><p class="Tile_specs__Q1w2e"><span>{f.rooms} rooms</span><span>{f.area} m²</span></p></a></li>"""


def row(f):
    return f"""<tr><td>{f.id}</td><td><a href="{f.link}">{f.street}</a></td><td>{f.rooms} rooms</td><td>{f.area} m²</td><td>{f.euros}</td><td>{f.price * 3} €</td></tr>"""


def bare_row(f):
    return f"""<tr><td><a href="{f.link}">{f.street}</a></td><td>{f.rooms}</td><td>{f.area}</td><td>{f.price * 3}</td><td>{f.price}</td></tr>"""


def clickable(f):
    return f"""<div class="offer" data-href="{f.link}">{f.image}<b>{f.title}</b><span>{f.rooms} rooms</span><span>{f.area} m²</span><em>{f.euros}</em></div>"""


def many_links(f):
    slides = each(lambda n: f'<div class="slide"><a href="{f.link}?photo={n}">{f.image}</a></div>', range(4))
    return f"""<div class="hit"><a href="/favourites/add/{f.id}">Save</a><a href="/agency/{f.id + 5}"><img src="/logo/{f.id % 3}.png" alt="logo">Homes and Co</a>
    <div class="gallery">{slides}<a class="next" href="#">›</a></div><a href="/district/{f.rooms}">District</a>
    <h3><a href="{f.link}">{f.title}</a></h3><p>{f.rooms} rooms · {f.area} m² · {f.euros}</p><a href="tel:{f.id}">Call</a></div>"""


def labelled(f):
    pairs = {
        "Kaution": f"{f.price * 3} €",
        **({"Grundstück": f"{f.area * 9} m²"} if f.rooms % 2 else {}),
        "Kaltmiete": f.euros,
        "Nebenkosten": "180 €",
        "Wohnfläche": f"{f.area} m²",
        "Zimmer": f.rooms,
    }
    data = each(lambda name: f"<dl><dt>{name}</dt><dd>{pairs[name]}</dd></dl>", pairs)
    return f'<div class="objekt">{f.image}<h3><a href="{f.link}">{f.title}</a></h3><div class="daten">{data}</div></div>'


def building(units):
    rows = each(
        lambda f: (
            f'<tr><td>{f.rooms} rooms</td><td>{f.area} m²</td><td>{f.euros}</td><td><a href="{f.link}">See</a></td></tr>'
        ),
        units,
    )
    first = units[0]
    return f"""<section class="building">{first.image}<h2><a href="/building/{first.id + 1}">{first.title}</a></h2><p>{first.street}</p>
    <p>A well kept house with a lift, a yard for bicycles and a caretaker, five minutes from the station.</p><table>{rows}</table></section>"""


def with_chips(f):
    chips = each(
        lambda n: f'<li><a href="{f.link}#type-{n}"><b>{f.price + n * 300} €</b> <i>{n} bed</i></a></li>',
        (1, 2, 3),
    )
    return plain(f, more=f'<ul class="types">{chips}</ul>')


def reduced(f):
    was = f'<span class="price-old">{f.price + 100} €</span> ' if f.rooms > 1 else ""
    return plain(
        f, price=f'{was}<span class="price-now">{f.euros}</span> <span>{f.price // f.area} €/m²</span>'
    )


def struck(f):
    was = f"<del>{f.price + 100} €</del> " if f.rooms == 2 else ""
    return plain(f, price=f"{was}<span>{f.euros}</span>")


def featured(f):
    return f"""<section class="spotlight"><a href="{f.link}">{f.image}{f.image}<strong>{f.title}</strong></a><p>{f.area} m², {f.rooms} rooms</p><p class="amount">{f.euros}</p></section>"""


def in_rows(card):
    return each(lambda at: f'<div class="row">{each(card, FLATS[at : at + 3])}</div>', range(0, 12, 3))


def record(f):
    return {
        "id": f.id,
        "title": f.title,
        "url": f.link,
        "price": {"amount": f.price, "currency": "EUR"},
        "livingArea": f.area,
        "rooms": f.rooms,
    }


def attributed(f):
    values = {"HEADING": f.title, "PRICE": f.price, "LIVING_AREA": f.area, "NUMBER_OF_ROOMS": f.rooms}
    return {
        "id": f.id,
        "attributes": [{"name": name, "values": [str(value)]} for name, value in values.items()],
    }


def covered(f):
    """The listing's link is empty, and its agent's has words and a picture."""
    return f"""<div class="tile"><a class="cover" href="{f.link}"></a>{f.image}<div>{f.title}</div><div>{f.euros}</div><div>{f.rooms} rooms · {f.area} m²</div>
    <a class="by" href="/pro/homes-and-co-{4100 + f.area % 9}"><img src="/{f.area % 9}.png">Homes and Co, since 1950</a></div>"""


def premium(f):
    return f"""<article class="top promo"><figure>{f.image}{f.image}</figure><header><a href="{f.link}"><b>{f.title}</b></a></header><strong class="top-cost">{f.euros}</strong>
    <dl><dd>{f.rooms} rooms</dd><dd>{f.area} m²</dd></dl><blockquote>{"Newly painted, and close to everything. " * 8}</blockquote></article>"""


def popup(f):
    return f"""<div class="info">{f.image}<a href="/in-town/{f.id}"><b>{f.title}</b></a><p>{f.area} m² | {f.euros}</p></div>"""


def with_icons(f):
    return f"""<div class="ad">{f.image}<a href="{f.link}">{f.title}</a><span>{f.euros}</span>
    <ul><li><svg aria-label="Bathrooms"></svg>1</li><li><svg aria-label="Rooms"></svg>{f.rooms}</li><li><i title="Area in m²"></i><span>{f.area}</span></li></ul></div>"""


ADVERT = """<article class="card card--sponsored"><img src="/bank.png"><h2><a href="https://bank.example/?c={}">A loan for your deposit</a></h2><p>From 49 € a month</p></article>"""
PINS = [
    {"id": f.id, "lat": 52.5 + f.area / 999, "lng": 13.4, "price": f.price, "url": f.link}
    for f in flats(1, 300)
]
TOPICS = [{"id": n, "label": f"Topic {n}", "url": f"/topic/{n}", "target": "_self"} for n in range(90)]
LISTED = [
    {"@type": "ListItem", "item": {"@type": "Apartment", "name": f.title, "url": f.link}} for f in FLATS
]
SIMILAR = f'<section><div><h2>Similar homes nearby</h2><a href="/more">All</a></div><div class="results">{each(plain, OTHERS)}</div></section>'

# Each lists FLATS, and nothing else that a user would want.
CARD_PAGES = {
    "plain": results(each(plain)),
    "utility classes": f'<div class="flex flex-col gap-4">{each(tailwind)}</div><div class="flex flex-col"><p>Get alerts by email</p></div>',
    "css modules": f'<ul class="List_root__Hh3k1">{each(modules)}</ul>',
    "table": f"<table><tr><th>Ref</th><th>Street</th><th>Rooms</th><th>Area</th><th>Rent</th><th>Deposit</th></tr>{each(row)}</table>",
    "units in the table's head": f"<table><tr><th>Street</th><th>Rooms</th><th>Area (m²)</th><th>Deposit (€)</th><th>Rent (€)</th></tr>{each(bare_row)}</table>",
    "data-href": results(each(clickable)),
    "many links": results(each(many_links)),
    "labelled amounts": results(each(labelled)),
    "rows of three": results(in_rows(plain)),
    "units in buildings": each(
        lambda at: building(FLATS[slice(*at)]),
        [(0, 1), (1, 3), (3, 4), (4, 5), (5, 8), (8, 9), (9, 10), (10, 12)],
    ),
    "prices by type": results(each(with_chips)),
    "split list with adverts": results(each(plain, FLATS[:5]) + ADVERT.format(1))
    + '<div class="banner">Sell with us</div>'
    + results(ADVERT.format(2) + each(plain, FLATS[5:]) + '<article class="card"></article>'),
    "similar homes below": results(each(plain)) + SIMILAR,
    "suggestions in the same list": results(
        each(plain) + '<h3 class="divider">You may also like</h3>' + each(plain, OTHERS[:6])
    ),
    "a carousel inside the list": results(
        each(plain, FLATS[:4])
        + f'<div class="strip"><h3>Recently viewed</h3>{each(plain, OTHERS[:4])}</div>'
        + each(plain, FLATS[4:])
    ),
    "featured cards with other markup": results(each(featured, FLATS[:2]) + each(plain, FLATS[2:])),
    "two tiers": results(each(premium, FLATS[:6]) + each(plain, FLATS[6:])),
    "an empty link over the card": results(each(covered)),
    "pop-ups of a map": results(each(popup) + each(plain)),
    "numbers beside icons": results(each(with_icons)),
    "a weekly rent inside the monthly": results(
        each(lambda f: plain(f, price=f"{f.euros} pcm <span>{f.price * 12 // 52} € pw</span>"))
    ),
    "price over spans": results(
        each(lambda f: plain(f, price=f"<span>€</span><span>{f.price}</span><small>/month</small>"))
    ),
    "old price first": results(each(reduced)),
    "struck price": results(each(struck)),
    "instalment first": results(each(lambda f: plain(f, price=f"<p>{f.price // 12} €</p><p>{f.euros}</p>"))),
    "money in the title": results(
        each(
            lambda f: plain(
                f._replace(title=f"{f.title}, 500 € off the first month" if f.rooms > 2 else f.title)
            )
        )
    ),
    "tracked links": results(
        each(lambda f: plain(f, link=f"{f.link}?searchId=8f3a&amp;pos={FLATS.index(f)}"))
    ),
    "copies for phones": results(each(plain))
    + f'<div class="mobile" style="display:none">{each(plain)}</div>',
    "map pins as markup": results(each(plain))
    + "<div>"
    + each(lambda f: f'<a class="bubble" href="{f.link}"><span>{f.euros}</span></a>', flats(1, 200))
    + "</div>",
    "menu and pins in json": results(each(plain))
    + script({"props": {"header": {"items": TOPICS}, "map": {"results": PINS}}}),
    "json without links": results(each(plain))
    + script({"listings": [record(f) | {"url": None} for f in FLATS]}),
    "json-ld without prices": results(each(plain))
    + script({"@type": "ItemList", "itemListElement": LISTED}, 'type="application/ld+json"'),
}

# In each, only the JSON has all of FLATS.
JSON_PAGES = {
    "next": '<div id="root"></div>'
    + script({"props": {"menu": TOPICS, "pins": PINS, "search": {"hits": list(map(record, FLATS))}}}),
    "apollo": script(
        {
            "cache": {"ROOT": {"__typename": "Query"}}
            | {f"Ad:{f.id}": {"__typename": "Ad", **record(f)} for f in FLATS}
        }
    ),
    "several scripts": script({"vendors": TOPICS}, 'id="consent" type="application/json"')
    + f"<script>window.__STATE__ = {json.dumps({'found': list(map(record, FLATS))})};</script>",
    "first cards only": results(each(plain, FLATS[:4])) + script({"listings": list(map(record, FLATS))}),
    "links only in the first cards": results(each(plain, FLATS[:4]))
    + script({"adverts": list(map(attributed, FLATS))}),
    "json-ld": script(
        [
            {
                "@type": "Apartment",
                "name": f.title,
                "url": f.link,
                "numberOfRooms": f.rooms,
                "floorSize": {"value": f.area, "unitCode": "MTK"},
                "offers": {"price": f.price, "priceCurrency": "EUR"},
            }
            for f in FLATS
        ],
        'type="application/ld+json"',
    ),
}

DESCRIPTION = (
    "<p>A bright flat on the third floor, with a new kitchen and a balcony that faces south.</p>" * 12
)
FEES = each(
    lambda name: f"<li><span>{name}</span><span>{len(name) * 90} €</span></li>",
    ("Rent", "Deposit", "Charges", "Parking space"),
)
# Each has prices in repeated blocks, and no results.
PAGES_WITHOUT_RESULTS = {
    "only furniture": "<p>Loading</p>",
    "no results": f"<p>We found no results for this search.</p>{SIMILAR}",
    "no results, and no heading over the rest": f"<h2>No results</h2>{results(each(plain, OTHERS[:6]))}",
    "one listing": f"<p>1.200 € · 3 rooms · 80 m²</p>{DESCRIPTION}<ul>{FEES}</ul><h2>More from this agency</h2>{results(each(plain, OTHERS[:4]))}",
    "menu and pins in json": script(
        {"navigation": {"items": TOPICS}, "points": [{"id": n, "lat": 1.5, "lng": 2.5} for n in range(50)]}
    ),
}


def with_hashed_classes(page):
    def hashed(match):
        names = (f"css-{hashlib.sha256(name.encode()).hexdigest()[:7]}" for name in match[1].split())
        return f'class="{" ".join(names)}"'

    return re.sub(r'class="([^"]*)"', hashed, page)


def without_names(page):
    return re.sub(r' (class|data-listing-id)="[^"]*"', "", page)
