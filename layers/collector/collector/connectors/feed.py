"""The `feed` connector: RSS 1.0, RSS 2.0, Atom and JSON Feed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, ClassVar, NamedTuple
from xml.etree.ElementTree import Element

from collector.connectors.contract import Coverage
from collector.connectors.paged.file_reader import FileConnector
from collector.connectors.xml_file import ElementParser
from collector.formats.json_document import Document, starts_with_object
from collector.formats.json_paths import json_path
from collector.formats.metadata import ReplyMetadata, members_around
from collector.formats.rows import ParsedReply, RecordPaths, Row, StreamedRow, WantedFile, id_of, no_id
from collector.formats.xml_stream import Record, Splitter
from collector.formats.xml_tree import link_in, xml_path
from collector.http.messages import Response
from collector.model import rawjson
from collector.model.errors import CutShort, SourceError
from collector.model.text import clip

ITEM_PATHS = [("rss", "channel", "item"), ("rss", "item"), ("RDF", "item"), ("feed", "entry")]
_JSON_ITEMS = json_path("items")


class _ItemPaths(NamedTuple):
    """Where a kind of feed keeps what it says of an item. The first path that gives a value counts."""

    ids: tuple[str, ...]
    links: tuple[str, ...]
    updated: tuple[str, ...]
    # For an id, so those that an edit leaves alone come first.
    dates: tuple[str, ...]


_IN_XML = _ItemPaths(
    ids=("guid", "id", "@about"),
    links=("link[@rel='alternate']/@href", "link"),
    updated=("updated", "modified", "pubDate", "date", "published"),
    dates=("pubDate", "published", "issued", "date", "updated", "modified"),
)
_IN_JSON = _ItemPaths(
    ids=("id",),
    links=("url", "external_url"),
    updated=("date_modified", "date_published"),
    dates=("date_published", "date_modified"),
)


class FeedConnector(FileConnector):
    """Stores each item of a feed. The feed's format says where its id, link and time are."""

    suffixes: ClassVar = (".rss", ".atom", ".xml", ".rdf", ".json")
    refused_keys = dict.fromkeys(["link", "updated"], "")

    id: Any = None
    updated: str | None = "pubDate"

    @classmethod
    def check_path(cls, path: str) -> None:
        xml_path(path)

    def coverage(self) -> Coverage:
        """Even on disk, a feed shows only its latest items."""
        return replace(super().coverage(), shows="search", is_newest_first=self.since is None)

    @cached_property
    def parser(self) -> "FeedParser":
        paths = RecordPaths(self.id or "guid", updated=self.updated)
        return FeedParser(paths, WantedFile(self.member, self.suffixes), ITEM_PATHS)


class FeedParser(ElementParser):
    """Makes a row of each item of a feed, in XML or in JSON."""

    has_a_total = False

    def is_read_whole(self, start: bytes) -> bool:
        return starts_with_object(start)

    def parse_stream(
        self, text: Iterator[bytes], state: str, metadata: ReplyMetadata
    ) -> Iterator[StreamedRow]:
        start = next(text)
        if state or not starts_with_object(start):
            return super().parse_stream(chain([start], text), state, metadata)
        rows = self._json_rows(Document(b"".join([start, *text]), _JSON_ITEMS), metadata)
        return (StreamedRow(row, None) for row in rows)

    def parse_reply(self, utf8: bytes, response: Response) -> ParsedReply:
        if not starts_with_object(utf8):
            return super().parse_reply(utf8, response)
        document = Document(utf8, _JSON_ITEMS)
        parsed = ParsedReply(find=lambda path: document.find(json_path(path)))
        parsed.rows = self._json_rows(document, parsed)
        return parsed

    def reread(self, raw: bytes) -> Row:
        return self._json_row(rawjson.parse(raw), raw) if raw.startswith(b"{") else super().reread(raw)

    def row(self, record: Record, tree: Element) -> Row:
        for link in tree.findall("link"):
            link.attrib.setdefault("rel", "alternate")  # as Atom defines it
        row = self._item(record.raw, _IN_XML, lambda path: xml_path(path).find(tree, record.ancestors))
        # The id stays the link as it is written.
        row.link = _first(_IN_XML.links, lambda path: link_in(record, tree, path)) or row.link
        return row

    def check_emptiness(self, splitter: Splitter, metadata: ReplyMetadata) -> None:
        if splitter.root != "feed" and "channel" not in splitter.siblings:
            raise SourceError("the feed has no channel", kind="shape")

    def _json_rows(self, document: Document, metadata: ReplyMetadata) -> list[Row]:
        items, reply = document.records(_JSON_ITEMS, None), document.envelope
        metadata.read(members_around(reply, ["items"]))
        if items is None:
            keys = clip(", ".join(reply), 120) if isinstance(reply, dict) else "none"
            problem = f"the reply is JSON, but no feed: {metadata.damage or f'its keys are: {keys}'}"
            raise document.not_json or SourceError(problem, kind="shape")
        rows = [self._json_row(item, raw) for item, raw in items]
        if document.not_json:
            metadata.damage = "the JSON is cut short"
        if metadata.damage and not rows:
            raise CutShort(metadata.damage)
        return rows

    def _json_row(self, item: Any, raw: bytes) -> Row:
        row = self._item(raw, _IN_JSON, partial(_in_json, item))
        row.media_type = rawjson.MEDIA_TYPE
        return row

    def _item(self, raw: bytes, paths: _ItemPaths, find: Callable[[str], Any]) -> Row:
        own_id = _first(paths.ids, find)
        is_an_address = isinstance(own_id, str) and own_id.startswith(("http://", "https://"))
        address = _first(paths.links, find) or (own_id if is_an_address else None)
        row = Row(raw=raw, link=address, updated=_first(paths.updated, find))
        # These two mean the same in every kind of feed.
        built_in = {"guid": address if own_id is None else own_id, "link": address}
        parts = [built_in[path] if path in built_in else find(path) for path in self.paths.ids]
        if None not in parts:
            row.id = id_of(parts)
        elif built_in["guid"] is not None or self.paths.ids not in (["guid"], ["link"]):
            row.problem = no_id(self.paths.ids[parts.index(None)])
        elif title := find("title"):
            row.id = id_of([title, *filter(None, [_first(paths.dates, find)])])
        else:
            row.problem = "the item has no guid, link or title"
        return row


def is_json_feed(reply: Any) -> bool:
    return isinstance(reply, dict) and "jsonfeed.org" in str(reply.get("version"))


def _first(paths: tuple[str, ...], find: Callable[[str], Any]) -> Any:
    return next((value for value in map(find, paths) if value is not None), None)


def _in_json(item: Any, path: str) -> Any:
    with suppress(ValueError):  # a path for XML
        value = json_path(path).find_or_none(item)
        return value.strip() or None if isinstance(value, str) else value
    return None
