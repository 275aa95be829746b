"""API keys that a user has written out, as in a pasted URL. They are known by their names or their look."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

from collector.model.links import up_to_the_path

# A shorter value, such as "1" or "en", would be found all over a text.
SHORTEST_TELLING_VALUE = 6

# Of a name in lower case with no punctuation. Neither "sortKey" nor "pageToken" is a secret.
_KEY_NAME = re.compile(
    r"x?(key|auth|authorization|cookie|appid|jwt|sig|pass|pwd)"
    r"|.*(api|app|access|auth|client|secret|private|subscription|user|licen[cs]e|account|consumer|feed|ws)key"
    r"|(?!.*(page|paging|next|continu|cursor|skip|delta|scroll|sync)).*token"
    r"|.*(secret|password|passwd|signature|credentials?)"
)
_PARAMETER = re.compile(r"(?<=[?&;])([\w.%\[\]-]{1,60})=([^\s&#\"'<>\\]*[^\s&#\"'<>\\.,:;)])")
# A search may call its word "key".
_SEARCH_WORDS = re.compile(r"[^\W\d_]{1,15}([-+ ][^\W\d_]{1,15})*")
_FOR_PROGRAMS = re.compile(
    r"\b(api|v\d|feeds?|export|download|rss|atom|json|xml|csv|xlsx|zip|blm|keys?|token)\b", re.IGNORECASE
)
# A UUID, or letters and digits that are too long and too mixed for words.
_TOKEN = re.compile(
    r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?<![a-z\d])(?=[a-z\d]{20})[a-z]*(?:\d+[a-z]+){2}[\w-]*",
    re.IGNORECASE,
)


def is_a_key(name: str, value: str) -> bool:
    name = re.sub(r"[\W_]", "", unquote(name).lower())
    is_searched_for = name == "key" and _SEARCH_WORDS.fullmatch(value) and value[1:].islower()
    return _KEY_NAME.fullmatch(name) is not None and not is_searched_for


def masked(text: str) -> str:
    """The text with asterisks for the key in each of its URLs."""
    return _PARAMETER.sub(lambda pair: f"{pair[1]}=***" if is_a_key(*pair.groups()) else pair[0], text)


def written_keys(options: Mapping[str, Any]) -> set[str]:
    """The keys in a source's `url`, `params`, `headers` and `body`, where long enough to be searched for."""
    pairs = _named_texts("", {key: options.get(key) for key in ("url", "params", "headers", "body")})
    return {value for name, value in pairs if len(value) >= SHORTEST_TELLING_VALUE and is_a_key(name, value)}


def tokens_in_path(options: Mapping[str, Any]) -> set[str]:
    """What may be a key in the path of an API's or a feed's `url`. In a web page's, it only names the page.

    It may as well be an agency's id, which its listings' links need.
    """
    address = up_to_the_path(str(options.get("url")))
    path = address.partition("://")[2].partition("/")[2]
    return set(_TOKEN.findall(path)) if _FOR_PROGRAMS.search(address) else set()


def _named_texts(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _named_texts(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _named_texts(name, item)
    elif isinstance(value, str | int):
        yield name, str(value).removeprefix("Bearer ")
        yield from ((key, unquote(text)) for key, text in _PARAMETER.findall(f"&{value}"))  # a URL, or a form
        if name == "url":
            segments = pairwise(up_to_the_path(str(value)).split("/"))
            yield from ((key, text) for key, text in segments if re.search(r"\d", text))
