"""Synthetic listings: as JSON records of 2 KB, and as result pages of 220 KB with 30 cards each."""

import json
import random
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from itertools import accumulate, product

START = datetime(2026, 1, 1, tzinfo=UTC)
CARDS = 30
# Listings repeat their details after this many, so that a million need no memory.
_DISTINCT = 997
# This many can be made before the first request, so that the server is not what is timed.
READY = 100_000
# Words are as unequally common as a language's, so that the text compresses as real prose does.
_SYLLABLES = ["".join(pair) for pair in product("bdfghklmnprstvw", ("a", "e", "i", "o", "u", "an", "er"))]
_WORDS = ["".join(random.Random(rank).choices(_SYLLABLES, k=1 + len(str(rank)) // 2)) for rank in range(9000)]
_WEIGHTS = list(accumulate(1 / (rank + 2) for rank in range(len(_WORDS))))


@lru_cache(maxsize=READY)
def listing(number: int) -> bytes:
    updated = (START + timedelta(seconds=number)).isoformat().replace("+00:00", "Z")
    return b'{"id": %d, "updated_at": "%b", %b' % (number, updated.encode(), _details(number % _DISTINCT))


def repetitive_listing(number: int) -> bytes:
    """As long as the other, but it compresses to a third."""
    record = json.loads(listing(number))
    return json.dumps(record | {"description": record["description"][:200] * 7}).encode()


@cache
def _details(number: int) -> bytes:
    dice = random.Random(number)
    details = {
        "title": prose(dice, 40),
        "price": 1000 + number,
        "currency": "EUR",
        "rooms": 1 + number % 5,
        "area_m2": 30.5 + number % 90,
        "address": {
            "city": "Testville",
            "street": f"{number} Main St",
            "lat": dice.random(),
            "lon": dice.random(),
        },
        "url": f"https://flats.invalid/{number}",
        "images": [f"{_picture(dice)}.jpg" for _ in range(5)],
        "description": prose(dice, 1400),
    }
    return json.dumps(details).encode().removeprefix(b"{")


def result_page(numbers: range) -> bytes:
    """Menus, filters and scripts make up a third of it, as they do on a portal."""
    cards = "".join(map(_card, numbers))
    return _frame().replace("{cards}", cards or '<p class="no-results">Nothing found</p>').encode()


def detail_page(number: int) -> bytes:
    text = prose(random.Random(number), 3000)
    return _frame().replace("{cards}", f'<h1>Flat {number}</h1><div class="text">{text}</div>').encode()


@lru_cache(maxsize=READY // 10)
def _card(number: int) -> str:
    dice = random.Random(number)
    slides = "".join(
        f'\n<div class="slide" style="transform: translateX({place}00%);"><picture>\n'
        f'<source srcset="{(picture := _picture(dice))}.webp" width="480" height="360" type="image/webp">\n'
        f'<img loading="lazy" src="{picture}.jpg" width="480" height="360" alt="Photo">\n</picture></div>'
        for place in range(5)
    )
    buttons = "".join(
        f'\n<div class="action action--{name}"><button class="button icon-{name}" aria-label="{name}">'
        f'<span class="label">{name.title()}</span></button></div>'
        for name in ("save", "hide", "share", "call", "write", "map", "video", "plan", "tour", "report")
    )
    return f"""
<article class="card card--with-gallery" data-id="{number}">
<div class="gallery"><div class="track" style="touch-action: pan-y; user-select: none;">{slides}</div></div>
<div class="summary">
<a class="title" href="/flats/{number}/" title="{(title := prose(dice, 60))}">{title}</a>
<div class="row"><span class="price">{900 + number % 900} €<span class="period">/month</span></span></div>
<div class="row"><span class="size">{30 + number % 90} m²</span> <span>{1 + number % 4} rooms</span></div>
<address>{number} {prose(dice, 12).title()} Street, Testville</address>
<div class="teaser"><p>{prose(dice, 900)}</p></div>
</div>
<div class="actions">{buttons}</div>
</article>"""


@cache
def _frame() -> str:
    dice = random.Random(0)
    menu = "".join(
        f'\n<li class="menu-item"><div class="choice"><a href="/places/{number}/">'
        f'<span class="name">{prose(dice, 24)}</span></a></div></li>'
        for number in range(290)
    )
    state = json.dumps([prose(dice, 90) for _ in range(100)])
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>Flats to rent</title>
<link rel="stylesheet" href="/site.css"><script src="/site.js"></script></head>
<body><nav><ul>{menu}</ul></nav><main><section>{{cards}}</section></main>
<footer><ul>{menu}</ul></footer><script>window.hints = {state}</script></body></html>
"""


def prose(dice: random.Random, characters: int) -> str:
    return " ".join(dice.choices(_WORDS, cum_weights=_WEIGHTS, k=characters // 3))[:characters].strip()


def _picture(dice: random.Random) -> str:
    return f"https://img.invalid/{dice.getrandbits(96):024x}"
