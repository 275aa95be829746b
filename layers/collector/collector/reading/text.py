"""What a person reads of a listing: the text of its record and its page, with no markup, keys or URLs."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from collector.formats.html_document import parse_parts
from collector.formats.passages import own_passages, passages
from collector.formats.views import view_of
from collector.model.listing import Listing
from collector.stores.details import DetailPage

_ADDRESS = re.compile(
    r"(?:\b[a-z][a-z+]*://|\bwww\.|\bdata:\w+/|(?<!\S)/(?=[\w-]+[/.?]))\S*|^/\S+$", re.IGNORECASE
)
_TAG = re.compile(r"<(?:[a-z][a-z0-9]*(?:\s[^<>]*)?/?|/[a-z][a-z0-9]*)>", re.IGNORECASE)


def listing_text(version: Listing) -> list[str]:
    """Its passages, in order. Each is a value, or what stands in one block of the markup."""
    if version.media_type.startswith("text/html"):
        return _cleaned(passages(parse_parts(version.raw)))
    own = _values(view_of(version.raw, version.media_type, None))
    return _cleaned([*own, *_values(view_of(b"", "", version.fields) if version.fields else None)])


def page_text(page: DetailPage) -> list[str]:
    if not page.media_type.startswith("text/html"):
        return _cleaned(_values(view_of(page.raw, page.media_type, None)))
    return _cleaned(own_passages(LexborHTMLParser(page.raw.decode("utf-8", "replace")), page.base))


def _values(view: Any) -> Iterator[str]:
    if isinstance(view, dict) and view.get("value") is False:
        return  # a feature that the flat lacks, as schema.org states one
    if isinstance(view, dict | list):
        for key, value in view.items() if isinstance(view, dict) else enumerate(view):
            yield from () if key in ("@type", "@context", "__typename") else _values(value)
    elif isinstance(view, str) and _TAG.search(view):
        yield from passages(parse_parts(f"<div>{view}</div>".encode("utf-8", "replace")))
    elif isinstance(view, str):
        yield html.unescape(view)


def _cleaned(texts: Iterable[str]) -> list[str]:
    return [text for passage in texts if (text := _ADDRESS.sub(" ", passage).strip())]
