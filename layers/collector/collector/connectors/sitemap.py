"""The `sitemap` connector: a crawl through a site's sitemaps, and the pages that are new or have changed."""

import hashlib
import re
import secrets
import struct
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import ClassVar, NamedTuple
from urllib.parse import urlsplit

import msgspec
from pydantic import field_validator

from collector.connectors.built_in import FORMAT, UrlConnector, load_cursor
from collector.connectors.contract import Context, Coverage
from collector.formats import html_document
from collector.formats.linked_data import linked_data_in
from collector.formats.xml_stream import Splitter
from collector.formats.xml_tree import link_in, tree_of, xml_path
from collector.http import urls
from collector.http.messages import Response, shows_its_end
from collector.http.robots import Disallowed
from collector.model import rawjson
from collector.model.archive import work_folder
from collector.model.errors import CutShort, HttpError, SourceError
from collector.model.page import Candidate, Page, Reject
from collector.model.text import digest
from collector.model.times import parse_time

# This many failures in a row are a site that is down or refusing us, not dead pages.
_FAILURES_IN_A_ROW = 10
# Fewer are enough in a pass that has stored nothing.
_FAILURES_IN_A_FRUITLESS_PASS = 3
_MOST_MISSES_IN_A_CURSOR = 30
_LATEST_LASTMOD = 2**32 - 1
_DAY = 24 * 60 * 60
_ENTRY = struct.Struct(">8sI")
ENTRY_PATHS = [("urlset", "url"), ("sitemapindex", "sitemap")]

_MATCH_SECONDS = 1
_URL_LINE = re.compile(rb"^[ \t]*(https?://\S+)[ \t]*$", re.IGNORECASE | re.MULTILINE)
_STARTS_WITH_A_URL = re.compile(rb"(\s*#.*+)*+\s*https?://\S+[ \t]*([\r\n]|\Z)", re.IGNORECASE)


class SitemapConnector(UrlConnector):
    """Stores the JSON-LD of each page that a site's sitemaps name."""

    reads_web_pages: ClassVar[bool] = True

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

    def coverage(self) -> Coverage:
        """A page that a sitemap no longer names is not surely gone, since many name only the latest."""
        return replace(super().coverage(), whole="always", shows="search")

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        return Crawl(self, cursor, context).pages()


class Plan(msgspec.Struct):
    """What is left of a pass. It lies in the archive, since it can be long."""

    sitemaps: list[str]
    # Digests of the sitemaps read, since indexes can name each other.
    read: list[str] = []
    pages: list[tuple[str, int]] = []
    # They come from a sitemap that the first pass could not read.
    are_backfill: bool = False


class _CrawlCursor(msgspec.Struct, omit_defaults=True):
    """How far a crawl has come, and how it has fared."""

    format: int
    # Names the PageMemory. A reset drops it, and with it all that was known.
    memory: str
    has_stored: bool = False
    # Fingerprints of the sitemaps and pages that the first pass could not read, and no pass has since.
    unread: list[str] = []
    is_first_pass: bool = False
    plan: str | None = None
    # Of the plan's pages: how many are done, how many of those are in the memory, and which failed since.
    done: int = 0
    remembered: int = 0
    missed: list[int] = []
    failures_in_a_row: int = 0
    # In this pass.
    has_read_a_sitemap: bool = False
    stored: int = 0
    tried: int = 0

    @property
    def has_failed(self) -> bool:
        """Whether a pass that has come to its end got nothing, and not because nothing was new."""
        is_refused = self.failures_in_a_row >= _FAILURES_IN_A_FRUITLESS_PASS and not self.stored
        return not self.has_read_a_sitemap or is_refused or (self.tried > 0 and not self.has_stored)


class Crawl:
    """One run's way through the sitemaps and their pages."""

    def __init__(self, source: SitemapConnector, cursor: str | None, context: Context) -> None:
        self._source = source
        self._context = context
        self._archive = context.archive
        self._at = (
            load_cursor(cursor, _CrawlCursor)
            if cursor
            else _CrawlCursor(FORMAT, secrets.token_hex(8), is_first_pass=True)
        )
        self._folder = work_folder(context.source_id)
        if cursor is None:
            self._archive.clear(self._folder)
        self._memory_key = f"{self._folder}/pages-{self._at.memory}"
        self._memory = PageMemory(self._archive.get(self._memory_key) or b"")
        saved = self._at.plan and self._archive.get(f"{self._folder}/plans/{self._at.plan}")
        if not saved:
            self._at = self._between_passes()
        self._plan = msgspec.json.decode(saved, type=Plan) if saved else Plan([source.url])
        self._failure: SourceError | None = None

    def pages(self) -> Iterator[Page]:
        unfetched: list[str] = []
        while True:
            while self._at.done < len(self._plan.pages):
                yield self._next_page()
                # Only now is that page surely stored.
                if len(self._at.missed) >= _MOST_MISSES_IN_A_CURSOR:
                    self._remember()
                if self._failure and self._at.failures_in_a_row >= _FAILURES_IN_A_ROW:
                    self._at.failures_in_a_row = 0
                    yield Page(cursor=self._cursor())
                    raise SourceError(
                        f"{_FAILURES_IN_A_ROW} pages in a row failed, the last with: {self._failure}",
                        kind=self._failure.kind,
                    )
            self._remember()
            if not self._plan.sitemaps:
                break
            warnings, unfetched = self._read_next_sitemap()
            if self._plan.sitemaps or self._plan.pages or warnings:
                self._save_plan()
                yield Page(
                    cursor=self._cursor(), warnings=warnings, unfetched=unfetched, partial=bool(warnings)
                )
                unfetched = []
        yield from self._finish(unfetched)

    def _finish(self, unfetched: list[str]) -> Iterator[Page]:
        ended = self._at
        self._at = self._between_passes()
        self._at.is_first_pass &= ended.has_failed
        yield Page(cursor=self._cursor(), unfetched=unfetched, last=not (ended.has_failed or ended.plan))
        # Only now that no saved cursor names them.
        self._archive.clear(f"{self._folder}/plans")
        if ended.has_failed:
            raise self._failure or SourceError("the sitemap leads to no page that can be read", kind="shape")

    def _read_next_sitemap(self) -> tuple[list[str], list[str]]:
        """Plans its pages that are new or may have changed.

        Returns warnings, and the other pages that it names.
        """
        is_audit = self._context.full_pass and self._context.tracks_changes
        plan, url = self._plan, self._plan.sitemaps[0]
        sitemaps: dict[str, None] = dict.fromkeys(plan.sitemaps[1:])
        read, pages, warnings = {*plan.read, digest(url)}, {}, []
        entries: list[SitemapEntry] = []
        try:
            for entry in entries_in(self._context.http.get(url), self._source.encoding, self._source.match):
                self._context.deadline.check()
                entries.append(entry)
        except SourceError as error:
            if entries and isinstance(error, CutShort):
                warnings = [f"only a part of the sitemap {urls.shown(url)} was read: {error}"]
            elif not plan.read or _asks_us_to_stop(error):
                raise
            else:
                self._note_a_failure(url, error)
                entries, warnings = [], [f"a sitemap was skipped: {error}"]
        is_read = bool(entries or not warnings)
        for entry in entries:
            if not entry.is_sitemap:
                lastmod = min(max(int(entry.lastmod.timestamp()), 0), _LATEST_LASTMOD) if entry.lastmod else 0
                known = self._memory.lastmod(entry.url)
                if known is None or lastmod > known or (is_audit and self._may_hide_an_edit(lastmod)):
                    pages[entry.url] = lastmod
            elif digest(entry.url) not in read:
                sitemaps[entry.url] = None
        self._at.has_read_a_sitemap |= is_read and not any(entry.is_sitemap for entry in entries)
        if not (entries or warnings or plan.read):
            warnings = ["the sitemap names no page" + (" that fits match" if self._source.match else "")]
        self._plan = Plan(
            list(sitemaps), sorted(read), list(pages.items()), is_read and self._ends_a_gap(url)
        )
        self._at.done = self._at.remembered = 0
        return warnings, [entry.url for entry in entries if not (entry.is_sitemap or entry.url in pages)]

    def _may_hide_an_edit(self, lastmod: int) -> bool:
        """A date with no time does not change when a page is edited twice in a day."""
        return not lastmod or (lastmod % _DAY == 0 and self._context.now().timestamp() - lastmod < 3 * _DAY)

    def _next_page(self) -> Page:
        at = self._at
        url, lastmod = self._plan.pages[at.done]
        at.tried += 1
        try:
            candidate, rejects = listing_in(url, self._context.http.get(url), self._source.encoding)
        except SourceError as error:
            if _asks_us_to_stop(error):
                raise
            # A challenge is the same page at every URL. Pages with titles of their own are just other pages.
            is_another_page = isinstance(error, NotAListing) and error.title != getattr(
                self._failure, "title", error.title
            )
            at.failures_in_a_row = 0 if is_another_page else at.failures_in_a_row + (not _is_gone(error))
            self._note_a_failure(url, error)
            at.missed, at.done = [*at.missed, at.done], at.done + 1
            warning = f"a page was skipped, and will be tried in the next pass: {error}"
            # A sitemap may go on naming a page that is gone.
            return Page(cursor=self._cursor(), warnings=[warning], unfetched=[] if _is_gone(error) else [url])
        at.done, at.stored, at.failures_in_a_row, at.has_stored = at.done + 1, at.stored + 1, 0, True
        candidate.updated = datetime.fromtimestamp(lastmod, UTC) if lastmod else None
        is_backfill = self._ends_a_gap(url) or self._plan.are_backfill
        return Page(candidates=[candidate], rejects=rejects, cursor=self._cursor(), is_backfill=is_backfill)

    def _remember(self) -> None:
        at = self._at
        stored = dict(
            self._plan.pages[index] for index in range(at.remembered, at.done) if index not in at.missed
        )
        if stored:
            self._memory.remember(stored)
            self._archive.put(self._memory_key, self._memory.data)
        at.remembered, at.missed = at.done, []

    def _save_plan(self) -> None:
        data = msgspec.json.encode(self._plan)
        self._at.plan = digest(data)
        self._archive.put(f"{self._folder}/plans/{self._at.plan}", data)

    def _between_passes(self) -> _CrawlCursor:
        at = self._at
        return _CrawlCursor(at.format, at.memory, at.has_stored, at.unread, at.is_first_pass)

    def _note_a_failure(self, url: str, error: SourceError) -> None:
        self._failure, at = error, self._at
        if at.is_first_pass and not _is_gone(error) and len(at.unread) < _MOST_MISSES_IN_A_CURSOR:
            at.unread = [*at.unread, digest(url, length=8)]

    def _ends_a_gap(self, url: str) -> bool:
        """Notes that it has been read, and says whether the first pass could not."""
        unread = self._at.unread
        self._at.unread = [fingerprint for fingerprint in unread if fingerprint != digest(url, length=8)]
        return self._at.unread != unread

    def _cursor(self) -> str:
        return msgspec.json.encode(self._at).decode()


def _asks_us_to_stop(error: SourceError) -> bool:
    must_wait = error.kind == "rate_limit" or (isinstance(error, HttpError) and bool(error.retry_after))
    return must_wait or isinstance(error, SlowPattern)


def _is_gone(error: SourceError) -> bool:
    return isinstance(error, Disallowed) or (isinstance(error, HttpError) and error.status in (404, 410))


class PageMemory:
    """The stored pages, in order of their URL's hash, and searched in place."""

    def __init__(self, data: bytes = b"") -> None:
        self.data = data

    def lastmod(self, url: str) -> int | None:
        """None for a page that is not known, and 0 for one that had no lastmod."""
        key = _key(url)
        found, lastmod = self._entry(self._position(key))
        return lastmod if found == key else None

    def remember(self, lastmods: Mapping[str, int]) -> None:
        pieces, copied = [], 0
        for key, lastmod in sorted((_key(url), lastmod) for url, lastmod in lastmods.items()):
            position = self._position(key)
            pieces += [self.data[copied * _ENTRY.size : position * _ENTRY.size], _ENTRY.pack(key, lastmod)]
            copied = position + (self._entry(position)[0] == key)
        self.data = b"".join([*pieces, self.data[copied * _ENTRY.size :]])

    def _position(self, key: bytes) -> int:
        return bisect_left(range(len(self.data) // _ENTRY.size), key, key=lambda index: self._entry(index)[0])

    def _entry(self, index: int) -> tuple[bytes, int]:
        offset = index * _ENTRY.size
        return _ENTRY.unpack_from(self.data, offset) if offset < len(self.data) else (b"", 0)


def _key(url: str) -> bytes:
    return hashlib.sha256(url.encode()).digest()[:8]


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
