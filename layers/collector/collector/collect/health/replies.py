"""Keeps the last reply that failed a source, with no secret and no dropped field in it."""

import re
from datetime import datetime
from typing import Any

from collector.config.definition import Definition
from collector.http import urls
from collector.http.decoding import Transcoder, detect
from collector.http.messages import Response
from collector.model import rawjson
from collector.model.archive import FILE_FORMAT, Archive
from collector.model.errors import SourceError
from collector.model.fields import field_paths, steps_of, without_prefixes
from collector.model.secrets import Secrets
from collector.model.text import clip
from collector.model.times import format_time

_BODY_BYTES, _HEADER_BYTES = 64 * 1024, 1000
_SECRET_HEADER = re.compile(r"cookie|authorization|token|secret|session|key", re.IGNORECASE)


def reply_key(source_id: str) -> str:
    return f"replies/{source_id}/last.json"


def load_reply(archive: Archive, source_id: str) -> dict[str, Any] | None:
    data = archive.get(reply_key(source_id))
    return {name: value for name, value in rawjson.parse(data).items() if name != "format"} if data else None


def save_reply(
    archive: Archive, definition: Definition, reply: Response, secrets: Secrets, now: datetime
) -> None:
    body = _body_to_keep(reply, definition)
    document = {
        "format": FILE_FORMAT,
        "at": format_time(now),
        "url": secrets.redact(urls.shown(reply.url)),
        "status": reply.status,
        "headers": {
            name: "***" if _SECRET_HEADER.search(name) else clip(secrets.redact(value), _HEADER_BYTES)
            for name, value in reply.headers.items()
        },
        # The ellipsis tells `redact` that the text may stop in the middle of a secret.
        "body": body and clip(secrets.redact(f"{body}…").removesuffix("…"), _BODY_BYTES),
    }
    archive.put(reply_key(definition.source.id), rawjson.encode(document))


def _body_to_keep(reply: Response, definition: Definition) -> str | None:
    """None if it may hold a dropped field that cannot be found. A selector is no guide after a redesign."""
    try:
        charset = detect(reply.content, content_type=reply.headers.get("Content-Type", ""))
        utf8 = Transcoder(charset).feed(reply.content)
        if definition.coverage.drops:
            return None
        return _without(utf8, definition.rules.drop) if definition.rules.drop else utf8.decode()
    except (ValueError, RecursionError, SourceError):
        return None


def _without(utf8: bytes, drop: tuple[str, ...]) -> str:
    """Cuts each field by its own name at any depth, since the records are not where they should be."""
    paths = field_paths(drop)
    named = ([step for step in path.steps if step != "*"] for path in paths + without_prefixes(paths))
    names = {steps[-1] for steps in named if steps}

    def is_kept(key: str) -> bool:
        return names.isdisjoint(steps_of(key))

    def pruned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: pruned(item) for key, item in value.items() if is_kept(key)}
        return list(map(pruned, value)) if isinstance(value, list) else value

    if not utf8.lstrip().startswith(b"<"):
        return rawjson.encode(pruned(rawjson.parse(utf8))).decode()
    from xml.etree.ElementTree import tostring

    from collector.formats.xml_stream import HTML_ROOTS
    from collector.formats.xml_tree import parse_tree, unmasked

    if (root := parse_tree(utf8)).tag.lower() in HTML_ROOTS:
        raise ValueError("a web page has no fields")
    for element in root.iter():
        element[:] = [child for child in element if is_kept(child.tag)]
        element.attrib = {name: value for name, value in element.attrib.items() if is_kept(f"@{name}")}
    return unmasked(tostring(root, encoding="unicode"))
