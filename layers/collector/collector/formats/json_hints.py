"""Looks around a JSON reply, to say what its configuration has missed."""

from collections.abc import Iterator
from typing import Any

from collector.formats.json_paths import JsonPath, json_path, path_to
from collector.formats.metadata import ReplyMetadata, members_around
from collector.formats.rows import no_id
from collector.model import rawjson
from collector.model.errors import SourceError
from collector.model.text import clip, closest, quoted

_LIKELY_NEXT_KEYS = ("next", "cursor", "continuation")


def no_list(records: str | None, reply: Any) -> SourceError:
    problem = f"no list at records = {quoted(records)}." if records else "the reply is not a list."
    (metadata := ReplyMetadata()).read(members_around(reply, json_path(records or "@").leading_keys))
    if metadata.damage:
        problem += f" {metadata.damage[0].upper()}{metadata.damage[1:].rstrip('.')}."
    if isinstance(reply, list):
        return SourceError(f"{problem} The reply is itself a list: leave records out", kind="shape")
    if not isinstance(reply, dict) or not reply:
        return SourceError(f"{problem} It is only {clip(rawjson.encode(reply).decode(), 60)}", kind="shape")
    lists = [(len(value), keys) for keys, value in shallow_items(reply) if isinstance(value, list)]
    hint = f". Try records = {quoted(path_to(*max(lists)[1]))}" if lists else ""
    keys = clip(", ".join(reply), 120)
    return SourceError(f"{problem} The reply's top-level keys are: {keys}{hint}", kind="shape")


def no_id_in(record: Any, path: JsonPath) -> str:
    match = closest(path.expression, record) if isinstance(record, dict) else None
    hint = f". Try id = {quoted(path_to(match))}" if match and match != path.expression else ""
    return no_id(path.expression) + hint


def next_pointers(reply: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value whose key, or whose parent's, is named like a pointer to the next page."""
    for keys, value in shallow_items(reply):
        names = [key.lower().removeprefix("@odata.").lstrip("_") for key in keys[-2:]]
        is_named_so = names[-1].startswith(_LIKELY_NEXT_KEYS) or (
            names[0] == "next" and names[-1] in ("href", "url")
        )
        if is_named_so and not isinstance(value, dict | list):
            yield keys, value


def unfollowed_pointers(reply: Any) -> list[str]:
    paths = [path_to(*keys) for keys, value in next_pointers(reply) if isinstance(value, str) and value]
    return [f"the reply has {path}, which paging does not follow: pages may be missed" for path in paths[:1]]


def is_absent(path: JsonPath, reply: Any) -> bool:
    """Whether the path's last key is not there at all, as opposed to there and null."""
    if not path.keys:
        return False
    parent = json_path(path_to(*path.keys[:-1]) or "@").find(reply)
    return not isinstance(parent, dict) or path.keys[-1] not in parent


def shallow_items(
    reply: Any, above: tuple[str, ...] = (), levels: int = 3
) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(reply, dict) and len(above) < levels:
        for key, value in reply.items():
            yield (*above, key), value
            yield from shallow_items(value, (*above, key), levels)
