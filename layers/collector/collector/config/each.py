"""Turns a table that has `each` into one source for each combination of its values. Pure."""

import html
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any
from urllib.parse import quote, quote_plus

from collector.config.mistakes import Mistake
from collector.http import urls
from collector.model.text import clip, digest

Values = dict[str, str | int | float | bool]

_FILLED_KEYS = ("url", "params", "body")
_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")
_SCHEME_AND_HOST = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://[^/?#]*")
_MOST_SOURCES = 10_000
_LONGEST_NAME, _HASH_LENGTH = 64, 8
_EXAMPLE = 'For example: each = { city = ["berlin", "hamburg"] }'


def members_of(
    group: str, each: Any, options: dict[str, Any], *, is_a_default: bool
) -> list[tuple[str, dict[str, Any]]]:
    """Each source's name and options. Of a default, only the keys that the source uses count, if any."""
    _check(each)
    texts = _texts_in([options.get(key) for key in _FILLED_KEYS])
    used = {name for text in texts for name in _PLACEHOLDER.findall(text)}
    if not is_a_default and (unused := sorted(each.keys() - used)):
        problem = f"{{{unused[0]}}} is not in url, params or body, so its sources would all be the same"
        raise Mistake(f"each.{unused[0]}", problem)
    keys = sorted(each.keys() & used)
    if (total := math.prod(len(each[key]) for key in keys)) > _MOST_SOURCES:
        raise Mistake("each", f"it makes {total:,} sources, over the limit of {_MOST_SOURCES:,}")
    combinations = (dict(zip(keys, chosen, strict=True)) for chosen in product(*(each[key] for key in keys)))
    return [(_name(group, values), _filled(options, values)) for values in combinations if values]


def _check(each: Any) -> None:
    if not (isinstance(each, dict) and each):
        raise Mistake("each", f"must be a table of lists. {_EXAMPLE}")
    for key, values in each.items():
        if not (
            values and isinstance(values, list) and all(isinstance(x, str | int | float) for x in values)
        ):
            raise Mistake(f"each.{key}", f"must be a list of one or more texts or numbers. {_EXAMPLE}")
        for text, times in Counter(map(_text_of, values)).items():
            if times > 1:
                raise Mistake(f"each.{key}", f'"{clip(text, 60)}" is there twice')


def _name(group: str, values: Values) -> str:
    """A member's name. It depends only on its own values, so that adding a value renames no other."""
    texts = list(map(_text_of, values.values()))
    slugs = list(map(_slug, texts))
    name = ".".join([group, *filter(None, slugs)])
    if slugs == texts and all(slugs) and len(name) <= _LONGEST_NAME:
        return name
    start = name[: _LONGEST_NAME - _HASH_LENGTH - 1].rstrip(".-")
    return f"{start}{'-' if any(slugs) else '.'}{digest(group, *texts, length=_HASH_LENGTH)}"


def _slug(text: str) -> str:
    """Part of a stored source's name, so it must not follow `words.fold`, which may change."""
    letters = (
        char for char in unicodedata.normalize("NFKD", text).casefold() if not unicodedata.combining(char)
    )
    return re.sub(r"[^a-z0-9_-]+", "-", "".join(letters)).strip("-")


def _filled(options: dict[str, Any], values: Values) -> dict[str, Any]:
    """The keys with their placeholders filled.

    A table's values stay as they are, since they are escaped when it is encoded.
    """
    filled: dict[str, Any] = {
        key: _in_table(options[key], values) for key in ("params", "body") if key in options
    }
    if isinstance(url := options.get("url"), str):
        filled["url"] = _in_url(url.strip(), values)
    if isinstance(body := options.get("body"), str):
        filled["body"] = _in_text(body, values, _escape_for(body, options.get("headers")))
    return options | filled


def _in_table(value: Any, values: Values) -> Any:
    if isinstance(value, dict):
        return {_in_text(key, values): _in_table(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_in_table(item, values) for item in value]
    if not isinstance(value, str):
        return value
    whole = _PLACEHOLDER.fullmatch(value)  # a number then stays one
    return values.get(whole[1], value) if whole else _in_text(value, values)


def _in_url(url: str, values: Values) -> str:
    if (start := _SCHEME_AND_HOST.match(url)) is None:  # a file's path, or nothing but a placeholder
        return _in_text(url, values)
    rest = _in_text(url[start.end() :], values, lambda text: quote(text, safe=""))
    return _in_text(start[0], values, _as_part_of_a_host) + rest


def _as_part_of_a_host(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+", text):
        raise Mistake("each", f'"{clip(text, 60)}" cannot be part of the host\'s name in url')
    return text


def _escape_for(body: str, headers: Any) -> Callable[[str], str]:
    """How to escape a value in the body, going by the body's stated type, or else by its look."""
    named = headers.items() if isinstance(headers, dict) else ()
    stated = next((str(value).lower() for name, value in named if name.lower() == "content-type"), "")
    bare = _PLACEHOLDER.sub("x", body).lstrip()
    if urls.is_form_type(stated) or (not stated and urls.looks_like_a_form(bare)):
        return quote_plus
    if "xml" in stated or bare.startswith("<"):
        return html.escape
    if "json" in stated or "graphql" in stated or bare.startswith(("{", "[")):
        return lambda text: json.dumps(text, ensure_ascii=False)[1:-1]
    return str


def _in_text(text: str, values: Values, escape: Callable[[str], str] = str) -> str:
    return _PLACEHOLDER.sub(lambda x: escape(_text_of(values[x[1]])) if x[1] in values else x[0], text)


def _text_of(value: str | float) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif isinstance(value, str):
        yield value
