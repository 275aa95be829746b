"""Reads a sitemap's entries, and makes a listing of a page that it names."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlsplit

from collector.formats import html_document
from collector.formats.linked_data import linked_data_in
from collector.formats.xml_stream import Splitter
from collector.formats.xml_tree import link_in, tree_of, xml_path
from collector.http import urls
from collector.http.messages import Response, shows_its_end
from collector.model import rawjson
from collector.model.errors import CutShort, SourceError
from collector.model.page import Candidate, Reject
from collector.model.times import parse_time

ENTRY_PATHS = [("urlset", "url"), ("sitemapindex", "sitemap")]

_MATCH_SECONDS = 1
_URL_LINE = re.compile(rb"^[ \t]*(https?://\S+)[ \t]*$", re.IGNORECASE | re.MULTILINE)
_STARTS_WITH_A_URL = re.compile(rb"(\s*#.*+)*+\s*https?://\S+[ \t]*([\r\n]|\Z)", re.IGNORECASE)


class SlowPattern(SourceError):
    """A `match` that backtracks too long."""


class SitemapEntry(NamedTuple):
    """A page, or another sitemap, that a sitemap names."""

    url: str
    lastmod: datetime | None
    is_sitemap: bool


class NotAListing(SourceError):
    """A page that shows no sign of being a listing, and so could be a challenge."""

    def __init__(self, message: str, title: str | None) -> None:
        super().__init__(message, kind="blocked")
        self.title = title


def entries_in(response: Response, encoding: str | None, match: str | None) -> Iterator[SitemapEntry]:
    """The sitemaps that it names, and the pages that fit `match`."""
    utf8 = response.decoded(encoding).utf8
    for entry in (_entries_in_text if is_text_sitemap(utf8) else _entries_in_xml)(utf8, response):
        if urls.is_web_url(entry.url) and (entry.is_sitemap or _fits(match, entry.url)):
            yield entry


def is_text_sitemap(utf8: bytes) -> bool:
    """One with a URL on each line, and nothing else."""
    return _STARTS_WITH_A_URL.match(utf8) is not None


def _entries_in_text(utf8: bytes, response: Response) -> Iterator[SitemapEntry]:
    text = utf8.replace(b"\r", b"\n")
    for line in _URL_LINE.finditer(text):
        if line.end() == len(text) and line.start() and not shows_its_end(response.headers):
            raise CutShort("its last line has no line end, and may be cut short")
        yield SitemapEntry(urls.absolute(response.url, line[1].decode()) or "", None, False)


def _entries_in_xml(utf8: bytes, response: Response) -> Iterator[SitemapEntry]:
    splitter, damage = Splitter(ENTRY_PATHS), None
    for record in splitter.records([utf8]):
        tree = tree_of(record)
        if url := urls.absolute(response.url, link_in(record, tree, "loc")):
            yield SitemapEntry(
                url, parse_time(xml_path("lastmod").find(tree)), splitter.root == "sitemapindex"
            )
        else:
            damage = damage or record.damage
    if damage:
        raise CutShort(damage)


def listing_in(url: str, response: Response, encoding: str | None) -> tuple[Candidate, list[Reject]]:
    utf8 = response.decoded(encoding).utf8
    page, unclosed = html_document.parse_to_its_end(utf8, shows_its_end=shows_its_end(response.headers))
    data, canonical = linked_data_in(page), html_document.canonical_of(page, response.url)
    # Some sites never close their pages.
    seems_whole = shows_its_end(response.headers) and utf8.rstrip().endswith(b">") and not data.broken
    if unclosed and not (seems_whole and data.blocks):
        raise CutShort(f"the page at {urls.shown(url)} is cut short")
    # Stored as a listing, a challenge page would stand in for the real one for good.
    if not (data.blocks or (canonical and _path_of(canonical) in map(_path_of, (url, response.url)))):
        what = "has no JSON-LD, nor a canonical link to itself. If it is no listing, leave it out with match"
        message = f"{html_document.describe(page)} at {urls.shown(url)} {what}"
        raise NotAListing(message, html_document.title_of(page))
    head = rawjson.encode({"url": url, "title": html_document.title_of(page), "canonical": canonical})
    blocks = b",".join(parser.source_of(value) for value, parser in data.blocks)
    candidate = Candidate(id=url, url=canonical or url, raw=b'%b,"jsonld":[%b]}' % (head[:-1], blocks))
    return candidate, [
        Reject(raw=text, reason=f"a JSON-LD block of {url} is not JSON") for text in data.broken
    ]


def _fits(pattern: str | None, url: str) -> bool:
    """With `regex`, since `re` cannot be interrupted, and holds up every thread while it backtracks."""
    if not pattern:
        return True
    import regex

    try:
        return regex.search(pattern, url, timeout=_MATCH_SECONDS, concurrent=True) is not None
    except TimeoutError:
        raise SlowPattern(
            f"match took over the limit of {_MATCH_SECONDS} s on {urls.shown(url)}. "
            "Take out any repeat within a repeat, such as (a+)+",
            kind="limit",
        ) from None


def _path_of(url: str) -> str:
    return urlsplit(url).path.rstrip("/")
