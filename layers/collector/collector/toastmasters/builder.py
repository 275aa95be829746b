"""Builds a snapshot from one date's cache. It has no way to reach the dashboard."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from collector.model.archive import Archive
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime, SourceError
from collector.model.times import Clock, format_time
from collector.toastmasters import snapshots
from collector.toastmasters.cache import Cache, Metadata, Unusable, cached_dates, checksum, folder_of
from collector.toastmasters.documents import FORMAT, to_json
from collector.toastmasters.reports import SUMMARY
from collector.toastmasters.snapshots import Manifest
from collector.toastmasters.statistics import normalise, rank

_MOST_DATES_LISTED = 60
_MOST_WARNINGS_OF_A_DISTRICT = 3


def has_complete_snapshot(archive: Archive, day: date) -> bool:
    """Whether a complete snapshot stands that was built from this date's cache, or from a later one."""
    if not (raw := Cache(archive, day).metadata):
        return False
    snapshot = snapshots.read_manifest(archive, raw.snapshot_id)
    return bool(snapshot and snapshot.status == "success" and snapshot.collection_date >= raw.collection_date)


@dataclass(kw_only=True)
class Build:
    """One build of a snapshot, and what came of it."""

    archive: Archive
    deadline: Deadline
    clock: Clock
    day: date
    # None for all that the summary lists.
    districts: Sequence[str] | None
    backfill: bool = False
    # Whether to leave a snapshot that this build could not better, as a range of dates does to resume.
    may_skip: bool = False
    log: Callable[[str], None] = lambda message: None

    # What `run` comes to: this build, if it got that far, and the snapshot that stays in its place, if any.
    snapshot: Manifest | None = field(default=None, init=False)
    superseded_by: Manifest | None = field(default=None, init=False)
    was_skipped: bool = field(default=False, init=False)
    errors: list[str] = field(default_factory=list, init=False)
    warnings: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self._began = time.monotonic()
        self._files: dict[str, bytes] = {}

    def run(self) -> None:
        """Builds and publishes the snapshot. Raises StoreError, and puts any other failure in `errors`."""
        snapshots.finish_publishing(self.archive)
        cache = Cache(self.archive, self.day)
        if cache.metadata is None:
            self.errors.append(self._no_cache())
            return
        if not self.backfill:
            snapshots.check_pointer(self.archive)
        try:
            if not (self.may_skip and self._skip(cache.metadata)):
                self._build(cache, cache.metadata)
        except OutOfTime:
            self.errors.append("out of time before the snapshot was written")

    def as_json(self) -> dict[str, Any]:
        snapshot = self.snapshot
        result = {
            "success": snapshot is not None,
            **({"snapshotId": snapshot.snapshot_id.isoformat()} if snapshot else {}),
            "date": self.day.isoformat(),
            "districtsIncluded": snapshot.districts_included if snapshot else [],
            "districtsMissing": snapshot.districts_missing if snapshot else list(self.districts or ()),
            "status": self._status(),
            "errors": self.errors,
            "duration_ms": round((time.monotonic() - self._began) * 1000),
        }
        if self.was_skipped:
            result["skipped"] = True
        if self.warnings:
            result["warnings"] = self.warnings
        if other := self.superseded_by:
            result["supersededBy"] = {
                "status": other.status,
                "cacheDate": other.cache_date.isoformat(),
                "collectionDate": other.collection_date.isoformat(),
            }
        return result

    def _status(self) -> str:
        if self.snapshot is None:
            return "failed"
        # Even a complete snapshot has an error if the pointer could not be written.
        return "partial" if self.errors else self.snapshot.status

    def _input_checksum(self, raw: Metadata) -> str:
        return checksum(to_json([self.day, sorted(raw.integrity.checksums.items()), self.districts]))

    def _skip(self, raw: Metadata) -> bool:
        """Takes the standing snapshot for the result, if it has the same input, or is later and complete."""
        if not (standing := snapshots.read_manifest(self.archive, raw.snapshot_id)):
            return False
        if standing.status == "success" and standing.collection_date > raw.collection_date:
            self.superseded_by = standing
        elif (
            standing.input_checksum == self._input_checksum(raw)
            and not standing.errors  # a corrupt file may have been mended since
            and snapshots.is_intact(self.archive, standing)
        ):
            self.warnings += standing.warnings
        else:
            return False
        self.snapshot, self.was_skipped = standing, True
        if not self.backfill:
            snapshots.advance_pointer(self.archive, standing, self.clock().date())
        return True

    def _build(self, cache: Cache, raw: Metadata) -> None:
        snapshot_id, input_checksum = raw.snapshot_id, self._input_checksum(raw)
        listed = self._add_rankings(cache, snapshot_id)
        self.districts = self.districts or listed or cache.districts
        included = [district for district in self.districts if self._add(cache, district, snapshot_id)]
        if not included:
            self.errors.append(f"none of the districts has usable files for {self.day}")
            return
        missing = [district for district in self.districts if district not in included]
        if raw.data_month is None:
            self.warnings.append(
                f"the month of these figures is unknown, since no footer names it. The snapshot is dated "
                f"{self.day}, but in a closing period they would belong to the month before"
            )
        now = self.clock()
        manifest = Manifest(
            format=FORMAT,
            snapshot_id=snapshot_id,
            status="partial" if missing or self.errors else "success",
            created_at=format_time(now),
            cache_date=self.day,
            collection_date=raw.collection_date,
            data_month=raw.data_month,
            is_closing_period=raw.is_closing_period,
            districts_included=included,
            districts_missing=missing,
            errors=list(self.errors),
            warnings=self.warnings,
            checksums={name: checksum(data) for name, data in self._files.items()},
            input_checksum=input_checksum,
        )
        self.deadline.check()
        standing = snapshots.publish(self.archive, manifest, self._files, now)
        self.snapshot, self.superseded_by = manifest, None if standing is manifest else standing
        if not self.backfill:
            snapshots.advance_pointer(self.archive, standing, now.date())

    def _add_rankings(self, cache: Cache, snapshot_id: date) -> list[str]:
        """Adds the file of rankings, and returns the summary's districts, if it can be read."""
        summary = None
        try:
            if summary := cache.summary():
                self._add_file(snapshots.RANKINGS, snapshot_id, {"rankings": rank(summary)})
            else:
                self.errors.append("no rankings: the summary is not cached")
        except Unusable as error:
            self.errors.append(f"no rankings: {error}")
        except SourceError as error:
            self.errors.append(f"no rankings: {SUMMARY.file_name(None)}: {error}")
        return summary.districts if summary else []

    def _add(self, cache: Cache, district: str, snapshot_id: date) -> bool:
        self.deadline.check()
        try:
            if files := cache.read(district):
                content = normalise(district, files)
                self._add_file(snapshots.district_file(district), snapshot_id, content)
                self._add_warnings(district, content["warnings"])
                return True
            self.log(f"district {district} is not cached")
        except (Unusable, SourceError) as error:
            self.errors.append(f"district {district} was skipped: {error}")
        return False

    def _add_warnings(self, district: str, warnings: Sequence[str]) -> None:
        """Adds a district's first few warnings. A column that changes its form has one for every club."""
        self.warnings += warnings[:_MOST_WARNINGS_OF_A_DISTRICT]
        if more := len(warnings[_MOST_WARNINGS_OF_A_DISTRICT:]):
            self.warnings.append(
                f"district {district} has {more:,} more, in {snapshots.district_file(district)}"
            )

    def _add_file(self, name: str, snapshot_id: date, content: dict[str, Any]) -> None:
        """Adds a file, with no time in it, so that building again from the same cache rewrites nothing."""
        self._files[name] = to_json({"format": FORMAT, "snapshotId": snapshot_id, **content})
        self.log(f"built {name}")

    def _no_cache(self) -> str:
        days = cached_dates(self.archive)
        problem = f"no cache for {self.day}"
        if self.day in days:
            problem += f": {folder_of(self.day)}/metadata.json is missing or damaged"
            days.remove(self.day)
        if not days:
            return f"{problem}. No other date is cached. Run: collector toastmasters scrape --date {self.day}"
        nearest = sorted(sorted(days, key=lambda day: abs(day - self.day))[:_MOST_DATES_LISTED])
        more = f", and {len(days) - len(nearest):,} more" if len(days) > len(nearest) else ""
        return f"{problem}. The cached dates are: {', '.join(map(str, nearest))}{more}"
