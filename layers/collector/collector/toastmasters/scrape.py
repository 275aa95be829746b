"""The one scrape, behind `scrape`, `import` and the connector, and the summary that the commands print."""

import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Protocol

from collector.http.retry import Refusal, can_wait
from collector.model.archive import Archive
from collector.model.deadline import Deadline
from collector.model.errors import HttpError, OutOfTime, SourceError, StoreError
from collector.model.times import Clock, format_time
from collector.toastmasters.cache import Cache, Unusable, folder_of
from collector.toastmasters.commits import CommitRecord
from collector.toastmasters.queries import Edition, wants_finals
from collector.toastmasters.reports import SUMMARY, Report, ReportTable, reports_of

# Each has up to two requests under way, and a client keeps ten connections.
DISTRICTS_AT_ONCE = 5
_HEAD_START_SECONDS = 0.4

Failure = SourceError | StoreError | OutOfTime
FAILURES = (SourceError, StoreError, OutOfTime)


class Exports(Protocol):
    """Where one date's exports come from. Each is judged, and one that will not do raises SourceError."""

    def summary(self) -> tuple[ReportTable, Edition]: ...

    def report(self, report: Report, district: str, edition: Edition) -> ReportTable: ...


@dataclass(frozen=True)
class Outcome:
    """How the scrape of one district ended."""

    district: str
    ended: datetime
    was_cached: bool = False
    failure: Failure | None = None


class _SlowStart:
    """Lets one district in at a time, and one more whenever the next has waited a moment.

    Five that began together would share the rate, and a short run would finish none of them.
    """

    def __init__(self) -> None:
        self._next = threading.Lock()
        self._places = threading.Semaphore()

    @contextmanager
    def place(self) -> Iterator[None]:
        with self._next:
            self._places.acquire(timeout=_HEAD_START_SECONDS)
        try:
            yield
        finally:
            self._places.release()


@dataclass(kw_only=True)
class Scrape:
    """Fetches one date's exports into the cache."""

    exports: Exports
    archive: Archive
    deadline: Deadline
    clock: Clock
    day: date
    force: bool = False
    log: Callable[[str], None] = lambda message: None

    def __post_init__(self) -> None:
        # The size of each file that was written, by its name.
        self.stored: dict[str, int] = {}
        # Whether the dashboard is to be asked no more, for this date or any other.
        self.was_turned_away = False
        self.warnings: list[str] = []
        self._unrecorded_hits = 0
        self._refetches = self.force
        self._held_summary: ReportTable | None = None
        self._slow_start = _SlowStart()
        # Not cached properties: on Python 3.11 those share a lock, so one slow scrape would stop all others.
        self._opened_cache: Cache | None = None
        self._known_summary: tuple[list[str], Edition] | None = None
        self._told_to_stop: SourceError | None = None

    @property
    def _cache(self) -> Cache:
        if self._opened_cache is None:
            CommitRecord.sweep(self.archive, self.clock())
            self._opened_cache = Cache(self.archive, self.day)
        return self._opened_cache

    @property
    def _summary(self) -> tuple[list[str], Edition]:
        """The districts that there were on the date, and the figures to ask for."""
        if self._known_summary:
            return self._known_summary
        table, edition = self._cached_summary() or self._fetch_summary()
        if wants_finals(self.day, self.clock().date()) and not edition.is_final(self.day):
            self.warnings.append(
                f"the year's final figures were not obtained, so these are the daily ones of {self.day}. "
                f"Once they are published, run: collector toastmasters scrape --force --date {self.day}"
            )
        self._known_summary = table.districts, edition
        return self._known_summary

    def _cached_summary(self) -> tuple[ReportTable, Edition] | None:
        with suppress(Unusable):
            if not self.force and (table := self._cache.summary()) and self._cache.metadata:
                self._unrecorded_hits += 1
                return table, self._cache.metadata.edition
        return None

    def _fetch_summary(self) -> tuple[ReportTable, Edition]:
        cache = self._cache  # so that a folder that is not ours is refused before any request
        table, edition = self.exports.summary()
        if cache.would_outdate(edition):
            # Kept alone, it would leave a cache with no usable district if they then all failed.
            self._held_summary, self._refetches = table, True
        else:
            self._keep({None: {SUMMARY: table}}, edition)
        return table, edition

    def all_districts(self) -> list[str]:
        """The districts in the summary, which it gets if need be. Raises a Failure if it cannot."""
        return self._summary[0]

    def already_cached(self, districts: Sequence[str] | None) -> list[str]:
        """The districts that need no request, and so no summary. `districts` is None for all."""
        return [] if self.force else self._cache.availability(districts)[0]

    def outcomes(self, districts: Sequence[str]) -> Generator[Outcome, None, None]:
        """Scrapes the districts, and yields each as it ends. Only the summary's failure is raised."""
        self.all_districts()
        # Threads only read and fetch. One writer spares the commit record a race with itself.
        pool = ThreadPoolExecutor(DISTRICTS_AT_ONCE, "collector-district")
        try:
            fetches = {pool.submit(self._fetch, district): district for district in districts}
            for fetch in as_completed(fetches):
                yield self._settle(fetches.pop(fetch), fetch)
        finally:
            pool.shutdown(cancel_futures=True)

    def stops_all(self, error: SourceError) -> bool:
        """Whether it is the breaker, or a Retry-After that is too long, and so no one district's fault."""
        wait = error.retry_after if isinstance(error, HttpError) else None
        return isinstance(error, Refusal) or not can_wait(wait or 0, self.deadline)

    def _fetch(self, district: str) -> dict[Report, ReportTable] | None:
        """Fetches a district's reports. None if they are cached."""
        self.deadline.check()
        if not self._refetches and self._cache.has(district):
            return None
        listed, edition = self._summary
        if district not in listed:
            # Asked for anyway, the dashboard would send today's figures.
            raise SourceError(f"the summary for {self.day} has no district {district}", kind="request")

        def fetch(report: Report) -> ReportTable:
            if self._told_to_stop:
                raise self._told_to_stop
            try:
                return self.exports.report(report, district, edition)
            except SourceError as error:
                if self.stops_all(error):
                    self._told_to_stop = error
                raise

        # One goes ahead, so that a broken district is one failure to the breaker and not three.
        first, *others = reports_of(district)
        with self._slow_start.place(), ThreadPoolExecutor(len(others), "collector-report") as pool:
            return {first: fetch(first)} | dict(zip(others, pool.map(fetch, others), strict=True))

    def _settle(self, district: str, fetch: Future[dict[Report, ReportTable] | None]) -> Outcome:
        try:
            tables = fetch.result()
            if tables:
                self._keep({district: tables}, self._summary[1])
        except FAILURES as failure:
            return Outcome(district, self.clock(), failure=failure)
        if not tables:
            self._unrecorded_hits += len(reports_of(district))
            self.log(f"district {district} is already cached")
        return Outcome(district, self.clock(), was_cached=not tables)

    def _keep(self, tables: dict[str | None, dict[Report, ReportTable]], edition: Edition) -> None:
        self.deadline.check()
        if self._held_summary:
            tables = {None: {SUMMARY: self._held_summary}, **tables}
        self._cache.keep(tables, edition, self.clock(), self._unrecorded_hits)
        self._unrecorded_hits, self._held_summary = 0, None
        for district, reports in tables.items():
            self.stored |= {report.file_name(district): len(each.content) for report, each in reports.items()}
            self.log(f"cached {', '.join(report.file_name(district) for report in reports)}")


# Stands for the districts that only the summary could have named.
_ALL = "all"


def run_to_end(scrape: Scrape, wanted: Sequence[str] | None, safe: Callable[[str], str]) -> dict[str, Any]:
    """Runs a scrape, and reports it. `wanted` is None for all. `safe` makes a message fit to show."""
    began = time.monotonic()
    warnings = scrape.warnings
    try:
        districts = scrape.all_districts() if wanted is None else wanted
        outcomes = sorted(scrape.outcomes(districts), key=lambda outcome: districts.index(outcome.district))
    except FAILURES as failure:
        outcomes = _without_summary(scrape, wanted, failure)
        if all(outcome.was_cached for outcome in outcomes):
            warnings = [*warnings, f"the summary is not cached, so there can be no rankings: {failure}"]

    def message(failure: Failure) -> str:
        if isinstance(failure, Exception):
            return safe(str(failure))
        return "interrupted" if scrape.deadline.cancelled else "out of time: the scrape reached its --timeout"

    scrape.was_turned_away = any(
        isinstance(each.failure, SourceError) and scrape.stops_all(each.failure) for each in outcomes
    )
    errors = [
        {"districtId": each.district, "error": message(each.failure), "timestamp": format_time(each.ended)}
        for each in outcomes
        if each.failure
    ]
    counted = [outcome for outcome in outcomes if outcome.district != _ALL]
    succeeded = [each.district for each in counted if not (each.failure or each.was_cached)]
    failed = [each.district for each in counted if each.failure]
    skipped = [each.district for each in counted if each.was_cached]
    folder = folder_of(scrape.day)
    return {
        "timestamp": format_time(scrape.clock()),
        "date": scrape.day.isoformat(),
        "status": "success" if not errors else "failed" if len(errors) == len(outcomes) else "partial",
        "districts": {
            "total": len(counted),
            "succeeded": len(succeeded),
            "failed": len(failed),
            "skipped": len(skipped),
        },
        "districtsProcessed": [each.district for each in counted],
        "districtsSucceeded": succeeded,
        "districtsFailed": failed,
        "districtsSkipped": skipped,
        "cache": {
            "directory": scrape.archive.location(folder),
            "filesCreated": len(scrape.stored),
            "totalSize": sum(scrape.stored.values()),
        },
        "cacheLocations": [scrape.archive.location(f"{folder}/{name}") for name in sorted(scrape.stored)],
        "errors": errors,
        **({"warnings": list(map(safe, warnings))} if warnings else {}),
        "duration_ms": round((time.monotonic() - began) * 1000),
    }


def _without_summary(scrape: Scrape, wanted: Sequence[str] | None, failure: Failure) -> list[Outcome]:
    """The outcomes when the summary failed. No reply could be checked, so only cached districts succeed."""
    cached, now = [], scrape.clock()
    if isinstance(failure, SourceError):
        with suppress(StoreError):
            cached = scrape.already_cached(wanted)
    return [
        Outcome(district, now, district in cached, None if district in cached else failure)
        for district in wanted or [*cached, _ALL]
    ]
