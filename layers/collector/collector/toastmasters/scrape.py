"""The one scrape, behind both the command and the connector."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from collector.fetch.messages import Http
from collector.fetch.retry import Refusal, can_wait
from collector.model.archive import Archive
from collector.model.deadline import Deadline
from collector.model.errors import HttpError, OutOfTime, SourceError, StoreError
from collector.model.times import Clock
from collector.toastmasters.availability import availability
from collector.toastmasters.cache import Cache, Unusable
from collector.toastmasters.dashboard import Dashboard
from collector.toastmasters.ledger import Ledger
from collector.toastmasters.queries import Edition, wants_finals
from collector.toastmasters.reports import SUMMARY, Report, Table, reports_of

# Each has up to two requests under way, and a client keeps ten connections.
DISTRICTS_AT_ONCE = 5
_HEAD_START_SECONDS = 0.4

Failure = SourceError | StoreError | OutOfTime
FAILURES = (SourceError, StoreError, OutOfTime)


@dataclass(frozen=True)
class Outcome:
    district: str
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
    http: Http
    archive: Archive
    deadline: Deadline
    clock: Clock
    url: str
    day: date
    force: bool = False
    log: Callable[[str], None] = lambda message: None

    def __post_init__(self) -> None:
        self.files_stored = self.bytes_stored = 0
        self.warnings: list[str] = []
        self._unrecorded_hits = 0
        self._refetches = self.force
        self._held_summary: Table | None = None
        self._slow_start = _SlowStart()
        self._told_to_stop: SourceError | None = None
        self._dashboard = Dashboard(
            http=self.http, root=self.url, day=self.day, today=self.clock().date(), log=self.log
        )

    @cached_property
    def _cache(self) -> Cache:
        Ledger.sweep(self.archive, self.clock())
        return Cache(self.archive, self.day)

    @cached_property
    def _summary(self) -> tuple[list[str], Edition]:
        """The districts that there were on the date, and the figures to ask for."""
        table, edition = self._cached_summary() or self._fetch_summary()
        if wants_finals(self.day, self.clock().date()) and not edition.is_final(self.day):
            self.warnings.append(
                f"the year's final figures were not obtained, so these are the daily ones of {self.day}. "
                f"Once they are published, run: collector toastmasters scrape --force --date {self.day}"
            )
        return table.districts, edition

    def _cached_summary(self) -> tuple[Table, Edition] | None:
        with suppress(Unusable):
            if not self.force and (table := self._cache.summary()) and self._cache.metadata:
                self._unrecorded_hits += 1
                return table, self._cache.metadata.edition
        return None

    def _fetch_summary(self) -> tuple[Table, Edition]:
        table, edition = self._dashboard.summary()
        if self._cache.would_outdate(edition):
            # Kept alone, it would leave a cache with no usable district if they then all failed.
            self._held_summary, self._refetches = table, True
        else:
            self._keep({None: {SUMMARY: table}}, edition)
        return table, edition

    def all_districts(self) -> list[str]:
        """Gets the summary to learn them. Raises a Failure if it cannot."""
        return self._summary[0]

    def already_cached(self, districts: Sequence[str] | None) -> list[str]:
        """Those that need no request, and so no summary. `districts` is None for all."""
        return [] if self.force else availability(self._cache, districts).cached

    def outcomes(self, districts: Sequence[str]) -> Generator[Outcome, None, None]:
        """One for each district, as they end. Only the summary's failure is raised, before any of them."""
        self.all_districts()
        # Threads only read and fetch. One writer spares the ledger a race with itself.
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

    def _fetch(self, district: str) -> dict[Report, Table] | None:
        """None if it is cached."""
        self.deadline.check()
        if not self._refetches and self._cache.has(district):
            return None
        listed, edition = self._summary
        if district not in listed:
            # Asked for anyway, the dashboard would send today's figures.
            raise SourceError(f"the summary for {self.day} has no district {district}", kind="request")

        def fetch(report: Report) -> Table:
            if self._told_to_stop:
                raise self._told_to_stop
            try:
                return self._dashboard.report(report, district, edition)
            except SourceError as error:
                if self.stops_all(error):
                    self._told_to_stop = error
                raise

        # One goes ahead, so that a broken district is one failure to the breaker and not three.
        first, *others = reports_of(district)
        with self._slow_start.place(), ThreadPoolExecutor(len(others), "collector-report") as pool:
            return {first: fetch(first)} | dict(zip(others, pool.map(fetch, others), strict=True))

    def _settle(self, district: str, fetch: Future[dict[Report, Table] | None]) -> Outcome:
        try:
            tables = fetch.result()
            if tables:
                self._keep({district: tables}, self._summary[1])
        except FAILURES as failure:
            return Outcome(district, failure=failure)
        if not tables:
            self._unrecorded_hits += len(reports_of(district))
            self.log(f"district {district} is already cached")
        return Outcome(district, was_cached=not tables)

    def _keep(self, tables: dict[str | None, dict[Report, Table]], edition: Edition) -> None:
        self.deadline.check()
        if self._held_summary:
            tables = {None: {SUMMARY: self._held_summary}, **tables}
        self._cache.keep(tables, edition, self.clock(), self._unrecorded_hits)
        self._unrecorded_hits, self._held_summary = 0, None
        for district, reports in tables.items():
            self.files_stored += len(reports)
            self.bytes_stored += sum(len(table.content) for table in reports.values())
            self.log(f"cached {', '.join(report.file_name(district) for report in reports)}")
