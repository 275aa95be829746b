"""Fetches the start of what the user named, or of each part of it if it is an archive."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from itertools import chain, starmap
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from collector.config.file import as_url
from collector.config.mistakes import Mistake
from collector.config.secrets import look_up_secret
from collector.connectors.csv_file import CsvConnector
from collector.connectors.feed import FeedConnector
from collector.connectors.json_api import JsonConnector
from collector.formats.json_wrappers import is_wrapped
from collector.formats.metadata import ReplyMetadata
from collector.formats.packing import is_a_workbook, is_zip, open_member, refuse_other_packing
from collector.formats.rows import WantedTable
from collector.formats.zip_archive import ZipArchive, spooled
from collector.http import urls
from collector.http.client import Client
from collector.http.decoding import Charset, Transcoder, detect
from collector.http.hosts import Hosts
from collector.http.messages import Headers
from collector.http.robots import Disallowed
from collector.http.settings import ClientPolicy, HttpSettings
from collector.model import limits
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError, SourceError
from collector.model.secrets import Secrets
from collector.model.text import clip, count
from collector.suggest.columns import Column, Evidence, reads_as_names
from collector.suggest.country import countries_of_links

_SAMPLE_BYTES = 16 * limits.MB
_UTF8 = Charset("utf-8")
_SUFFIXES = (*CsvConnector.suffixes, *JsonConnector.suffixes, *FeedConnector.suffixes)
_MOST_TRIED = 12
_LITERAL = re.compile(r'"([^"]*)"|\[\$([^\]-]*)[^\]]*\]|\\(.)|[_*].|\[[^\]]*\]|([$€£¥])')
_ANY_TABLE = WantedTable(
    sheet=None,
    is_header=lambda cells: reads_as_names(_from_the_first_filled(cells)),
    is_id=lambda name: False,
    is_link=lambda name: Column(name, []).is_link,
    described="a header",
)


@dataclass(frozen=True)
class Sample:
    """The start of a reply or a file, as text."""

    url: str
    utf8: bytes = b""
    headers: Headers = field(default_factory=dict)
    charset: Charset = _UTF8
    is_whole: bool = True
    # The keys that it takes to get it.
    options: dict[str, Any] = field(default_factory=dict)
    # What it is called, if it is a file in an archive or a sheet.
    part: str | None = None
    is_a_sheet: bool = False
    # What reading a sheet has brought to light.
    warnings: Sequence[str] = ()
    # For a sheet: by the name of a column, the unit or currency that its number format shows.
    units: Mapping[str, str] = field(default_factory=dict)
    # For the reply to a script's call, the page that made it.
    page: str | None = None

    def count(self, number: int, noun: str) -> str:
        """How many records its source has, as "12 rows", or "over 12 rows" if the rest were not read."""
        return ("" if self.is_whole else "over ") + count(number, noun)

    @property
    def evidence(self) -> Evidence:
        """What its address hints at. The folders above a file say nothing of it."""
        address = unquote(self.url.rpartition("/")[2] if urls.is_file_url(self.url) else self.url)
        return Evidence([address], countries_of_links([self.url]))


# A sample without its text, and the chunks to read that from.
_Unread = tuple[Sample, Iterator[bytes]]


def take_samples(target: str, allow_private: Sequence[str] | None = None) -> Iterator[Sample]:
    """One, or one for each part of an archive that could hold the records."""
    if allow_private is not None and not urls.is_web_url(target.strip()):
        raise ConfigError(f"{urls.shown(target)}: give an address that starts with http:// or https://")
    try:
        url = as_url(target.strip(), Path.cwd())
    except Mistake as mistake:
        raise ConfigError(f"{target}: {mistake.problem}") from None
    if not (urls.is_web_url(url) or urls.is_file_url(url)) or "@" in urlsplit(url).netloc:
        raise ConfigError(
            f"{urls.shown(target)}: name a file, or an http or https URL with no credentials in it"
        )
    if urls.is_file_url(url):
        # Absolute, so that it holds wherever the output is saved.
        yield from _fetch(
            url, {"url": url if urls.is_file_url(target) else str(Path(target.strip()).resolve())}
        )
        return
    if allow_private is not None:
        yield from _fetch(url, {"url": url, "allow_private": list(allow_private)})
        return
    try:
        yield from _fetch(url, {"url": url})
        return
    except SourceError as error:
        if error.kind != "address":
            raise
    # The user typed this host, so it may be private. One that it redirects to still may not.
    yield from _fetch(url, {"url": url, "allow_private": [urlsplit(url).hostname]})


def is_allowed_by_robots(sample: Sample) -> bool:
    with _client(sample.url, sample.options) as client:
        try:
            if urls.is_web_url(sample.url):
                client.check_robots(sample.url)
        except SourceError as error:
            return not isinstance(error, Disallowed)
    return True


def _client(url: str, options: dict[str, Any]) -> closing[Client]:
    settings = HttpSettings(allow_private=options.get("allow_private", ()))
    return closing(Client(url, settings, ClientPolicy(), Secrets(look_up_secret), Deadline(), Hosts()))


def _fetch(url: str, options: dict[str, Any]) -> Iterator[Sample]:
    with _client(url, options) as client, client.stream(url) as stream:
        refuse_other_packing(first := next(stream.chunks, b""))
        chunks = chain([first], stream.chunks)
        if is_zip(first):
            yield from starmap(_read, _parts_of(Sample(url, options=options), chunks))
            return
        sample = _read(Sample(url, headers=stream.headers, options=options), chunks)
    yield sample  # once its connection is closed


def _read(sample: Sample, chunks: Iterator[bytes]) -> Sample:
    data, is_whole = bytearray(), True
    for chunk in chunks:
        if len(data) >= _SAMPLE_BYTES and (len(data) >= limits.BODY_BYTES or not _is_one_json_document(data)):
            is_whole = False
            break
        data += chunk
    charset = detect(start := bytes(data), content_type=sample.headers.get("Content-Type", ""))
    utf8 = Transcoder(charset).feed(start, final=is_whole)
    return replace(sample, utf8=utf8, charset=charset, is_whole=is_whole)


def _is_one_json_document(start: bytearray) -> bool:
    lines = start[: limits.MB].lstrip(b"\xef\xbb\xbf \r\n").splitlines()
    return is_wrapped(bytes(start[:4096])) or (
        bool(lines)
        and lines[0].startswith((b"[", b"{"))
        and not (lines[1:] and lines[0].rstrip().endswith(b"}"))
    )


def _parts_of(whole: Sample, chunks: Iterable[bytes]) -> Iterator[_Unread]:
    """The files of a zip archive, and the sheets of a workbook, that could hold the records.

    Each is to be read before the next is asked for. One that cannot be opened fails only if all do.
    """
    with ExitStack() as cleanup:
        archive = ZipArchive(spooled(chunks, cleanup), Deadline())
        if is_a_workbook(archive):
            yield from _sheets_of(whole, archive, cleanup)
            return
        names = archive.fitting(_SUFFIXES)
        if not names:
            held = clip(", ".join(archive.data_files[:50]), 300) or "nothing"
            raise SourceError(f"the zip archive has no table, XML or JSON. It holds {held}", kind="shape")
        largest = sorted(names, key=lambda name: -archive.files[name].file_size)[:_MOST_TRIED]
        failures = []
        for name in largest:
            # Names often hold a date, so an only file is not named.
            is_found = len(archive.data_files) == 1 or (len(names) == 1 and not name.lower().endswith(".txt"))
            member = replace(whole, options=whole.options | ({} if is_found else {"member": name}), part=name)
            try:
                opened = open_member(archive, name, Deadline(), cleanup)
                if isinstance(opened, ZipArchive):
                    yield from _sheets_of(member, opened, cleanup)
                else:
                    yield member, opened
            except SourceError as error:
                failures.append(error)
        if len(failures) == len(largest):
            raise failures[0]


def _sheets_of(file: Sample, archive: ZipArchive, cleanup: ExitStack) -> Iterator[_Unread]:
    from collector.formats.workbook.book import Workbook
    from collector.formats.workbook.cells import SheetReader
    from collector.formats.workbook.table import SheetTable, header_width

    book = Workbook(archive)
    visible = [sheet for sheet in book.sheets if not sheet.is_hidden]
    with_a_table = [sheet for sheet in visible if header_width(book, sheet, _ANY_TABLE)]
    if not with_a_table:
        raise SourceError("no visible sheet of the workbook has a table with a header", kind="shape")
    filled = [sheet for sheet in visible if any(SheetReader(book, sheet).rows())]
    for sheet in with_a_table[:_MOST_TRIED]:
        table = SheetTable(book, sheet, _ANY_TABLE, metadata := ReplyMetadata(), cleanup)
        options = file.options | ({"sheet": sheet.name} if len(filled) > 1 else {})
        units = {name: _literal_in(code) for name, code in table.number_formats.items()}
        part = Sample(file.url, options=options, part=f'the sheet "{sheet.name}"', is_a_sheet=True)
        yield replace(part, warnings=metadata.warnings, units=units), table.chunks()


def _from_the_first_filled(cells: list[str]) -> list[str]:
    """The cells from the first that is filled, since a table need not start in column A."""
    start = next((at for at, cell in enumerate(cells) if cell.strip()), 0)
    return [cell.strip() for cell in cells[start:]]


def _literal_in(number_format: str) -> str:
    """The text that a format writes beside a number, as "€" for '0 [$€-407]' and "m²" for '0 "m²"'."""
    return "".join("".join(found) for found in _LITERAL.findall(number_format.partition(";")[0]))
