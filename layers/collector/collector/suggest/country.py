"""Works out which country a source's listings are in."""

import re
from collections import Counter
from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser

from collector.facts.amounts import find_price
from collector.facts.currencies import SIGNS, is_sign
from collector.facts.postcodes import country_of_address
from collector.facts.vocabulary import spelling_of
from collector.formats.html_document import OWN_ADDRESSES
from collector.formats.html_paths import html_path
from collector.model.countries import COUNTRIES, countries_of_language, country_of_domain, home_of

_HOST = re.compile(r"(?:https?:)?//([^/:?#]+)")
_LANGUAGES = (
    "html@lang",
    "meta[property='og:locale']@content",
    "meta[http-equiv=content-language i]@content",
)
_CURRENCY_IN_DATA = re.compile(
    r"""[cC]urrency(?:_?[cCiI]\w+)?\\?["']?\s*(?::|content=)\s*\\?["']([A-Z]{3})\b"""
)
_SIGNED_AMOUNT = re.compile(r"([A-Za-z]{1,2})\s?\d{1,3}[\s.,]\d{3}\b|\d{1,3}(?:[\s.,]\d{3})+\s([A-Z]{2})\b")
# A language of more countries than this, as Spanish is, points to none of them.
_MOST_COUNTRIES = 7

NO_CURRENCY = 'the prices do not say their currency. To settle it, add a line such as country = "US".'


def countries_of_links(links: Iterable[object]) -> list[str]:
    """The country of the host that most of them lead to, if it has one."""
    hosts = [found[1] for link in links if (found := _HOST.match(str(link)))]
    return [code for host in _commonest(hosts) if (code := country_of_domain(host))]


def countries_of_page(page: LexborHTMLParser, url: str) -> list[str]:
    """The countries that a page hints at, the likeliest first. Its language is often only a template's."""
    markup = page.html or ""
    addresses = [url, *(html_path(path).find(page) for path in OWN_ADDRESSES)]
    codes = [code for address in addresses for code in countries_of_links([address])]
    if not any(_HOST.match(address or "") for address in addresses):  # a saved page
        codes += countries_of_links(link.attributes["href"] for link in page.css("a[href]"))
        codes += countries_of_links(re.findall(r"https://[\w.-]+", markup))
    text = page.text(separator="\n", strip=True)
    lines = [line for line in text.splitlines() if 6 < len(line) < 100 and re.search(r"\d", line)][:2000]
    codes += _commonest(filter(None, map(country_of_address, set(lines))), fewest=3)
    currencies = _commonest(_CURRENCY_IN_DATA.findall(markup))
    codes += [home.code for code in currencies if code not in ("EUR", "USD") and (home := home_of(code))]
    # Some signs, such as the rand's "R", are read only at home, and so tell where that is.
    signs = [spelling_of(found[1] or found[2]) for found in map(_SIGNED_AMOUNT.match, lines) if found]
    for sign in _commonest(
        (x for x in signs if len(SIGNS.get(x, ())) == 1 and not is_sign(x, x.upper(), None)), 4
    ):
        codes += [home.code] if (home := home_of(SIGNS[sign][0])) else []
    for tag in filter(None, (html_path(path).find(page) for path in _LANGUAGES)):
        spoken = countries_of_language(tag)
        if len(spoken) > _MOST_COUNTRIES:
            has_euros = "€" in text and not tag.lower().startswith("en")
            spoken = [code for code in spoken if has_euros and COUNTRIES[code].currency == "EUR"]
        codes += spoken
    return codes


def choose_country(hints: list[str], prices: list[str]) -> str | None:
    """The first hint that the prices do not contradict, for the sign on a card says more than any of them."""

    def currency_in(country: str | None) -> str | None:
        found = (find_price(text, country) for text in prices[:60])
        return next(iter(_commonest(price.currency for price in found if price and price.currency)), None)

    stated = currency_in(None)
    for code in dict.fromkeys(hints):
        if (currency_in(code) or stated) in (None, COUNTRIES[code].currency):
            return code
    if stated in ("EUR", "USD"):  # many countries price homes in these, whatever their own currency
        return next((code for code in hints if code != "US"), None)
    if stated is None:  # a bare "$" is the US dollar in those too, but is a peso where a Spanish page has it
        return next((code for code in hints if COUNTRIES[code].currency != "EUR"), None)
    home = home_of(stated)
    return home.code if home else None


def _commonest(texts: Iterable[str], fewest: int = 1) -> list[str]:
    return [text for text, times in Counter(texts).most_common(1) if times >= fewest]
