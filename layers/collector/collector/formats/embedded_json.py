"""The JSON in a web page's element, however its script hands it over."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from collector.formats import html_document, html_limits
from collector.formats.flight import FLIGHT_MARK, Flight, is_flight
from collector.formats.json_document import Document
from collector.formats.json_paths import JsonPath
from collector.formats.json_wrappers import json_in_script
from collector.model.errors import CutShort, SourceError


class EmbeddedJson(NamedTuple):
    """The JSON that a page's records are in."""

    text: bytes
    site_fingerprints: list[str]
    # Why records may be missing from it.
    damage: str | None
    # What its relative links start from.
    base: str


def embedded_json(utf8: bytes, selector: str, records: JsonPath, url: str) -> EmbeddedJson:
    page, unclosed = (
        html_document.parse_to_its_end(utf8, shows_its_end=False)
        if FLIGHT_MARK.encode() in utf8
        else (html_limits.parse_page(utf8), None)
    )
    node = page.css_first(selector)
    if node is None:
        raise html_document.nothing_at(
            "embedded", selector, page, url, "The site may be refusing this client, or have changed"
        )
    script, site_fingerprints, base = (
        node.text(),
        html_document.site_fingerprints_of(page),
        html_document.base_of(page, url),
    )
    if script.lstrip()[:1] in "[{" or not is_flight(script):
        return EmbeddedJson(_with_records(json_in_script(script), records), site_fingerprints, None, base)
    if unclosed:  # any record may refer to a row that never came
        raise CutShort("the page is cut short")
    flight = flight_in(page)
    return EmbeddedJson(flight.document(records), site_fingerprints, flight.damage, base)


def flight_in(page: LexborHTMLParser) -> Flight:
    return Flight(filter(is_flight, (script.text() for script in page.css("script"))))


def _with_records(texts: Iterator[bytes], records: JsonPath) -> bytes:
    """Of a script's several values, the first that has the records."""
    values = list(texts)
    for text in values if len(values) > 1 else ():
        with suppress(SourceError):
            if Document(text, records).records(records, None) is not None:
                return text
    return max(values, key=len)
