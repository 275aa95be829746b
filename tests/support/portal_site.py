"""A loopback portal whose cards have two amounts, for the screens that set a source up."""

from tests.support.site import Reply

HTML = {"Content-Type": "text/html; charset=utf-8"}
ALLOWS_LOOPBACK = '# Mine\n[defaults]\nallow_private = ["127.0.0.1"]\n'
_CARD = """<li class="flat"><a href="/flat/{id}"><h2>{title}</h2></a><p class="address">{street} {n}, 04229 Leipzig</p>
<p class="rent">Kaltmiete {rent} €</p><p class="total">Warmmiete {total} €</p>
<p class="size">{area} m²</p><p class="rooms">{rooms} Zimmer</p></li>"""
_TITLES = ("Helle Wohnung mit Balkon", "Altbau am Park", "Loft mit Garten", "Dachwohnung zum Tausch")


def serve_portal(site, flats=range(8), titles=_TITLES):
    """Returns the URL of its search. Flat n costs 600 + 50 n."""
    cards = (
        _CARD.format(
            id=4100 + 7 * n,
            n=n + 1,
            title=f"{titles[n % len(titles)]} im {n + 1}. Stock",
            street=("Lindenstraße", "Parkweg", "Seeallee")[n % 3],
            rent=600 + 50 * n,
            total=810 + 50 * n,
            area=45 + 6 * n,
            rooms=1 + n % 4,
        )
        for n in flats
    )
    page = f'<!doctype html><html lang="de"><title>Wohnungen mieten</title><ul>{"".join(cards)}</ul>'
    return site.serve("/mieten", Reply(page.encode(), headers=HTML))
