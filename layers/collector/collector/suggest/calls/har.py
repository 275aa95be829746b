"""Reads a HAR file, in which a browser's developer tools save a page's requests."""

import base64
import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote_plus, urlencode

import msgspec

from collector.formats.json_document import parse_value
from collector.http import urls
from collector.http.decoding import decode
from collector.model import limits
from collector.suggest.calls.call import Call, Recording
from collector.suggest.draft import NothingFound
from collector.suggest.sample import Sample

_START = re.compile(rb'\s*\{\s*"log"\s*:\s*\{.*?"(entries|creator|pages)"', re.DOTALL)


class _Pair(msgspec.Struct):
    """A header, a cookie or a form's field."""

    name: str = ""
    value: str | None = None


class _Content(msgspec.Struct, rename="camel"):
    """The body of a request or a reply."""

    mime_type: str | None = None
    text: str | None = None
    encoding: str | None = None
    params: list[_Pair] | None = None

    @property
    def is_html(self) -> bool:
        return "html" in (self.mime_type or "")

    def utf8(self) -> bytes:
        """Empty unless it may hold listings."""
        if re.match("image|font|video|audio|text/css", self.mime_type or ""):
            return b""
        if self.encoding == "base64":
            with suppress(ValueError):
                return decode(base64.b64decode(self.text or ""), content_type=self.mime_type or "").utf8
        return (self.text or "").removeprefix("\ufeff").encode("utf-8", "replace")


class _Request(msgspec.Struct, rename="camel"):
    """An entry's request."""

    url: str
    method: str = "GET"
    headers: list[_Pair] | None = None
    cookies: list[_Pair] | None = None
    post_data: _Content | None = None


class _Response(msgspec.Struct):
    """An entry's reply."""

    status: int | None = None
    content: _Content | None = None


class _Entry(msgspec.Struct):
    """One request and its reply."""

    request: _Request
    response: _Response | None = None

    @property
    def status(self) -> int:
        return (self.response and self.response.status) or 0

    @property
    def content(self) -> _Content:
        return (self.response and self.response.content) or _Content()

    def call(self) -> Call:
        request, sent = self.request, self.request.post_data or _Content()
        headers = {"content-type": sent.mime_type} if sent.mime_type else {}
        headers |= {each.name.lower(): each.value or "" for each in request.headers or ()}
        cookies = [f"{each.name}={each.value}" for each in request.cookies or ()]
        headers |= {"cookie": "; ".join([*cookies, headers.get("cookie", "")])} if cookies else {}
        # Some browsers escape these, and some do not.
        form = [(unquote_plus(each.name), unquote_plus(each.value or "")) for each in sent.params or ()]
        call = Call.of(request.method, request.url, headers, sent.text or urlencode(form))
        return replace(call, reply=self.content.utf8()) if self.status < 400 else call


def is_har(sample: Sample) -> bool:
    """Only a file is one, since a recording may name a private host."""
    is_named_so = sample.url.lower().endswith(".har")
    return urls.is_file_url(sample.url) and (is_named_so or _START.match(sample.utf8[:4096]) is not None)


def read_har(sample: Sample) -> Recording:
    if not sample.is_whole:
        raise NothingFound(
            f"the recording is over the limit of {limits.describe_size(limits.BODY_BYTES)}. "
            "Clear the network panel, reload the page, and save it again"
        )
    try:
        entries = msgspec.convert(parse_value(sample.utf8)["log"]["entries"], list[_Entry], strict=False)
    except (KeyError, TypeError):
        raise NothingFound("it is no HAR file, since it lacks log.entries") from None
    except (ValueError, RecursionError) as error:
        raise NothingFound(f"the HAR file is damaged ({error}). Save it again") from None
    entries = [entry for entry in entries if urls.is_web_url(entry.request.url)]
    documents = {entry.request.url: entry.content.utf8() for entry in entries if entry.content.is_html}
    return Recording(_page_of(entries), [entry.call() for entry in entries], documents)


def _page_of(entries: list[_Entry]) -> str:
    """The address that was opened, or empty. Any later document may be a frame, which the page chose."""
    first = next((entry for entry in entries if entry.status not in (301, 302, 303, 307, 308)), None)
    if first is None:
        return ""
    sent = first.call().headers
    page = first.request.url if first.content.is_html else sent.get("referer", sent.get("origin", ""))
    return page if urls.is_web_url(page) else ""
