"""A portal's search, newest first, and a person who watches it with what `collector add` wrote."""

import tomllib
from dataclasses import dataclass, field

from collector.cli.main import main
from tests.support.alerts import Receiver, set_alerts
from tests.support.site import Reply

HTML = {"Content-Type": "text/html; charset=utf-8"}
ROBOT_CHECK = Reply(
    b"<html><title>Just a moment...</title><body>Checking your browser</body></html>", 403, HTML
)
_STREETS = ("Lindenstraße", "Hafenweg", "Gartenallee", "Brückengasse", "Schulring", "Am Wall", "Domplatz")
_NAMES = ("Ruhige", "Sonnige", "Große", "Sanierte", "Moderne", "Gemütliche", "Freundliche", "Offene", "Urige")
_GUESSES = {}


def web_page(body, status=200):
    menu = '<nav><a href="/">Start</a><a href="/hilfe">Hilfe</a><a href="/tausch">Wohnungstausch</a></nav>'
    markup = f'<!doctype html><html lang="de"><head><title>Wohnungen mieten</title></head><body>{menu}<main>{body}</main></body></html>'
    return Reply(markup.encode(), status, HTML)


@dataclass
class Flat:
    number: int
    price: object = None
    title: str = ""
    # What its own page says.
    text: str = "Im Hinterhaus."
    # Adverts of one flat share it.
    house: int = 0

    def __post_init__(self):
        self.house = self.house or self.number - 5000
        self.price = self.price or 600 + self.house * 37 % 500
        self.title = self.title or f"{_NAMES[self.house % 9]} Wohnung am Stadtpark"

    def card(self):
        price = f"{self.price} €" if isinstance(self.price, int) else self.price
        return (
            f'<article class="hit"><a href="/expose/{self.number}"><img src="/bild/{self.house}.jpg"><h2>{self.title}</h2></a>'
            f'<p class="rent">{price}</p><p class="size">{2 + self.house % 3} Zimmer · {45 + self.house % 40} m²</p>'
            f'<p class="address">{_STREETS[self.house % 7]} {self.house}, 04109 Leipzig</p></article>'
        )


@dataclass
class Search:
    """It shows at most `cap` flats. A flat's own page answers until it is let."""

    site: object
    count: int
    per_page: int = 10
    cap: int | None = None
    # A reply in place of a page of results, by its number; for all of the site; and for a flat that is let.
    broken: dict = field(default_factory=dict)
    outage: Reply | None = None
    gone: Reply = field(default_factory=lambda: web_page("Nicht gefunden", 404))
    promoted: list = field(default_factory=list)
    redesign: object = str

    def __post_init__(self):
        self.flats, self._last = [], 5000
        self.url = self.site.serve("/mieten", self._results)
        for _ in range(self.count):
            self.add()

    def add(self, at=0, **fields):
        self._last += 1
        self.flats.insert(at, flat := Flat(self._last, **fields))
        self.site.serve(f"/expose/{flat.number}", lambda request: self._own_page(flat))
        return flat

    def let(self, flat):
        self.flats.remove(flat)

    def asked(self, flat):
        return len(self.site.requests_to(f"/expose/{flat.number}"))

    def _own_page(self, flat):
        page = web_page(f'<h1>{flat.title}</h1><div class="text">{flat.text}</div>')
        return self.outage or (page if flat in self.flats else self.gone)

    def _results(self, request):
        return self.page(int(request.query.get("seite", 1)), int(request.query.get("ab", 0)))

    def page(self, number, least=0):
        shown = [flat for flat in self.flats if flat.number >= least][: self.cap]
        flats = shown[(number - 1) * self.per_page : number * self.per_page]
        cards = "".join(flat.card() for flat in [*(self.promoted if number == 1 else ()), *flats])
        more = f'<a rel="next" href="?ab={least}&amp;seite={number + 1}">Weiter</a>'
        markup = f"<div>{cards}</div>{more if len(shown) > number * self.per_page else ''}"
        return self.outage or self.broken.get(number) or web_page(self.redesign(markup))


def _added(search, folder):
    """The keys that `collector add` writes. It is run once for all the searches that start alike."""
    start = repr([search.page(1), search.page(2)])
    if start not in _GUESSES:
        config = folder / "sources.toml"
        config.write_text('[defaults]\nallow_private = ["127.0.0.1"]\nrate = "1000/s"\n')
        assert main(["add", search.url, "--config", str(config), "--store", str(folder / "unused")]) == 0
        _GUESSES[start] = search.site.url, config.read_text()
    site_url, text = _GUESSES[start]
    (keys,) = tomllib.loads(text.replace(site_url, search.site.url))["sources"].values()
    return keys


class Hunter:
    """Has added the search, with one alert, and has not polled yet."""

    def __init__(self, world, search, folder, other_site, keys=(), **alert):
        self.world, self.hook, self.keys = world, Receiver(other_site), _added(search, folder)
        self.edit(rate="1000/s", **dict(keys))
        set_alerts(world, cheap={"to": [self.hook.entry], **alert})

    def edit(self, **keys):
        """None takes a key out."""
        self.keys = {key: value for key, value in (self.keys | keys).items() if value is not None}
        self.world.define(**self.keys)

    def poll(self, times=1, **wait):
        for _ in range(times):
            self.world.wait(**wait or {"seconds": 1})
            summary = self.world.tick(force=True)
        return summary.sources[0]

    @property
    def events(self):
        """The type and number of each that is no backfill."""
        return sorted((x["type"], number_of(x)) for x in self.world.events() if not x["backfill"])

    @property
    def sent(self):
        return sorted((x["reason"], number_of(x["event"])) for x in self.hook.bodies if "event" in x)

    @property
    def health(self):
        return [x["source"]["health"] for x in self.hook.bodies if "source" in x]


def number_of(line):
    return int(line["source_item_id"].rpartition("/")[2])
