"""The demo's web pages: the portal's results and each flat's own page, as a German site would write them."""

from tools.demo_town import Flat, on_offer

_PAGE_SIZE = 20

_PAGE = """\
<!doctype html>
<html lang="de-DE"><meta charset="utf-8"><title>Wohnungen mieten, Seite {number}</title>
<nav><a href="/portal/mieten">Mieten</a> <a href="/portal/kaufen">Kaufen</a></nav>
<main>
{cards}
</main>
{next_link}
</html>
"""
_CARD = """\
<article class="card">
  <a href="/portal/wohnung/{flat.number}"><img src="/fotos/{flat.number}" alt=""></a>
  <h2>{flat.title}</h2>
  <p class="stadtteil">{flat.district.name}</p>
  <p><span>{flat.rooms} Zi.</span><span>{area} m²</span><span>{rent} € kalt</span></p>
  <p>Kaution: {deposit} €</p>
</article>"""
_DETAIL = """\
<!doctype html>
<html lang="de-DE"><meta charset="utf-8"><title>{flat.title}</title>
<nav><a href="/portal/mieten">Zurück zur Suche</a></nav>
<main>
  <h1>{flat.title}</h1>
  <img src="/fotos/{flat.number}" alt="">
  <address>{flat.address}</address>
  <p>{flat.rooms} Zimmer, {area} m², {rent} € kalt</p>
  <p class="beschreibung">{flat.description}</p>
  <p class="kontakt">Hausverwaltung Beispiel, vermietung@portal.example</p>
</main>
</html>
"""


def result_page(query: dict[str, str], day: int) -> str:
    flats, number = on_offer("portal", day), int(query.get("seite", 1))
    end = number * _PAGE_SIZE
    next_link = f'<a rel="next" href="?seite={number + 1}">Weiter</a>' if end < len(flats) else ""
    cards = "\n".join(_filled(_CARD, flat) for flat in flats[end - _PAGE_SIZE : end])
    return _PAGE.format(number=number, cards=cards, next_link=next_link)


def detail_page(advertiser: str, number: int, day: int) -> str | None:
    """None unless the flat is on offer there."""
    return next((_filled(_DETAIL, x) for x in on_offer(advertiser, day) if x.number == number), None)


def _filled(template: str, flat: Flat) -> str:
    figures = {"area": flat.area, "rent": flat.rent, "deposit": 3 * flat.rent}
    return template.format(flat=flat, **{name: _german(x) for name, x in figures.items()})


def _german(number: float) -> str:
    return f"{number:,g}".translate(str.maketrans(",.", ".,"))
