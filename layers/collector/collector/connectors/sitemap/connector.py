"""The options of a sitemap source, and what it makes of a sitemap and of a page."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import ClassVar, NamedTuple
from urllib.parse import urlsplit

from pydantic import field_validator

from collector.connectors.contract import Context
from collector.connectors.formats import html_document
from collector.connectors.formats.linked_data import linked_data_in
from collector.connectors.formats.xml_stream import Splitter
from collector.connectors.formats.xml_tree import parse_tree, xml_path
from collector.connectors.located import LocatedConnector
from collector.connectors.sitemap.crawl import Crawl, NotAListing
from collector.fetch import urls
from collector.fetch.messages import Response
from collector.model import rawjson
from collector.model.page import Candidate, Page, Reject
from collector.model.times import parse_time

ENTRY_PATHS = [("urlset", "url"), ("sitemapindex", "sitemap")]


class Entry(NamedTuple):
    url: str
    lastmod: datetime | None
    is_sitemap: bool


class SitemapConnector(LocatedConnector):
    reads_web_pages: ClassVar[bool] = True
    _never_whole: ClassVar[str | None] = "a sitemap's pass reads only the pages that are new or changed"

    match: str | None = None

    @field_validator("match")
    @classmethod
    def _is_a_pattern(cls, match: str) -> str:
        try:
            re.compile(match)
        except re.error as error:
            raise ValueError(
                f"not a regular expression ({error}). Write it as '/rent/' or '/flat/\\d+'"
            ) from None
        return match

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        return Crawl(self, cursor, context).pages()

    def entries(self, response: Response) -> Iterator[Entry]:
        """The sitemaps that it names, and the pages that fit `match`."""
        splitter = Splitter(ENTRY_PATHS)
        for record in splitter.records([response.decoded(self.encoding).utf8]):
            tree, is_sitemap = parse_tree(record.raw), splitter.root == "sitemapindex"
            url = urls.absolute(response.url, xml_path("loc").find(tree))
            if url and urls.is_web_url(url) and (is_sitemap or re.search(self.match or "", url)):
                yield Entry(url, parse_time(xml_path("lastmod").find(tree)), is_sitemap)

    def listing(self, url: str, response: Response) -> tuple[Candidate, list[Reject]]:
        page = html_document.parse_page(response.decoded(self.encoding).utf8)
        data, canonical = linked_data_in(page), html_document.canonical_of(page, response.url)
        # Stored as a listing, a challenge page would stand in for the real one for good.
        if not (data.blocks or (canonical and _path_of(canonical) in map(_path_of, (url, response.url)))):
            what = (
                "has no JSON-LD, nor a canonical link to itself. If it is no listing, leave it out with match"
            )
            message = f"{html_document.describe(page)} at {urls.shown(url)} {what}"
            raise NotAListing(message, html_document.title_of(page))
        head = rawjson.encode({"url": url, "title": html_document.title_of(page), "canonical": canonical})
        blocks = b",".join(parser.source_of(value) for value, parser in data.blocks)
        candidate = Candidate(id=url, url=canonical or url, raw=b'%b,"jsonld":[%b]}' % (head[:-1], blocks))
        return candidate, [
            Reject(raw=text, reason=f"a JSON-LD block of {url} is not JSON") for text in data.broken
        ]


def _path_of(url: str) -> str:
    return urlsplit(url).path.rstrip("/")
