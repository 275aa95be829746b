"""The `page` connector: one URL, or a part of it, with a version for each change."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace
from pydantic import AfterValidator
from selectolax.lexbor import LexborHTMLParser

from collector.connectors.built_in import FORMAT, UrlConnector, load_cursor
from collector.connectors.contract import Context, Coverage
from collector.connectors.replies import ReplyCursor, fetch_if_changed, skip_if_not_newer
from collector.formats import html_document, html_limits
from collector.formats.challenges import refuse_a_challenge
from collector.formats.html_paths import checked_paths, checked_selector
from collector.formats.views import is_json, is_well_formed, is_xml
from collector.http.conditional import validator_of
from collector.http.messages import Response, shows_its_end
from collector.http.settings import WEB_POLICY
from collector.model import limits
from collector.model.errors import CutShort, SourceError
from collector.model.links import names_a_visit, without_parameters
from collector.model.page import Candidate, Page
from collector.model.text import digest

_MEDIA_TYPE = re.compile(r"[\w.+-]{1,50}/[\w.+-]{1,100}", re.ASCII)
_HTML_TYPES = (html_document.MEDIA_TYPE, "application/xhtml+xml")
_UNKNOWN_TYPE = "application/octet-stream"
_HTML_START = re.compile(rb"\W{0,100}<(!doctype html|html)", re.IGNORECASE)
_TOKEN_NAME = (
    r"[\w-]*(?:token|csrf|xsrf|nonce|signature|session|timestamp|expires|request.?id)[\w-]*|sid|sig|ts|[_tv]"
)
_TOKEN_MEMBER = re.compile(rf'"(?:{_TOKEN_NAME})"\s*:\s*(?:"[^"]*"|\d+)', re.IGNORECASE)
_RANDOM_TEXT = re.compile(r'(?<=[="])(?=[\w-]{0,40}\d)(?=[\w-]{0,40}[A-Za-z])[\w+=-]{20,}(?=["&]|$)')


class _PageCursor(ReplyCursor, frozen=True):
    """The cursor of a page, which also keeps whether the last reply had all its tags or brackets closed."""

    is_closed: bool | None = None


class PageContent(NamedTuple):
    """What is stored of a reply."""

    raw: bytes
    media_type: str
    fields: dict[str, Any] | None = None
    # Its tags or brackets are not all closed, or it is a table with no last line end.
    is_open: bool = False
    drops_met: Sequence[str] = ()


class PageConnector(UrlConnector):
    """Stores one URL as a single listing."""

    reads_web_pages: ClassVar[bool] = True
    keeps_cursor: ClassVar[frozenset[str]] = frozenset()
    refused_keys: ClassVar = {
        "track_removals": "a page that is gone answers 404, which is reported as its failure"
    }

    select: Annotated[str, AfterValidator(checked_selector)] | None = None
    drop: Annotated[tuple[str, ...], AfterValidator(checked_paths)] = ()

    def coverage(self) -> Coverage:
        return Coverage(yields="versions", policy=WEB_POLICY, restate=self._restated, drops=self.drop)

    def finds_something_in(self, response: Response, target: str) -> bool:
        if self.select and not html_limits.parse_page(response.decoded(self.encoding).utf8).css(self.select):
            return False
        return super().finds_something_in(response, target)

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        saved = load_cursor(cursor, _PageCursor) if cursor else _PageCursor(FORMAT)
        validator = saved.validator if context.trusts_validators else None
        response = fetch_if_changed(context.http, validator, "GET", self.url)
        skipped, after = skip_if_not_newer(response, saved)
        if skipped:
            yield skipped
            return
        refuse_a_challenge(response, self.encoding)
        content = self.read(response)
        # Some pages never close their tags. One that did is believed to have stopped only in a full pass.
        has_an_end = shows_its_end(response.headers)
        if content.is_open and saved.is_closed and not (has_an_end and context.full_pass):
            raise CutShort("the page is cut short")
        if content.is_open and saved.is_closed is None and not has_an_end:
            yield Page(cursor=replace(saved, is_closed=False).dump(), partial=True)
            raise CutShort("the page is cut short")
        if len(content.raw) > limits.RECORD_BYTES:
            limit = limits.describe_size(limits.RECORD_BYTES)
            raise SourceError(f"the page is over the limit of {limit}. Narrow it with select", kind="limit")
        validator = validator_of(digest(self.url), response.headers, context.now())
        raw, media_type, fields = content.raw, content.media_type, content.fields
        yield Page(
            candidates=[Candidate(id=self.url, url=self.url, raw=raw, media_type=media_type, fields=fields)],
            cursor=replace(after, validator=validator, is_closed=not content.is_open).dump(),
            drops_met=content.drops_met,
            last=True,
        )

    def read(self, response: Response) -> PageContent:
        """Cuts a reply down to what is kept of it. Detail pages are cut down by this too."""
        if not response.content.strip():
            raise SourceError("the page is empty", kind="shape")
        stated = _MEDIA_TYPE.match(response.headers.get("Content-Type", "").strip().lower())
        media_type = stated[0] if stated else _UNKNOWN_TYPE
        is_html = media_type in _HTML_TYPES or _HTML_START.match(response.content)
        if self.drop and not (is_html or self.select):
            raise SourceError(f"drop cuts from a web page, and this is {media_type}", kind="config")
        if is_html or self.select:
            return self._read_markup(response)
        is_open = _is_a_table(response, media_type) and not response.content.rstrip(b"\0").endswith(
            (b"\n", b"\r")
        )
        if is_json(media_type) or is_xml(media_type) or media_type.startswith("text/"):
            text = response.decoded(self.encoding).utf8
            return PageContent(text, media_type, is_open=is_open or not is_well_formed(text, media_type))
        return PageContent(response.content, media_type, {"digest": digest(response.content)}, is_open)

    def _read_markup(self, response: Response) -> PageContent:
        raw, met = response.decoded(self.encoding).utf8, list[str]()
        page, unclosed = html_document.parse_to_its_end(raw, shows_its_end=shows_its_end(response.headers))
        if self.select or self.drop:
            parts = page.css(self.select or ":root")
            if not parts:
                hint = "The page has changed its layout, or the site is refusing this client"
                error = html_document.nothing_at("select", self.select or "", page, response.url, hint)
                raise SourceError(str(error), kind="shape")
            met = [path for path in self.drop if html_document.cut(parts, path)]
            raw = html_document.markup_of(parts)
        return PageContent(raw, html_document.MEDIA_TYPE, _fields_of(raw), unclosed is not None, met)

    def _restated(self, raw: bytes, fields: dict[str, Any]) -> tuple[bytes, dict[str, Any]]:
        if "text" not in fields:
            return raw, fields
        parts = html_document.parse_parts(raw) if self.drop else []
        if [path for path in self.drop if html_document.cut(parts, path)]:
            raw = html_document.markup_of(parts)
        return raw, _fields_of(raw)


def _is_a_table(response: Response, media_type: str) -> bool:
    is_named_so = urlsplit(response.url).path.lower().endswith((".csv", ".tsv"))
    return media_type.endswith(("/csv", "-separated-values")) or is_named_so


def _fields_of(markup: bytes) -> dict[str, Any]:
    """The text, and a digest that also covers where links and pictures lead, and embedded data.

    The rest of the markup is left out, since it has tokens that differ at each request.
    """
    page = LexborHTMLParser(markup.decode("utf-8", "replace"))
    links = [node.attributes.get("href") or node.attributes.get("src") or "" for node in page.css("a, img")]
    addresses = (without_parameters(link, _is_a_token) for link in links)
    data = [_TOKEN_MEMBER.sub("", node.text()) for node in page.css('script[type*="json"]')]
    unseen = [_RANDOM_TEXT.sub("", each) for each in (*addresses, *data)]
    text = html_document.text_in(page)
    return {"text": text, "digest": digest(text, *unseen)}


def _is_a_token(name: str) -> bool:
    return names_a_visit(name) or re.fullmatch(_TOKEN_NAME, name, re.IGNORECASE) is not None
