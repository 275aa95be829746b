"""The `jsonld` connector: a page's schema.org nodes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from collector.connectors.contract import Context
from collector.connectors.paged.keys import PagedConnector
from collector.connectors.paged.page_reader import PageReader
from collector.formats import html_document
from collector.formats.html_paths import html_path
from collector.formats.linked_data import Node, bare_type, linked_data_in, types_of
from collector.formats.rows import ParsedReply, Parser, Row
from collector.http import urls
from collector.http.messages import Response, shows_its_end
from collector.model import rawjson
from collector.model.errors import CutShort
from collector.model.page import Page
from collector.model.text import digest
from collector.model.times import parse_time


class JsonLdConnector(PagedConnector):
    """Stores each schema.org node of the wanted types."""

    reads_web_pages: ClassVar[bool] = True
    refused_keys = dict.fromkeys(["id", "link", "updated", "since", "date_order"], "")

    types: tuple[str, ...] = ()

    @classmethod
    def check_path(cls, path: str) -> None:
        html_path(path)

    @cached_property
    def parser(self) -> "JsonLdParser":
        return JsonLdParser(self.types, tuple(self.params), self.has_more)

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        return PageReader(self, self.parser, cursor, context).pages()


@dataclass
class JsonLdParser(Parser):
    """Makes a row of each schema.org node in a page."""

    media_type = rawjson.MEDIA_TYPE

    types: tuple[str, ...]
    param_names: tuple[str, ...]
    has_more: str | None

    def parse_reply(self, utf8: bytes, response: Response) -> ParsedReply:
        page, unclosed = html_document.parse_to_its_end(utf8, shows_its_end=shows_its_end(response.headers))
        data = linked_data_in(page)
        nodes = data.nodes([bare_type(name) for name in self.types])
        if not nodes:
            present = ", ".join(sorted({name for node in data.every_node() for name in types_of(node)}))
            wanted = f"node of types = {list(self.types)}" if present else "readable JSON-LD"
            hint = f"Its types are: {present}" if present else "The site may be refusing this client"
            problem = f"no {wanted} in {html_document.describe(page)}"
            if unclosed:
                raise CutShort(f"{problem}, which is cut short")
            raise html_document.no_records(problem, page, response.url, hint)
        canonical = html_document.canonical_of(page, response.url) or self._own_address(response)
        parsed = html_document.parsed_page([], page, response.url, self.has_more)
        parsed.rows += _rows(nodes, canonical, parsed.warnings.append)
        parsed.rows += [Row(raw=text, problem="the JSON-LD block is not JSON") for text in data.broken]
        parsed.damage = "the page is cut short" if unclosed else None
        parsed.ends_between_records = not data.broken and html_document.ends_after_a_tag(utf8)
        return parsed

    def reread(self, raw: bytes) -> Row:
        """A row of what the node itself says. A link that its page gave it is not in `raw`."""
        return Row(raw=raw, link=_own_link(Node(rawjson.parse(raw), raw, None)))

    def _own_address(self, response: Response) -> str:
        """The page's URL without `params`, which may hold a key."""
        return urls.with_params(response.url, dict.fromkeys(self.param_names))


def _rows(nodes: list[Node], canonical: str, warn: Callable[[str], None]) -> list[Row]:
    by_id: dict[str, dict[bytes, Node]] = defaultdict(dict)
    for node in nodes:
        sharing = by_id[_own_id(node, canonical) or canonical]
        if not (node.was_escaped and node.raw in sharing):
            sharing[node.raw] = node
    return [
        Row(
            raw=node.raw,
            id=shared_id + suffix,
            link=urls.absolute(canonical, _own_link(node)) or canonical,
            time=parse_time(node.value.get("dateModified") or node.value.get("datePosted")),
        )
        for shared_id, sharing in by_id.items()
        for node, suffix in zip(sharing.values(), _suffixes(list(sharing.values()), warn), strict=True)
    ]


def _suffixes(nodes: list[Node], warn: Callable[[str], None]) -> list[str]:
    """What tells each node from those with the same id.

    An escaped node has no say in the ids of the others. Listings are stored under those ids, and no alias
    could find them again, since a stored node does not show what else its page held.
    """
    among_all = _told_apart(nodes, warn)
    if not any(node.was_escaped for node in nodes):
        return among_all
    plain = iter(_told_apart([node for node in nodes if not node.was_escaped], warn))
    return [own if node.was_escaped else next(plain) for node, own in zip(nodes, among_all, strict=True)]


def _told_apart(nodes: list[Node], warn: Callable[[str], None]) -> list[str]:
    """What tells apart nodes that share an id. Never their position, which another would take over."""
    if len(nodes) == 1:
        return [""]
    kinds = [types_of(node.value)[0] for node in nodes]
    names = [digest(rawjson.encode([node.value.get("name"), node.value.get("address")])) for node in nodes]
    suffixes = []
    for node, kind, name in zip(nodes, kinds, names, strict=True):
        if kinds.count(kind) > 1 and names.count(name) > 1:
            warn(
                "some nodes have no id, URL, name or address of their own, so an edited one will count as new"
            )
        suffixes.append(
            kind if kinds.count(kind) == 1 else name if names.count(name) == 1 else digest(node.raw)
        )
    return [f"#{suffix}" for suffix in suffixes]


def _own_link(node: Node) -> str | None:
    """The node's URL, which result pages often put on the list's item, or on the offer."""
    list_item = node.parent if node.parent and "ListItem" in types_of(node.parent) else None
    offers = node.value.get("offers")
    for holder in (node.value, list_item, offers[0] if isinstance(offers, list) and offers else offers):
        if isinstance(holder, dict) and isinstance(url := holder.get("url"), str) and url.strip():
            return url.strip()
    return None


def _own_id(node: Node, canonical: str) -> str | None:
    written = node.value.get("@id")
    is_named = isinstance(written, str) and written.strip() and not written.startswith("_:")
    if address := str(written).strip() if is_named else _own_link(node):
        return urls.joined(canonical, address)
    for key in ("identifier", "sku", "productID"):
        if isinstance(value := node.value.get(key), str | int) and str(value).strip():
            return str(value)
    return None
