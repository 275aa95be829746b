"""The query and `;path` parameters of links, and cutting out those that `strip` names. Pure."""

import fnmatch
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import unquote_plus

# The last segment of a link's path, or its query if that segment has no digit; or its longest number.
IdPart = Literal["segment", "number"]

_NUMBER = re.compile(r"\d{4,}", re.ASCII)
_OWN_NUMBER = re.compile(r"\d[A-Za-z\d]{3}")
_ORIGIN = re.compile(r"^(https?:)?//[^/]*")
_PATH_PARAMETER = re.compile(r";([^;/]*)")
# A relative link need have no slash, so an id such as "12;b=3" may be one. It is taken for none.
_LOOKS_LIKE_A_LINK = re.compile(r"[/?]|\.\w+;|;jsessionid=", re.IGNORECASE)
_NAME = re.compile(r"[^\s?&;=#/]+")
# Well-known parameters that name a visit or a click, and never a listing.
_OF_A_VISIT = """
    utm_* jsessionid phpsessid aspsessionid* sessid session session_id sessionid cfid cftoken search_id
    searchid search_uuid query_id queryid request_id requestid tracking_id trackingid impression_id
    impressionid gclid gbraid wbraid dclid fbclid msclkid yclid mc_cid mc_eid _ga _gl xtor referrer referer
"""


def is_a_parameter_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def checked_patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in patterns:
        if not is_a_parameter_name(pattern):
            raise ValueError(f'"{pattern}" is not the name of a parameter. Write it as "searchId" or "utm_*"')
    return patterns


def up_to_the_path(link: str) -> str:
    """The link without its query and fragment."""
    return link.partition("#")[0].partition("?")[0]


def path_of(link: str) -> str:
    """A link's path, which is the same in a whole link and a relative one. It has no last slash."""
    return _ORIGIN.sub("", up_to_the_path(link)).rstrip("/")


def has_own_number(link: str) -> bool:
    """Whether its path has a number, or a code with digits, that is long enough to name a listing."""
    return _OWN_NUMBER.search(path_of(link)) is not None


def parameters_of(link: str) -> list[tuple[str, str]]:
    address, _, query = link.partition("#")[0].partition("?")
    pairs = [*_PATH_PARAMETER.findall(address), *query.split("&")]
    return [(_name_of(pair), pair.partition("=")[2]) for pair in pairs if pair]


def parameter_values(links: Iterable[str]) -> dict[str, list[str]]:
    """The values of these links' parameters, by the names that `strip` would give them."""
    values = defaultdict(list)
    for name, value in (pair for link in links for pair in parameters_of(link)):
        values["utm_*" if name.lower().startswith("utm_") else name].append(value)
    return values


def without_parameters(link: str, is_unwanted: Callable[[str], object]) -> str:
    """The link without the unwanted parameters. All else stays as it was written."""
    if "?" not in link and ";" not in link:
        return link
    rest, hash_mark, fragment = link.partition("#")
    address, mark, query = rest.partition("?")
    address = _PATH_PARAMETER.sub(lambda found: "" if is_unwanted(_name_of(found[1])) else found[0], address)
    pairs = query.split("&")
    if len(kept := [pair for pair in pairs if not (pair and is_unwanted(_name_of(pair)))]) < len(pairs):
        query = "&".join(filter(None, kept))
        mark = "?" if query else ""
    return address + mark + query + hash_mark + fragment


def _name_of(pair: str) -> str:
    return unquote_plus(pair.partition("=")[0])


class Stripper:
    """Cuts out the parameters that fit some names, in any letter case. A `*` stands for any text."""

    def __init__(self, patterns: Iterable[str]) -> None:
        literal_brackets = (pattern.replace("[", "[[]") for pattern in patterns)
        self.fits = re.compile(
            "|".join(map(fnmatch.translate, literal_brackets)) or "(?!)", re.IGNORECASE
        ).match

    def link(self, link: str) -> str:
        return without_parameters(link, self.fits)

    def id(self, value: Any) -> Any:
        """An id as a connector gives it, of which each part may be a link."""
        if isinstance(value, list | tuple):
            return [self.id(part) for part in value]
        is_a_link = isinstance(value, str) and _LOOKS_LIKE_A_LINK.search(value)
        return (self.link(value) or value) if is_a_link else value

    def stored_id(self, text: str) -> str:
        """An id as it is stored, where one of several parts is a JSON list."""
        with suppress(ValueError, RecursionError):
            if text.startswith('["') and (stripped := self.id(parts := json.loads(text))):
                compact = json.dumps(stripped, ensure_ascii=False, separators=(",", ":"))
                return text if stripped == parts else compact
        return str(self.id(text))

    def values(self, value: Any) -> Any:
        """A copy of a parsed record, in which each text that is one link is stripped."""
        if isinstance(value, dict):
            return {key: self.values(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.values, value))
        return self.id(value) if isinstance(value, str) and len(value.split(maxsplit=1)) == 1 else value


def names_a_visit(name: str) -> bool:
    return any(fnmatch.fnmatchcase(name.lower(), pattern) for pattern in _OF_A_VISIT.split())


def part_of_id(item_id: str, part: IdPart | None) -> str:
    """The part of an id that outlasts a change to the site's links. An id that lacks it stays whole."""
    if part == "number":
        return max(reversed(_NUMBER.findall(item_id)), key=len, default=item_id)
    if part == "segment":
        path, _, query = item_id.partition("#")[0].partition("?")
        segment = path.partition(";")[0].rstrip("/").rpartition("/")[2]
        return segment if re.search(r"\d", segment) else query or segment or item_id
    return item_id
