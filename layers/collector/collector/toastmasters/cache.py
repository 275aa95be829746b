"""One date's raw files, and the metadata.json that says which of them count.

Wherever a district is named here, None stands for the summary.
"""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated

import msgspec

from collector.model.archive import Archive
from collector.model.errors import CollectorError, SourceError
from collector.model.times import format_time
from collector.toastmasters.commits import CommitRecord, Move
from collector.toastmasters.districts import in_order
from collector.toastmasters.documents import FORMAT, Document, ForeignFile
from collector.toastmasters.periods import Footer, Month, parse_day
from collector.toastmasters.queries import Edition, Query
from collector.toastmasters.reports import CLUBS, SUMMARY, Report, ReportTable, read_table, reports_of

ROOT = "raw-csv"
_SOURCE = "toastmasters-dashboard"

_MonthText = Annotated[str, msgspec.Meta(pattern=r"^[0-9]{4}-(0[1-9]|1[0-2])$")]


class Unusable(CollectorError):
    """A file that was cached is corrupt, gone, or out of step with the others."""


class _Stored(msgspec.Struct, rename="camel", omit_defaults=True):
    """A part of metadata.json."""


class File(_Stored):
    """What is known of one cached file."""

    size: int
    fetched_at: str
    data_month: _MonthText | None = None
    is_final: bool = False


class Integrity(_Stored):
    """What the cached files are checked against."""

    file_count: int
    total_size: int
    checksums: dict[str, str]


class DownloadStats(_Stored):
    """How often the cache has spared a download."""

    cache_hits: int
    cache_misses: int
    downloads: int


class Metadata(_Stored, kw_only=True):
    """A date's metadata.json."""

    format: int
    day: date = msgspec.field(name="date")
    fetched_at: str
    source: str
    # These three are unknown until a footer gives them.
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
        month = Month.parse(self.data_month).number if self.data_month else None
        return Edition(self.query, Footer(month, self.as_of) if self.as_of else None)

    @property
    def snapshot_id(self) -> date:
        """The snapshot's date. A closing period's figures close the month before, and take its last day."""
        return (
            Month.parse(self.data_month).last_day if self.is_closing_period and self.data_month else self.day
        )


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def cached_dates(archive: Archive) -> list[date]:
    days = []
    for name in archive.names(ROOT):
        with suppress(ValueError):
            days.append(parse_day(name))
    return days


def folder_of(day: date) -> str:
    return f"{ROOT}/{day}"


class Cache:
    """The cached files of one date. Raises ForeignFile if the date's folder is another program's."""

    def __init__(self, archive: Archive, day: date) -> None:
        self.day = day
        self._archive = archive
        self._folder = folder_of(day)
        self._commits = CommitRecord(archive, f"{self._folder}/metadata.json")
        self.metadata = _metadata_in(self._commits.read())
        if self.metadata is None:
            self._refuse_a_foreign_summary()

    def _refuse_a_foreign_summary(self) -> None:
        """Raises ForeignFile if the date's summary is another program's.

        A summary is ours only beside a metadata.json, even a damaged one, or reports named as ours are.
        """
        names, summary = self._archive.names(self._folder), SUMMARY.file_name(None)
        has_our_names = any(name == "metadata.json" or name.startswith(f"{CLUBS.stem}_") for name in names)
        has_their_folders = any(name.startswith("district-") and "." not in name for name in names)
        if summary in names and (has_their_folders or not has_our_names):
            raise ForeignFile(f"{self._folder}/{summary}")

    @property
    def districts(self) -> list[str]:
        """The districts that the metadata lists, sound or not."""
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
                # A scrape may be replacing them this moment. Reading the record finishes that.
                latest = self.metadata = _metadata_in(self._commits.read())
                if is_second_look and latest == metadata:
                    raise
                metadata, is_second_look = latest, latest == metadata
        return None

    def summary(self) -> ReportTable | None:
        files = self.read(None)
        try:
            return read_table(SUMMARY, files[SUMMARY]) if files else None
        except SourceError as error:
            raise Unusable(f"{self._folder}/{SUMMARY.file_name(None)}: {error}") from None

    def availability(self, districts: Sequence[str] | None) -> tuple[list[str], list[str]]:
        """The cached districts and the missing. None is all of the summary, or else of the cache."""
        with suppress(Unusable):
            if districts is None and (summary := self.summary()):
                districts = summary.districts
        found = {district: self.has(district) for district in districts or self.districts}
        return [each for each in found if found[each]], [each for each in found if not found[each]]

    def has(self, district: str) -> bool:
        try:
            return self.read(district) is not None
        except Unusable:
            return False

    def would_outdate(self, edition: Edition) -> bool:
        """Whether a summary of that edition would put districts out of step that now count."""
        if not (raw := self.metadata):
            return False
        names = (report.file_name(district) for district in self.districts for report in reports_of(district))
        files = (raw.files[name] for name in names if name in raw.files)
        return any(
            _mismatch(file, edition, self.day) and not _mismatch(file, raw.edition, self.day)
            for file in files
        )

    def keep(
        self,
        tables: Mapping[str | None, Mapping[Report, ReportTable]],
        edition: Edition,
        now: datetime,
        hits: int = 0,
    ) -> None:
        """Caches them all or none. `tables` is by district, and `edition` is that of their summary.

        `hits` is how many files were found cached since the last call.
        """
        named = {
            report.file_name(district): table
            for district, reports in tables.items()
            for report, table in reports.items()
        }
        files = {name: _file(table, edition, self.day, now) for name, table in named.items()}
        sums = {name: checksum(table.content) for name, table in named.items()}
        footer = _fullest(edition.footer if None in tables else None, *(t.footer for t in named.values()))
        move = Move({f"{self._folder}/{name}": table.content for name, table in named.items()})
        for key in move.files:
            self._archive.get(key)  # a name that cannot be used should fail now, not after the commit

        def plan(record: Document) -> tuple[Document, Move]:
            old = _metadata_in(record)
            standing = Edition(edition.query, footer)
            if old and None not in tables:  # the summary sets the edition, as far as it can
                standing = Edition(old.query, _fullest(old.edition.footer, footer))
            return msgspec.to_builtins(_with_files(old, self.day, standing, files, sums, now, hits)), move

        self._commits.commit([district or SUMMARY.stem for district in tables], plan, now)
        self.metadata = _metadata_in(self._commits.read())

    def _verified(self, name: str, metadata: Metadata) -> bytes:
        key = f"{self._folder}/{name}"
        data = self._archive.get(key)
        if data is None:
            raise Unusable(f"{key} is missing")
        if checksum(data) != metadata.integrity.checksums.get(name):
            raise Unusable(f"{key} is corrupt: its checksum is not the one in metadata.json")
        is_summary = name == SUMMARY.file_name(None)
        if not is_summary and (mismatch := _mismatch(metadata.files[name], metadata.edition, self.day)):
            raise Unusable(f"{key} {mismatch}. Run: collector toastmasters scrape --force --date {self.day}")
        return data


def _metadata_in(record: Document) -> Metadata | None:
    try:
        return msgspec.convert(record, Metadata)
    except msgspec.ValidationError:
        return None


def _month_of(footer: Footer | None, day: date) -> str | None:
    month = footer.data_month(day) if footer else None
    return str(month) if month else None


def _fullest(*footers: Footer | None) -> Footer | None:
    """The first that names its month, or else the first of any kind."""
    return min(filter(None, footers), key=lambda footer: footer.month is None, default=None)


def _file(table: ReportTable, summary: Edition, day: date, now: datetime) -> File:
    is_final = Edition(summary.query, table.footer or summary.footer).is_final(day)
    return File(len(table.content), format_time(now), _month_of(table.footer, day), is_final)


def _mismatch(file: File, summary: Edition, day: date) -> str | None:
    """Why the two cannot share a snapshot. Daily figures of one month can, though a day or so apart."""
    month = _month_of(summary.footer, day)
    if file.data_month and month and file.data_month != month:
        return f"is for {file.data_month}, and the summary, fetched since, for {month}"
    if file.is_final != summary.is_final(day):
        ours, theirs = ("final", "daily") if file.is_final else ("daily", "final")
        return f"has the {ours} figures, and the summary the {theirs} ones"
    return None


def _with_files(
    old: Metadata | None,
    day: date,
    edition: Edition,
    new: dict[str, File],
    sums: dict[str, str],
    now: datetime,
    hits: int,
) -> Metadata:
    files, checksums = (old.files | new, old.integrity.checksums | sums) if old else (new, sums)
    stats = old.download_stats if old else DownloadStats(0, 0, 0)
    misses = len(files) - (len(old.files) if old else 0)
    footer = edition.footer
    return Metadata(
        format=FORMAT,
        day=day,
        fetched_at=format_time(now),
        source=_SOURCE,
        data_month=_month_of(footer, day),
        is_closing_period=footer.month != day.month if footer and footer.month else None,
        as_of=footer.as_of if footer else None,
        # A year's final figures are as of their download, which puts them after every closing day.
        collection_date=max(day, footer.as_of) if footer else day,
        query=edition.query,
        integrity=Integrity(len(files), sum(file.size for file in files.values()), checksums),
        download_stats=DownloadStats(
            stats.cache_hits + hits, stats.cache_misses + misses, stats.downloads + len(new)
        ),
        files=files,
    )
