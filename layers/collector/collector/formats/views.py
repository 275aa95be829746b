"""A stored record as plain values, which is what diffs, `ignore` and `--field` go by."""

import re
from functools import lru_cache
from typing import Any

from collector.model import rawjson
from collector.model.fields import Paths, pruned, without_prefixes

_XML = re.compile(r"[^;]*[/+]xml\b")
_JSON = re.compile(r"[^;]*[/+]json\b")


@lru_cache
@lru_cache(maxsize=64)  # an export asks for every listing
def is_xml(media_type: str) -> bool:
    return _XML.match(media_type) is not None


def is_json(media_type: str) -> bool:
    return _JSON.match(media_type) is not None


def xml_view(raw: bytes) -> Any:
    """None if it is not XML."""
    from collector.formats import xml_tree

    try:
        return xml_tree.view(xml_tree.parse_tree(raw))
    except (ValueError, RecursionError):
        return None


def is_well_formed(raw: bytes, media_type: str) -> bool:
    """Any text is, unless its type is JSON or XML."""
    if is_xml(media_type):
        return xml_view(raw) is not None
    try:
        return not is_json(media_type) or bool(rawjson.compact(raw))
    except (ValueError, RecursionError):
        return False


def view_of(raw: bytes, media_type: str, fields: bytes | None, *, without: Paths = ()) -> Any:
    """The fields that its connector picked, or else its parsed XML or JSON, or else its text."""
    if fields and fields != b"{}":
        return pruned(rawjson.parse(fields), without)
    if is_xml(media_type) and (view := xml_view(raw)) is not None:
        return _with_bare_text(pruned(view, without_prefixes(without)))
    if is_json(media_type):
        try:
            return pruned(rawjson.parse(raw), without)
        except (ValueError, RecursionError):
            pass
    if media_type.startswith("text/html"):
        from collector.formats.html_document import text_of

        return {"text": text_of(raw)}
    return {"text": raw.decode("utf-8", "surrogateescape")}


def _with_bare_text(view: Any) -> Any:
    """An element whose attributes were all left out must equal one that never had any."""
    if isinstance(view, list):
        return list(map(_with_bare_text, view))
    if not isinstance(view, dict):
        return view
    return (
        view["#text"]
        if list(view) == ["#text"]
        else {key: _with_bare_text(item) for key, item in view.items()}
    )
