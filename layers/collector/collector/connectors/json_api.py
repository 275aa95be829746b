"""The `json` connector: JSON, JSON Lines, or the JSON inside a web page."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, Literal

from pydantic import field_validator

from collector.connectors.contract import Context, Coverage
from collector.connectors.paged.file_reader import FileReader
from collector.connectors.paged.keys import PagedConnector
from collector.connectors.paged.page_reader import PageReader
from collector.formats import json_hints
from collector.formats.json_document import Document, parse_value, starts_with_object
from collector.formats.json_paths import JsonPath, json_path
from collector.formats.json_wrappers import unwrapped
from collector.formats.metadata import ReplyMetadata, members_around
from collector.formats.rows import (
    ParsedReply,
    RecordPaths,
    Row,
    StreamedRow,
    StreamParser,
    WantedFile,
    id_of,
    lines_of,
)
from collector.http import urls
from collector.http.messages import Response
from collector.http.settings import WEB_POLICY, ClientPolicy
from collector.http.urls import is_file_url
from collector.model import limits, rawjson
from collector.model.errors import CutShort, SourceError
from collector.model.page import Page
from collector.model.text import count, quoted

_IN_LINES = "lines"


class JsonConnector(PagedConnector):
    """Stores each item of a JSON list, as the bytes that it was sent as."""

    suffixes: ClassVar = (".json", ".jsonl", ".ndjson", ".geojson")
    keeps_cursor: ClassVar = PagedConnector.keeps_cursor | {"portal"}

    id: Any
    link: Any = None
    member: str | None = None
    records: str | None = None
    embedded: str | None = None
    # Whether it is the call behind a portal's result page, and so is polled as that page would be.
    portal: bool = False

    @classmethod
    def check_path(cls, path: str) -> None:
        json_path(path)

    @field_validator("records")
    @classmethod
    def _is_a_path(cls, records: str) -> str:
        return json_path(records).expression

    @field_validator("embedded")
    @classmethod
    def _is_a_selector(cls, embedded: str) -> str:
        from collector.formats.html_paths import checked_selector

        return checked_selector(embedded)

    def coverage(self) -> Coverage:
        return replace(super().coverage(), policy=WEB_POLICY if self._is_a_web_page else ClientPolicy())

    @property
    def _is_a_web_page(self) -> bool:
        return self.portal or self.embedded is not None

    def read(self, response: Response) -> ParsedReply:
        try:
            return super().read(response)
        except SourceError:
            if self.portal:
                from collector.formats.challenges import refuse_a_challenge

                refuse_a_challenge(response, self.encoding)
            raise

    @property
    def is_a_search(self) -> bool:
        return super().is_a_search or self._is_a_web_page

    def _shows(self) -> Literal["stock", "search", "either"]:
        if is_file_url(self.url) or self.since:
            return "stock"
        return "search" if self._is_a_web_page else "either"

    @cached_property
    def parser(self) -> "JsonParser":
        return JsonParser(
            RecordPaths(self.id, self.link, self.updated),
            WantedFile(self.member, self.suffixes),
            records=self.records,
            embedded=self.embedded,
            is_paged=self.paging is not None,
            next_page=getattr(self.paging, "path", None),
        )

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        reader = PageReader if self.paging or self.records or self._is_a_web_page else FileReader
        return reader(self, self.parser, cursor, context).pages()


@dataclass
class JsonParser(StreamParser):
    """Makes a row of each item of a JSON list, or of each line of JSON Lines."""

    media_type = rawjson.MEDIA_TYPE

    paths: RecordPaths
    wanted_file: WantedFile
    records: str | None = None
    embedded: str | None = None
    # Whether paging goes on from a reply, and by what path, so as to warn of a pointer that it misses.
    is_paged: bool = False
    next_page: str | None = None

    def is_read_whole(self, start: bytes) -> bool:
        return not starts_with_object(start)

    def parse_reply(self, utf8: bytes, response: Response) -> ParsedReply:
        if self.embedded:
            from collector.formats.embedded_json import embedded_json

            text, site_fingerprints, damage, base = embedded_json(
                utf8, self.embedded, json_path(self.records or "@"), response.url
            )
            parsed = self._read_document(text)
            for row in parsed.rows if urls.is_file_url(response.url) else ():
                row.link = urls.absolute(base, row.link)
            return replace(
                parsed, site_fingerprints=lambda: site_fingerprints, damage=parsed.damage or damage
            )
        if not self.records and starts_with_object(utf8):
            return super().parse_reply(utf8, response)
        return self._read_document(unwrapped(utf8))

    def parse_stream(
        self, text: Iterator[bytes], state: str, metadata: ReplyMetadata
    ) -> Iterator[StreamedRow]:
        """With no `records`, a text that starts with an object is JSON Lines, and any other one list."""
        start = next(text)
        if state or starts_with_object(start):
            return self._parse_lines(lines_of(chain([start], text)), metadata, is_start=not state)
        parsed = self._read_document(unwrapped(b"".join([start, *text])))
        metadata.damage = metadata.damage or parsed.damage
        return (StreamedRow(row, None) for row in parsed.rows)

    def reread(self, raw: bytes) -> Row:
        return self._row(parse_value(raw), raw)

    def _read_document(self, utf8: bytes) -> ParsedReply:
        path = json_path(self.records or "@")
        document = Document(utf8, path)
        records = document.records(path, self._keys_read)
        parsed = ParsedReply(
            rows=[self._row(*record) for record in records or ()],
            find=lambda expression: document.find(json_path(expression)),
        )
        parsed.read(members_around(document.envelope, path.leading_keys))
        if document.not_json:
            if not parsed.rows:
                raise document.not_json
            parsed.damage = "the JSON is cut short"
        if records is None:
            raise json_hints.no_list(self.records, document.envelope)
        if (parents := path.projected_from()) and (dropped := len(document.find(parents)) - len(parsed.rows)):
            problem = (
                f"records = {quoted(path.expression)} finds nothing in {count(dropped, 'item')} of the list"
            )
            if not parsed.rows:
                raise SourceError(problem, kind="shape")
            parsed.warnings.append(problem)
        # Paging must count the rows that a filter leaves out, or it would stop or slip.
        if unfiltered := path.unfiltered():
            parsed.unfiltered = [self._row(*record) for record in document.records(unfiltered, None) or ()]
        pointer = self.next_page
        if not self.is_paged or (pointer and json_hints.is_absent(json_path(pointer), document.envelope)):
            parsed.note_unfollowed(json_hints.unfollowed_pointers(document.envelope))
        return parsed

    def _parse_lines(
        self, lines: Iterator[bytes], metadata: ReplyMetadata, *, is_start: bool
    ) -> Iterator[StreamedRow]:
        end = 0
        for line in self._known_to_be_lines(lines) if is_start else lines:
            end += len(line)
            if raw := line.strip():
                try:
                    row = self._row(value := parse_value(raw), raw)
                    if row.problem:  # a stream has no other place for an error
                        metadata.read(
                            member for member in members_around(value, ()) if "error" in member[0].lower()
                        )
                    del value  # a giant one must not outlast its share of the memory
                except ValueError:
                    if raw.startswith(b"{") and not line.endswith((b"\n", b"\r")):
                        raise CutShort("the last line of JSON is cut short") from None
                    row = Row(raw=raw, problem="the line is not JSON")
                except RecursionError:
                    row = Row(raw=raw, problem=str(limits.too_deep()))
                yield StreamedRow(row, end, _IN_LINES)

    def _known_to_be_lines(self, lines: Iterator[bytes]) -> Iterator[bytes]:
        """Refuses a single object, which is an envelope or an error, unless it plainly is one record."""
        head: list[bytes] = []
        filled: list[bytes] = []
        while len(filled) < 2 and (line := next(lines, None)):
            head.append(line)
            filled += filter(bytes.strip, [line])
        if len(filled) == 2 and _is_an_object(filled[0]):
            return chain(head, lines)
        size = 0
        for line in lines:
            size = limits.held_record(size + len(line))
            head.append(line)
        document = Document(b"".join(head), json_path("[]"))
        if document.not_json:
            raise document.not_json
        reply = document.envelope
        holds_records = any(
            isinstance(value, list) and any(not self._row(item, b"{}").problem for item in value[:1])
            for _, value in json_hints.shallow_items(reply)
        )
        is_an_error = any(reply.get(key) for key in ("error", "errors"))
        if len(filled) > 1 or holds_records or is_an_error or self._row(reply, filled[0]).problem:
            raise json_hints.no_list(None, reply)
        return iter(head)

    @cached_property
    def _compiled_paths(self) -> tuple[list[JsonPath], JsonPath | None]:
        return [json_path(path) for path in self.paths.ids], json_path(
            self.paths.updated
        ) if self.paths.updated else None

    @cached_property
    def _keys_read(self) -> frozenset[str] | None:
        """The members of a record that its paths start from, if they are plain enough to tell."""
        paths = [json_path(path) for path in (*self.paths.ids, *self.paths.links, self.paths.updated) if path]
        starts = [path.keys[0] if path.keys else None for path in paths]
        return None if None in starts else frozenset(map(str, starts))

    def _row(self, value: Any, raw: bytes) -> Row:
        id_paths, updated = self._compiled_paths
        found = id_paths[0].find_or_none(value) if len(id_paths) == 1 else None
        link = self.paths.link and self.paths.link_by(lambda path: json_path(path).find_or_none(value))
        row = Row(raw, found, link, updated and updated.find_or_none(value))
        if type(found) not in (str, int):
            parts = [path.find_or_none(value) for path in id_paths]
            if float in map(type, parts):  # parsed again to get its exact digits
                parts = [path.find_or_none(rawjson.parse(raw)) for path in id_paths]
            row.id = id_of(parts)
            row.problem = json_hints.no_id_in(value, id_paths[parts.index(None)]) if None in parts else None
        return row


def _is_an_object(line: bytes) -> bool:
    try:
        return isinstance(parse_value(line), dict)
    except (ValueError, RecursionError):
        return False
