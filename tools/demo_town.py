"""The demo's invented town: its districts, and the flats that are on offer there on each day."""

import itertools
import random
from functools import cache
from typing import NamedTuple

CITY = "Musterstadt"
# The days that have passed when the demo begins.
HISTORY_DAYS = 56

_FIRST_STOCK = 70
_KINDS = (
    *("Altbau mit Balkon", "Helles Dachgeschoss", "Erstbezug nach Sanierung", "Gartenwohnung"),
    *("Maisonette mit Terrasse", "Loft in alter Spinnerei", "Ruhige Lage am Park", "Neubau mit Aufzug"),
    *("Stuck und Dielen", "Sonnige Eckwohnung", "Wohnen am Wasser", "Mit großer Wohnküche"),
)
_STREETS = ("Kastanien", "Mühlen", "Ufer", "Birken", "Speicher", "Brunnen", "Weber", "Garten")
_FEATURES = (
    "Die Einbauküche ist neu, und ein Keller gehört dazu.",
    "Das Schlafzimmer liegt ruhig zum begrünten Hof.",
    "Die Dielen sind frisch abgeschliffen.",
    "Das Bad hat ein Fenster und eine Wanne.",
    "Am Nachmittag scheint die Sonne ins Wohnzimmer.",
    "Zur Straßenbahn sind es drei Minuten.",
    "Haustiere sind willkommen.",
    "Im Hof ist Platz für Fahrräder.",
)
# Where the flats are advertised, in turn.
_ADVERTISERS = (
    *(("portal",), ("harbour",), ("portal", "old-town"), ("city",), ("portal",), ("harbour",), ("portal",)),
    *(("campus",), ("portal", "old-town"), ("harbour",), ("portal",), ("old-town",), ("portal",)),
)


class District(NamedTuple):
    name: str
    postcode: str
    latitude: float
    longitude: float
    rent_per_area: float


DISTRICTS = (
    District("Altstadt", "12341", 51.3405, 12.3760, 15.0),
    District("Hafenviertel", "12343", 51.3290, 12.3330, 13.0),
    District("Nordpark", "12345", 51.3630, 12.3680, 12.0),
    District("Südhang", "12347", 51.3160, 12.3790, 13.5),
    District("Ostend", "12349", 51.3400, 12.4130, 10.0),
)


class Flat(NamedTuple):
    number: int
    advertisers: tuple[str, ...]
    title: str
    description: str
    street: str
    district: District
    latitude: float
    longitude: float
    rooms: int
    area: float
    rent: int
    # The day on which it was offered or last cut.
    edited_on: int

    @property
    def address(self) -> str:
        return f"{self.street}, {self.district.postcode} {CITY}"


def on_offer(advertiser: str, day: int) -> list[Flat]:
    """The flats that one site shows on a day, newest first."""
    return [flat for flat in reversed(_stock(day)) if advertiser in flat.advertisers]


def postcode_file() -> str:
    """The town's postcodes, in GeoNames' format."""
    rows = (("DE", x.postcode, x.name, *[""] * 6, str(x.latitude), str(x.longitude)) for x in DISTRICTS)
    return "".join("\t".join(row) + "\n" for row in rows)


@cache
def _stock(day: int) -> tuple[Flat, ...]:
    """A day's flats. After the history, each day brings the portal one new flat, one cut and one let."""
    if day == 0:
        return tuple(_flat(number, day) for number in range(1, _FIRST_STOCK + 1))
    dice, flats = random.Random(day), list(_stock(day - 1))
    numbers = itertools.count(max(flat.number for flat in flats) + 1)
    if day <= HISTORY_DAYS:
        cut, *let = dice.sample(flats[:-1], 1 + dice.randint(1, 4))
        new = [_flat(next(numbers), day) for _ in range(dice.randint(2, 4))]
    else:
        cut, *let = dice.sample([flat for flat in flats if flat.advertisers == ("portal",)], 2)
        new = [_flat(next(numbers), day)._replace(advertisers=("portal",))]
    flats[flats.index(cut)] = cut._replace(rent=10 * round(cut.rent * 0.094), edited_on=day)
    return (*(flat for flat in flats if flat not in let), *new)


def _flat(number: int, day: int) -> Flat:
    dice = random.Random(f"flat {number}")
    advertisers = _ADVERTISERS[number % len(_ADVERTISERS)]
    district, rooms = (
        dice.choice(DISTRICTS),
        1 if "campus" in advertisers else dice.choice((1, 2, 2, 3, 3, 4)),
    )
    area = 12 + 20 * rooms + dice.randint(0, 28) / 2
    rise = 1 + 0.06 * min(day / HISTORY_DAYS, 1)
    return Flat(
        number,
        advertisers,
        title=_KINDS[number * 5 % len(_KINDS)],
        description=" ".join(dice.sample(_FEATURES, 3)),
        street=f"{dice.choice(_STREETS)}{dice.choice(('straße', 'weg', 'allee'))} {dice.randint(1, 90)}",
        district=district,
        latitude=round(dice.gauss(district.latitude, 0.004), 5),
        longitude=round(dice.gauss(district.longitude, 0.007), 5),
        rooms=rooms,
        area=area,
        rent=10 * round(area * district.rent_per_area * rise * dice.uniform(0.085, 0.115)),
        edited_on=day,
    )
