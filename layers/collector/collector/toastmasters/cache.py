"""One date's raw files, and the metadata.json that says which of them count.

Wherever a district is named here, None stands for the summary.
"""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated

import msgspec

from collector.model.archive import Archive
from collector.model.errors import CollectorError, SourceError
from collector.model.times import format_time
from collector.toastmasters.districts import in_order
from collector.toastmasters.documents import FORMAT, Document
from collector.toastmasters.ledger import Ledger, Move
from collector.toastmasters.periods import Footer, Month, parse_day
from collector.toastmasters.queries import Edition, Query
from collector.toastmasters.reports import CLUBS, SUMMARY, Report, Table, read_table, reports_of

_ROOT = "raw-csv"
_SOURCE = "toastmasters-dashboard"

_MonthText = Annotated[str, msgspec.Meta(pattern=r"^[0-9]{4}-(0[1-9]|1[0-2])$")]


class Unusable(CollectorError):
    """A file that was cached is corrupt, gone, or out of step with the others."""


class _Stored(msgspec.Struct, rename="camel", omit_defaults=True):
    pass


class File(_Stored):
    size: int
    fetched_at: str
    data_month: _MonthText | None = None


class Integrity(_Stored):
    file_count: int
    total_size: int
    checksums: dict[str, str]


class DownloadStats(_Stored):
    cache_hits: int
    cache_misses: int
    downloads: int


class Metadata(_Stored, kw_only=True):
    format: int
    day: date = msgspec.field(name="date")
    fetched_at: str
    source: str
    # These three are unknown until a file has a footer.
    data_month: _MonthText | None = None
    is_closing_period: bool | None = None
    as_of: date | None = None
    collection_date: date
    query: Query
    integrity: Integrity
    download_stats: DownloadStats
    files: dict[str, File]

    @property
    def edition(self) -> Edition:
        if not (self.data_month and self.as_of):
            return Edition(self.query, None)
        return Edition(self.query, Footer(Month.parse(self.data_month).number, self.as_of))


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def cached_dates(archive: Archive) -> list[date]:
    days = []
    for name in archive.names(_ROOT):
        with suppress(ValueError):
            days.append(parse_day(name))
    return days


def folder_of(day: date) -> str:
    return f"{_ROOT}/{day}"


class Cache:
    def __init__(self, archive: Archive, day: date) -> None:
        self.day = day
        self._archive = archive
        self._folder = folder_of(day)
        self._ledger = Ledger(archive, f"{self._folder}/metadata.json")
        self.metadata = _metadata_in(self._ledger.read())

    @property
    def districts(self) -> list[str]:
        """Those that the metadata lists, sound or not."""
        prefix, names = f"{CLUBS.stem}_", self.metadata.files if self.metadata else ()
        return in_order(name[len(prefix) :].removesuffix(".csv") for name in names if name.startswith(prefix))

    def read(self, district: str | None) -> dict[Report, bytes] | None:
        """Its files, verified, or None if they were never cached. Raises Unusable."""
        names = {report: report.file_name(district) for report in reports_of(district)}
        metadata, is_second_look = self.metadata, False
        while metadata and metadata.files.keys() >= set(names.values()):
            try:
                return {report: self._verified(name, metadata) for report, name in names.items()}
            except Unusable:
                # A scrape may be replacing them this moment. Reading the ledger finishes that.
                latest = self.metadata = _metadata_in(self._ledger.read())
                if is_second_look and latest == metadata:
                    raise
                metadata, is_second_look = latest, latest == metadata
        return None

    def summary(self) -> Table | None:
        files = self.read(None)
        try:
            return read_table(SUMMARY, files[SUMMARY]) if files else None
        except SourceError as error:
            raise Unusable(f"{self._folder}/{SUMMARY.file_name(None)}: {error}") from None

    def has(self, district: str) -> bool:
        try:
            return self.read(district) is not None
        except Unusable:
            return False

    def keep(
        self, district: str | None, tables: Mapping[Report, Table], query: Query, now: datetime, hits: int = 0
    ) -> None:
        """Caches them all or none. `hits` is how many files were found cached since the last call."""
        named = {report.file_name(district): table for report, table in tables.items()}
        move = Move({f"{self._folder}/{name}": table.content for name, table in named.items()})
        for key in move.files:
            self._archive.get(key)  # a name that cannot be used should fail now, not after the commit

        def plan(record: Document) -> tuple[Document, Move]:
            old = _metadata_in(record)
            footer = next((table.footer for table in tables.values() if table.footer), None)
            edition = Edition(query, footer)
            if old and district:  # the summary sets the edition, as far as it can
                edition = Edition(old.query, old.edition.footer or footer)
            return msgspec.to_builtins(_with_files(old, self.day, edition, named, now, hits)), move

        self._ledger.commit(district or SUMMARY.stem, plan, now)
        self.metadata = _metadata_in(self._ledger.read())

    def _verified(self, name: str, metadata: Metadata) -> bytes:
        key = f"{self._folder}/{name}"
        data = self._archive.get(key)
        if data is None:
            raise Unusable(f"{key} is missing")
        if checksum(data) != metadata.integrity.checksums.get(name):
            raise Unusable(f"{key} is corrupt: its checksum is not the one in metadata.json")
        month = metadata.files[name].data_month
        if month and metadata.data_month and month != metadata.data_month:
            raise Unusable(f"{key} is for {month}, and the summary, fetched since, for {metadata.data_month}")
        return data


def _metadata_in(record: Document) -> Metadata | None:
    try:
        return msgspec.convert(record, Metadata)
    except msgspec.ValidationError:
        return None


def _with_files(
    old: Metadata | None, day: date, edition: Edition, tables: Mapping[str, Table], now: datetime, hits: int
) -> Metadata:
    def month_of(footer: Footer | None) -> str | None:
        return str(footer.data_month(day)) if footer else None

    files, checksums = (dict(old.files), dict(old.integrity.checksums)) if old else ({}, {})
    stats = old.download_stats if old else DownloadStats(0, 0, 0)
    misses = len(tables.keys() - files.keys())
    for name, table in tables.items():
        files[name] = File(len(table.content), format_time(now), month_of(table.footer))
        checksums[name] = checksum(table.content)
    footer = edition.footer
    return Metadata(
        format=FORMAT,
        day=day,
        fetched_at=format_time(now),
        source=_SOURCE,
        data_month=month_of(footer),
        is_closing_period=footer.month != day.month if footer else None,
        as_of=footer.as_of if footer else None,
        # A year's final figures are as of their download, which puts them after every closing day.
        collection_date=max(day, footer.as_of) if footer else day,
        query=edition.query,
        integrity=Integrity(len(files), sum(file.size for file in files.values()), checksums),
        download_stats=DownloadStats(
            stats.cache_hits + hits, stats.cache_misses + misses, stats.downloads + len(tables)
        ),
        files=files,
    )
