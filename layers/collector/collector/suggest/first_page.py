"""Finds where a search begins, for an address that was copied from a later page of its results."""

import re
from collections.abc import Iterator

from collector.formats.html_limits import parse_page
from collector.http import urls
from collector.suggest.draft import Draft
from collector.suggest.paging import ids_by_page, is_a_position
from collector.suggest.sample import Sample

_PIECE = re.compile(r"[^\W\d_]+|\d+")
_PAGE_IN_PATH = re.compile(r"/(page|seite|pagina|strona|p)[-/:_]?\d+(?=[/.]|$)", re.IGNORECASE)
_MOST_PAGES = 10


def possible_first_page(draft: Draft, sample: Sample) -> str | None:
    """An address that may be of the search's first page. A source that counts pages starts there anyway."""
    is_followed = draft.options.get("paging", {}).get("kind") in ("next_url", "link_header")
    if not (is_followed and urls.is_web_url(sample.url)) or sample.page:
        return None
    own = set(_PIECE.findall(sample.url))
    for url in (*_links_to_page_one(draft, sample), _without_its_position(sample.url)):
        pieces = set(_PIECE.findall(url))
        lacks_a_number = any(piece.isdecimal() for piece in own - pieces - {"0"})
        if lacks_a_number and pieces <= own | {"0", "1"} and urls.same_origin(sample.url, url):
            return url
    return None


def leads_on_to(draft: Draft, sample: Sample, later: set[str]) -> bool:
    """Whether its paging comes to a page with these ids.

    A link that says "1" may as well ask for one room.
    """
    pages = enumerate(ids_by_page(draft, sample, _MOST_PAGES))
    return next((at for at, ids in pages if len(ids & later) > 0.7 * len(ids | later)), 0) > 0


def _links_to_page_one(draft: Draft, sample: Sample) -> Iterator[str]:
    for anchor in parse_page(sample.utf8).css("a[href]") if draft.connector in ("html", "jsonld") else ():
        if anchor.text(strip=True) == "1":
            yield urls.joined(sample.url, anchor.attributes["href"] or "")


def _without_its_position(url: str) -> str:
    def is_the_position(pair: str) -> bool:
        return is_a_position(name := urls.name_of(pair)) and name != "from"  # which is as often a filter

    address, mark, query = urls.without_pairs(url, is_the_position).partition("?")
    return _PAGE_IN_PATH.sub("", address) + mark + query
