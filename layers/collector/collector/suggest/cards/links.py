"""Which of a block's links leads to its listing."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from collector.model.words import Terms
from collector.suggest.cards.outline import HEADINGS, Block, Outline
from collector.suggest.vocabulary import DECORATIONS, FACT_NAMES

_LINK_ATTRIBUTE = re.compile(r"href|(data-|ng-)?([\w-]*-)?(href|url|link|permalink)|data-(to|path)|to")
_ADDRESS = re.compile(r"(?:https?:)?(?://([^/?#]*))?([^?#]*)\??([^#]*)(#!?/.*)?.*", re.DOTALL)
_NOT_A_PAGE = re.compile(
    r"(?!https?:)[a-z]+:|#(?!!?/)|.*(\{\{|\.(jpe?g|png|webp|gif|svg|avif)\b)", re.IGNORECASE
)
# These differ from card to card too, but lead to no listing.
_ELSEWHERE = re.compile(
    r"(https?:)?//([\w-]+\.)*(twitter\.com|x\.com|whatsapp\.com|wa\.me|t\.me|pinterest|linkedin|youtube|maps\.)"
    r"|.*(/sharer?\b|\bgoogle\.[a-z.]+/maps)"
)
# What can be done to a listing, and who offers it.
_SIDE_LINKS = Terms(
    "bookmark*, favo*, wishlist, watchlist, merk*, save, share, sharer, report, contact*, kontakt*, login",
    "compare, print, mortgage, agent, agents, agency, agencies, branch, broker*, profile, user, maps",
)
# A listing is shown this often at most: as a feature, in the list, and for another size of screen.
_MOST_COPIES = 3
# A path with a number in it and more queries than this is a program's, and not one listing's.
_MOST_TRACKED_QUERIES = 8


class LinkShape(NamedTuple):
    """What most links to pages of one kind have in common."""

    host: str
    depth: int
    has_number: bool
    has_query: bool


class Link(NamedTuple):
    """An address in an attribute."""

    block: Block
    attribute: str
    written: str
    # The same for all links to one page, whatever they add to track the click.
    target: str
    shape: LinkShape
    # The same for the link that has the same job in another card.
    kind: tuple[str, ...]
    # How much it looks like the way into a listing.
    weight: float


class Links:
    """The links of a page."""

    def __init__(self, outline: Outline) -> None:
        found = [(block, *pair) for block in outline.blocks for pair in _addresses(block)]
        self._queries: dict[str, set[str]] = defaultdict(set)
        for _, _, written in found:
            _, path, query = _parts(written)
            self._queries[path].add(query)
        self._links = [_link(*each, self.target_of(each[-1])) for each in found]
        self._starts = [link.block.start for link in self._links]

    def target_of(self, written: str) -> str:
        """The page that a link leads to. It has a query only if that names it, as in "show.php?id=7"."""
        _, path, query = _parts(written)
        most_queries = _MOST_TRACKED_QUERIES if re.search(r"\d{3}", path) else 2 if path.count("-") > 3 else 0
        return f"{path}?{query}" if query and len(self._queries[path]) > most_queries else path

    def inside(self, block: Block) -> list[Link]:
        return self._links[bisect_left(self._starts, block.start) : bisect_left(self._starts, block.end)]

    def own(self, blocks: Sequence[Block]) -> dict[Block, Link]:
        """For each block that has one, its weightiest link to a page that the others do not link to."""
        inside = {block: self.inside(block) for block in blocks}
        sharers = Counter(target for links in inside.values() for target in {link.target for link in links})
        # Some agents have only one listing on the page, but links of their kind are shared by others.
        uses = Counter(kind for links in inside.values() for kind, _ in {(x.kind, x.target) for x in links})
        pages = Counter(kind for kind, _ in {(x.kind, x.target) for links in inside.values() for x in links})
        most_sharers = max(1, min(_MOST_COPIES, len(blocks) // 2))
        chosen = {}
        for block, links in inside.items():
            weights: dict[str, float] = defaultdict(float)
            unshared = [link for link in links if sharers[link.target] <= most_sharers]
            for link in unshared:
                coverage = min(1, uses[link.kind] / len(blocks))
                weights[link.target] += (
                    link.weight * (pages[link.kind] / uses[link.kind]) ** 4 * (1 + coverage)
                )
            if unshared:
                chosen[block] = max(unshared, key=lambda link: (weights[link.target], link.weight))
        return chosen


def _addresses(block: Block) -> Iterator[tuple[str, str]]:
    for name, value in block.attributes.items():
        is_named = _LINK_ATTRIBUTE.fullmatch(name) or (
            name == "content" and block.attributes.get("itemprop") == "url"
        )
        written = (value or "").strip() if is_named else ""
        if (
            written
            and (name == "href" or re.match(r"/|https?:", written))
            and not (_NOT_A_PAGE.match(written) or _ELSEWHERE.match(written))
        ):
            yield name, written


def _parts(written: str) -> tuple[str, str, str]:
    match = _ADDRESS.fullmatch(written)
    assert match  # it matches anything
    return (match[1] or "").lower().removeprefix("www."), match[2].strip("/") + (match[4] or ""), match[3]


def _link(block: Block, attribute: str, written: str, target: str) -> Link:
    host, path, _ = _parts(written)
    has_number = bool(re.search(r"\d{3}", target))
    is_a_title = any(inner.tag in HEADINGS for inner in (*block.blocks[:50], block.parent) if inner)
    is_worded = max(block.characters, len(block.label)) > 20
    # An empty link is stretched over the whole card.
    is_a_cover = block.tag == "a" and not (block.pieces or block.children)
    is_a_logo = block.has_image and any(DECORATIONS.are_in(inner.names) for inner in block.blocks[:4])
    weight = 1.0 + has_number + 2 * is_a_title + block.has_price + is_worded + is_a_cover
    weight += block.has_image and not is_a_logo
    folder = path.rpartition("/")[0]
    if any(terms.are_in(folder or path[:12]) for terms in (_SIDE_LINKS, FACT_NAMES["agent"])):
        weight /= 5
    shape = LinkShape(host, path.count("/"), has_number, "?" in target)
    kind = (host, re.sub(r"\d.*", "", folder.partition("/")[0]), *block.kind)
    return Link(block, attribute, written, target, shape, kind, weight)


def is_like_a_listing_link(address: str, links: Iterable[Link]) -> bool:
    """Whether an address could be one more of these links: as deep, in one folder, with as long a number."""

    def pattern(written: str) -> tuple[str, int, int]:
        path = _parts(written)[1]
        digits = max(map(len, re.findall(r"\d{6,}", path)), default=0)
        return path.rpartition("/")[0].partition("/")[0], path.count("/"), digits

    return pattern(address)[-1] > 0 and pattern(address) in {pattern(link.written) for link in links}
