"""The simple selectors that an element answers to, and how likely each is to break at the next deploy."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from collector.suggest.vocabulary import ANY_FACT, FACT_NAMES, LISTINGS

# Costs. Only their order and rough distances matter.
LABELLED = 1.0  # put there for tests or for search engines
SEMANTIC = 2.0  # named for what it holds
NAMED = 3.0
PLAIN_TAG = 4.0
STYLING = 5.0  # named for how it looks, or for a state
GENERATED = 9.0  # made by a build tool

FRAGILE = "it rests on a generated class name, which may change when the site is next deployed."

_SEMANTIC_TAGS = {"article", "address", "main", "h1", "h2", "h3", "h4", "h5", "h6"}
_IDENTIFIER = re.compile(r"-?[A-Za-z_][\w-]*", re.ASCII)
_LABELLING_ATTRIBUTE = re.compile(r"item(prop|type)|(data-)?(.*-)?(test|qa|cy|e2e|automation|selenium).*")
_FRAMEWORK_ATTRIBUTE = re.compile(r"data-(v-|react|astro|svelte|ng-|bind|emotion|styled|n-|swiper|slick).*")
_WORDY_VALUE = re.compile(r"(?!true$|false$)[^\W\d][^\d\"\\{}<>@]{1,59}")
# The words that start a value such as "listing-4711".
_PREFIX = re.compile(r"([A-Za-z][A-Za-z_.:-]{2,}[_.:-]|[A-Za-z]{4,}(?=\d+$))[^\s_.:-]*\d")
_ICON = re.compile(r"(?:^|svg)#([\w-]{3,})$|/([A-Za-z_-]{3,30})(?:\.\w+)?\.(?:svg|png)$")
_TOOL_PREFIX = re.compile(r"(css|sc|jsx|jss|svelte|astro|emotion|styled|tss|ng-tns|atm)[-_\d].*")
_STYLING_CLASS = re.compile(
    r"(\w{1,3}-)?-?([mp][trblxyse]?|[whzd]|col|gap|g|text|bg|font|border|rounded|shadow|flex|grid|items|justify"
    r"|align|self|order|top|left|right|bottom|inset|space|min|max|overflow|position|leading|tracking|cursor"
    r"|opacity|transition|duration|line|whitespace|float|pull|is|has|object|aspect|margin|padding|color|drop|will)-.*"
    r"|flex|grid|row|col|block|inline.*|relative|absolute|hidden|border|rounded|shadow|truncate|clearfix|group"
    r"|container|active|selected|odd|even|first|last|bold|small|large|uppercase|grow|visible|lazy.*|.*loaded"
)


class Selector(NamedTuple):
    """A selector, with what it costs to rely on it."""

    cost: float
    css: str


def tag_selector(tag: str) -> Selector:
    if not _IDENTIFIER.fullmatch(tag):
        return Selector(STYLING, "*")
    return Selector(SEMANTIC + 0.5 if tag in _SEMANTIC_TAGS or "-" in tag else PLAIN_TAG, tag)


def selectors_of_attributes(attributes: Mapping[str, str | None]) -> list[Selector]:
    """The selectors of an element's attributes. Each can follow a tag, or another, with no space between."""
    selectors = [
        selector for name in (attributes.get("class") or "").split() for selector in _class_selectors(name)
    ]
    for name, value in attributes.items():
        if name != "class":
            selectors += _attribute_selectors(name, (value or "")[-100:])
    return list(dict.fromkeys(selectors))


@lru_cache(maxsize=1 << 14)
def _class_selectors(name: str) -> tuple[Selector, ...]:
    if not _IDENTIFIER.fullmatch(name):
        return ()
    if _STYLING_CLASS.fullmatch(name):
        return (Selector(STYLING, f".{name}"),)
    parts = re.split(r"(_{2,}|-{2,}|-sc-|_(?=[^_]*$))", name)
    if not (_TOOL_PREFIX.fullmatch(name) or any(map(_is_hash, parts[::2]))):
        return (Selector(_cost_of_name(name), f".{name}"),)
    fragments = () if _TOOL_PREFIX.fullmatch(name) else _fragments(parts)
    return (
        Selector(GENERATED, f".{name}"),
        *(Selector(_cost_of_name(f) + 1, f'[class*="{f}"]') for f in fragments),
    )


@lru_cache(maxsize=1 << 14)
def is_only_styling(name: str) -> bool:
    """Whether a class, such as "drop-shadow" or "before:block", says nothing of what its element holds."""
    is_styling = ":" in name or _STYLING_CLASS.fullmatch(name)
    return bool(is_styling) and name != "line-through" and not FACT_NAMES["price"].are_in(name)


def icon_named_by(attribute: str, value: str) -> str | None:
    """The name of an icon's file or symbol, as the "bed" of "/icons/bed.svg"."""
    found = _ICON.search(value) if attribute in ("src", "href", "xlink:href") else None
    return found and (found[1] or found[2])


def _fragments(parts: list[str]) -> Iterator[str]:
    """What a programmer wrote of a name such as "Card_price__x7Kq2", which lies between the hashes."""
    masked = "".join("\0" if at % 2 == 0 and _is_hash(part) else part for at, part in enumerate(parts))
    yield from (fragment for fragment in masked.split("\0") if len(fragment.strip("_-")) > 3)


def _is_hash(part: str) -> bool:
    if re.search(r"\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z]|^\d+[A-Za-z]{2}|\d{4}|[A-Z].*[a-z].*\d", part):
        return True
    if re.fullmatch(r"(?=.*\d)(?=.*[a-f])[a-f\d]{5,}|(?=.*\d)(?=.*[A-Z])(?=.*[a-z])\w{5}", part):
        return True
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", part)
    is_choppy = "-" not in part and len(words) > 1 and sum(map(len, words)) < len(words) * 2.7
    return is_choppy or any(re.search(r"^[^aeiouyAEIOUY]{5}|q[^u]\w", word) for word in words)


def _cost_of_name(name: str) -> float:
    is_telling = LISTINGS.are_in(name) or ANY_FACT.are_in(name)
    # A modifier, as in "card--featured", is likelier to be missing from tomorrow's cards.
    return (SEMANTIC if is_telling else NAMED) + (0.5 if re.fullmatch(r".*\w--\w+", name) else 0)


@lru_cache(maxsize=1 << 14)
def _attribute_selectors(name: str, value: str) -> tuple[Selector, ...]:
    if icon := icon_named_by(name, value):
        return (Selector(NAMED, f'[{name.replace("xlink:", "")}*="{icon}"]'),)
    if name == "alt" and ANY_FACT.are_in(value) and re.fullmatch(r"(?:[^\W\d]| ){2,20}", value):
        return (Selector(PLAIN_TAG, f'[alt="{value}"]'),)
    is_labelling = _LABELLING_ATTRIBUTE.fullmatch(name)
    is_data = name.startswith("data-") and not _FRAMEWORK_ATTRIBUTE.fullmatch(name)
    if not _IDENTIFIER.fullmatch(name) or not (
        is_labelling or is_data or name in ("id", "role", "title", "aria-label", "name")
    ):
        return ()
    cost = LABELLED if is_labelling else NAMED + 0.2 if is_data or name == "id" else PLAIN_TAG
    selectors = []
    if is_data:
        is_telling = name.endswith("id") or _cost_of_name(name) == SEMANTIC
        is_generic = is_labelling and name.count("-") < 3
        selectors.append(
            Selector(STYLING if is_generic else SEMANTIC + 0.2 if is_telling else PLAIN_TAG, f"[{name}]")
        )
    if name == "id" and _IDENTIFIER.fullmatch(value) and _WORDY_VALUE.fullmatch(value):
        selectors.append(Selector(GENERATED if _is_hash(value) else SEMANTIC, f"#{value}"))
    elif _WORDY_VALUE.fullmatch(value) and value.isprintable():
        selectors.append(Selector(cost, f'[{name}="{value}"]'))
    elif prefix := _PREFIX.match(value):
        selectors.append(Selector(cost + 0.5, f'[{name}^="{prefix[1]}"]'))
    return tuple(selectors)
