"""Fetches the start of what the user named."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from collector.config.file import as_url
from collector.config.mistakes import Mistake
from collector.config.secrets import look_up_secret
from collector.formats.json_wrappers import is_wrapped
from collector.formats.packing import is_zip, refuse_other_packing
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
from collector.model.text import count
from collector.suggest.country import countries_of_links
from collector.suggest.evidence import Evidence
from collector.suggest.packed import parts_of

_SAMPLE_BYTES = 16 * limits.MB


@dataclass(frozen=True)
class Sample:
    """The start of a reply or a file, as text."""

    url: str
    headers: Headers
    utf8: bytes
    charset: Charset
    is_whole: bool
    # The keys that it took to get it.
    options: dict[str, Any]
    # What it is called, if it is a file in an archive or a sheet.
    part: str | None = None
    is_a_sheet: bool = False
    warnings: tuple[str, ...] = ()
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
            yield from _unpacked(url, chunks, options)
            return
        sample = _sample_of(url, stream.headers, chunks, options)
    yield sample  # once its connection is closed


def _unpacked(url: str, chunks: Iterator[bytes], options: dict[str, Any]) -> Iterator[Sample]:
    for part in parts_of(chunks):
        sample = _sample_of(url, {}, part.chunks, options | part.options)
        warnings = part.metadata.warnings if part.metadata else []
        yield replace(
            sample,
            part=part.name,
            is_a_sheet=part.metadata is not None,
            warnings=tuple(warnings),
            units=part.units,
        )


def _sample_of(url: str, headers: Headers, chunks: Iterator[bytes], options: dict[str, Any]) -> Sample:
    data, is_whole = bytearray(), True
    for chunk in chunks:
        if len(data) >= _SAMPLE_BYTES and (len(data) >= limits.BODY_BYTES or not _is_one_json_document(data)):
            is_whole = False
            break
        data += chunk
    charset = detect(start := bytes(data), content_type=headers.get("Content-Type", ""))
    return Sample(url, headers, Transcoder(charset).feed(start, final=is_whole), charset, is_whole, options)


def _is_one_json_document(start: bytearray) -> bool:
    lines = start[: limits.MB].lstrip(b"\xef\xbb\xbf \r\n").splitlines()
    return is_wrapped(bytes(start[:4096])) or (
        bool(lines)
        and lines[0].startswith((b"[", b"{"))
        and not (lines[1:] and lines[0].rstrip().endswith(b"}"))
    )
