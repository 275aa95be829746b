"""The `xml` connector: the elements at one path of an XML document."""

import json
import re
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar
from xml.etree.ElementTree import Element

import msgspec
from pydantic import field_validator

from collector.connectors.paged.file_reader import FileConnector
from collector.formats.metadata import ReplyMetadata
from collector.formats.rows import (
    ParsedReply,
    RecordPaths,
    Row,
    StreamedRow,
    StreamParser,
    WantedFile,
    id_of,
    no_id,
)
from collector.formats.xml_stream import (
    ANY_NAME,
    XML_BASE,
    Open,
    Record,
    Splitter,
    local_name,
    may_hide_records,
)
from collector.formats.xml_tree import MEDIA_TYPE, link_in, parse_tree, tree_of, xml_path
from collector.http.messages import Response
from collector.model.errors import SourceError
from collector.model.text import clip, closest, quoted

_PARTIAL_OPENIMMO = re.compile(rb"""<(\w+:)?uebertragung\b[^<>]*\bumfang\s*=\s*["']TEIL""")
_REFUSALS = ("error", "errors", "fault")


class XmlConnector(FileConnector):
    """Stores each element at a path, as the bytes that it was sent as."""

    suffixes: ClassVar = (".xml",)

    id: Any
    link: Any = None
    records: str

    @classmethod
    def check_path(cls, path: str) -> None:
        xml_path(path)

    @field_validator("records")
    @classmethod
    def _is_an_element_path(cls, records: str) -> str:
        if not re.fullmatch(r"/?([\w.:-]+|\*)(/([\w.:-]+|\*))*", records):
            raise ValueError('must name each element from the root down, as "/root/property" or "/root/*"')
        return records

    @cached_property
    def parser(self) -> "XmlParser":
        paths = RecordPaths(self.id, self.link, self.updated)
        steps = tuple(map(local_name, self.records.strip("/").split("/")))
        return XmlParser(paths, WantedFile(self.member, self.suffixes), [steps], self.records)


@dataclass
class ElementParser(StreamParser):
    """Makes a row of each XML element at `record_paths`. `xml` and `feed` each say how."""

    media_type = MEDIA_TYPE

    paths: RecordPaths
    wanted_file: WantedFile
    record_paths: list[tuple[str, ...]]

    @abstractmethod
    def row(self, record: Record, tree: Element) -> Row: ...

    def check_emptiness(self, splitter: Splitter, metadata: ReplyMetadata) -> None:
        """Fails or warns, if need be, when the document has the right root and no record."""

    def parse_stream(
        self, text: Iterator[bytes], state: str, metadata: ReplyMetadata
    ) -> Iterator[StreamedRow]:
        splitter = Splitter(self.record_paths, tuple(Open(*element) for element in json.loads(state or "[]")))
        paths = [xml_path(path) for path in (*self.paths.ids, *self.paths.links, self.paths.updated) if path]
        wanted = {path.key for path in paths if path.levels_up} | {XML_BASE}
        for record in splitter.records(text):
            row = self.row(record, tree := tree_of(record))
            if record.damage:
                # Or else a listing would seem to be gone.
                if row.problem or may_hide_records(record.raw, is_of_any_name=self._takes_any_name):
                    metadata.damage = "not every id in a damaged record can be read"
                row.problem = record.damage
            elif row.problem and self._stands_beside_the_records(tree, metadata):
                splitter.siblings[tree.tag] = None
                continue
            del tree  # a giant one must not outlast its share of the memory
            kept = [
                (above.tag, {key: value for key, value in above.values.items() if key in wanted})
                for above in record.ancestors
            ]
            state = msgspec.json.encode(kept).decode()
            yield StreamedRow(row, record.end if record.ancestors else None, state)
        metadata.read(splitter.around.items())
        if splitter.has_text_after_the_root:
            metadata.warnings.append("there is more after the end of the XML, which was not read")
        if not state:
            self.check_emptiness(splitter, metadata)

    @property
    def _takes_any_name(self) -> bool:
        return self.record_paths[0][-1] == ANY_NAME

    def _stands_beside_the_records(self, tree: Element, metadata: ReplyMetadata) -> bool:
        """Whether an element with no id is no record.

        A "*" also finds such as <generated>, <total> and <error>.
        """
        if not self._takes_any_name:
            return False
        metadata.read([(tree.tag, " ".join(tree.itertext()).strip() or " ".join(tree.attrib.values()))])
        return not (len(tree) or tree.attrib) or tree.tag.lower() in _REFUSALS

    def reread(self, raw: bytes) -> Row:
        return self.row(Record(raw, 0, ()), parse_tree(raw))

    def parse_reply(self, utf8: bytes, response: Response) -> ParsedReply:
        parsed = super().parse_reply(utf8, response)
        root = cache(lambda: _root_of(utf8, parsed.rows))
        parsed.find = lambda path: xml_path(path).find(root())
        parsed.find_link = lambda path: link_in(Record(utf8, 0, ()), root(), path)
        return parsed


@dataclass
class XmlParser(ElementParser):
    """Reads each element by the paths that the user gives."""

    records: str

    def is_incremental(self, start: bytes) -> bool:
        return _PARTIAL_OPENIMMO.search(start) is not None

    def row(self, record: Record, tree: Element) -> Row:
        def find(path: str | None) -> str | None:
            return xml_path(path).find(tree, record.ancestors) if path else None

        parts = [find(path) for path in self.paths.ids]
        problem = _no_id_in(tree, self.paths.ids[parts.index(None)]) if None in parts else None
        link = self.paths.link_by(find, lambda path: link_in(record, tree, path))
        return Row(record.raw, id_of(parts), link, find(self.paths.updated), problem=problem)

    def check_emptiness(self, splitter: Splitter, metadata: ReplyMetadata) -> None:
        """Fails if the records seem to go by another name, or an error stands in their place."""
        *above, name = self.record_paths[0]
        problem = f"no element at records = {quoted(self.records)}"
        if match := closest(name, splitter.siblings):
            raise SourceError(f'{problem}. Try records = "/{"/".join([*above, match])}"', kind="shape")
        if refusal := next((tag for tag in splitter.siblings if tag.lower() in _REFUSALS), None):
            words = f": {clip(splitter.around[refusal], 200)}" if refusal in splitter.around else ""
            raise SourceError(f"{problem}. The reply has <{refusal}> instead{words}", kind="shape")
        if splitter.siblings or not splitter.has_met_a_parent:
            metadata.warnings.append(f"{problem}. In its place: {', '.join(splitter.siblings) or 'nothing'}")


def _root_of(utf8: bytes, rows: list[Row]) -> Element:
    """The whole reply, less the records that are kept aside, since one may not parse."""
    parts, at = [], 0
    for row in rows:
        if (start := utf8.find(row.raw, at)) >= 0:
            parts.append(utf8[at : start if row.problem else start + len(row.raw)])
            at = start + len(row.raw)
    try:
        return parse_tree(b"".join([*parts, utf8[at:]]), may_be_cut=True)
    except ValueError as error:
        raise SourceError(f"paging cannot read the XML: {error}", kind="shape") from None


def _no_id_in(tree: Element, path: str) -> str:
    names = [*(child.tag for child in tree), *(f"@{name}" for name in tree.attrib)]
    match = closest(path, names) or next((x for x in names if x.lower() in ("ref", "id", "@id")), None)
    return no_id(path) + (f". Try id = {quoted(match)}" if match and match != path else "")
