"""Gives embedded records the links that they lack, by the pattern of those that the page has."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from collector.suggest.columns import NO_PAGE, Flat

_ADDRESS = re.compile(r"""(?<=["'])(?:https?://|/(?!/))[^\s"'<>\\]{4,300}(?=["'])""")
_RELATIVE_PATH = re.compile(r"([a-z][\w-]+/)(?:[\w-]+/)*\w+-[\w-]+/?")


def link_in_markup(records: Sequence[Flat], markup: str, id_path: str) -> Any:
    """For a page without cards, by the addresses that are anywhere in it."""
    addresses = [x for x in _ADDRESS.findall(markup) if not NO_PAGE.search(x)]
    for path, value in records[0].items():
        # A path that a script completes starts where the page's addresses have its first folder.
        if relative := _RELATIVE_PATH.fullmatch(str(value)):
            starts = Counter(
                x.partition(f"/{relative[1]}")[0] for x in addresses if f"/{relative[1]}" in x and x[0] != "/"
            )
            if starts:
                return _written([f"{starts.most_common(1)[0][0]}/", path], has_slashes=True)
    ids = {str(record.get(id_path)) for record in records}
    by_shape = defaultdict(list)
    for address in dict.fromkeys(addresses):
        if any(len(word) > 3 for word in ids.intersection(re.findall(r"[^\W_]+", address))):
            by_shape[re.sub(r"[^/?=]*\d[^/?=]*", "", address)].append(address)
    links = max(by_shape.values(), key=len, default=[])
    return link_by_pattern(records, links) if len(links) * 2 > len(records) else None


def link_by_pattern(records: Sequence[Flat], links: list[str]) -> Any:
    """A `link` that puts a record's id or slug where `links` have it, if it gives nearly all of those."""
    pages = {re.split("[?#]", link)[0] for link in links}
    # Where the query is what names a page, it stays.
    pages = pages if len(pages) * 2 > len(links) else set(links)
    for page in sorted(pages)[:3]:
        for record in records:
            parts, made = _parts_of(page, record), set()
            for other in records if len(parts) > 1 else ():
                made.add("".join(str(other.get(part)) if at % 2 else part for at, part in enumerate(parts)))
            if len(made & pages) >= max(2, len(pages) * 0.8) and not re.search(
                r"['\\{}]", "".join(parts[::2])
            ):
                return _written(parts, has_slashes=any("/" in str(record[path]) for path in parts[1::2]))
    return None


def _parts_of(link: str, record: Flat) -> list[str]:
    """The texts that stay, with the paths of the record's values between them."""
    paths = {str(x): path for path, x in reversed(record.items()) if len(str(x)) > 3 and str(x) in link}
    values = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
    # The host is never a record's to give.
    start = found.end() if (found := re.match(r"https?://[^/]*", link)) else 0
    first, *parts = re.split(rf"(?<![^\W_])({values or '(?!)'})(?![^\W_])", link[start:])
    return [link[:start] + first, *(part if at % 2 else paths[part] for at, part in enumerate(parts))]


def _written(parts: list[str], *, has_slashes: bool) -> Any:
    """A template would escape a value's slashes, so such a link is joined by JMESPath."""
    if has_slashes or not parts[0].startswith(("http", "/")):
        terms = (f"to_string({part})" if at % 2 else f"'{part}'" for at, part in enumerate(parts) if part)
        return f"join('', [{', '.join(terms)}])"
    return {"template": "".join(f"{{{part}}}" if at % 2 else part for at, part in enumerate(parts))}
