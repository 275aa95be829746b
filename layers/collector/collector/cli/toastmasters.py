"""The `toastmasters` commands, each for one date or a range. Only `scrape` imports the HTTP client."""

import math
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from collector.app.configuration import registry_for
from collector.app.opening import open_store
from collector.cli.output import EXIT_CODES, INTERRUPTED, note, print_json, say, warn
from collector.cli.signals import on_signals
from collector.cli.table import print_table
from collector.config.file import load_sources
from collector.config.secrets import look_up_secret
from collector.http.hosts import Hosts
from collector.model.archive import Archive
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError, StoreError
from collector.model.secrets import Secrets
from collector.model.text import count, printable
from collector.model.times import utc_now
from collector.runtime.failures import safe_message
from collector.stores.local.archive import FolderArchive
from collector.stores.locations import folder_of, is_stack
from collector.toastmasters.builder import Build
from collector.toastmasters.cache import Cache, cached_dates
from collector.toastmasters.connector import IN_A_STACK, DashboardSource, dashboard_source_in
from collector.toastmasters.districts import in_order
from collector.toastmasters.documents import ForeignFile
from collector.toastmasters.snapshots import RANKINGS, read_file

if TYPE_CHECKING:
    from collector.toastmasters.scrape import Exports

_SECONDS_FOR_ONE_DATE = 300
_TOP = 10
_RANKING_COLUMNS = {
    "rank": "overallRank",
    "district": "districtId",
    "score": "aggregateScore",
    "clubs": "clubsRank",
    "payments": "paymentsRank",
    "distinguished": "distinguishedRank",
}


class DateResult(NamedTuple):
    """What a command came to for one date."""

    # As the command prints it for that date alone.
    document: dict[str, Any]
    # A few words for the line of progress.
    outcome: str
    errors: list[str]
    # The next date would fare no better.
    ends_the_range: bool = False


class DateRange(NamedTuple):
    """The dates from `first` to `last`, both included."""

    first: date
    last: date

    @classmethod
    def of(cls, args: Namespace, today: date) -> "DateRange | None":
        """The range that the arguments name, or None if the command is for one date."""
        if not (args.first or args.last):
            return None
        if args.date:
            raise ConfigError("give either --date, or --from and --to")
        if not args.first:
            raise ConfigError("--to needs --from")
        if args.first > (last := min(args.last or today, today)):
            raise ConfigError(f"--from {args.first} is after {'today' if last == today else '--to'}, {last}")
        return cls(args.first, last)

    def days(self) -> list[date]:
        return [self.first + timedelta(days) for days in range((self.last - self.first).days + 1)]

    def among(self, days: Sequence[date]) -> list[date]:
        return sorted(day for day in days if self.first <= day <= self.last)

    def run(
        self, days: Sequence[date], work: Callable[[date], DateResult], deadline: Deadline
    ) -> dict[str, Any]:
        """Does the work for each day, and returns the range's document.

        A date that fails holds up no other. Nothing is saved: what is done shows in the archive.
        """
        began, documents, stopped_at = time.monotonic(), [], None
        for number, day in enumerate(days, start=1):
            if deadline.expired:
                stopped_at = day
                break
            result = work(day)
            documents.append(result.document)
            note(f"[{number}/{len(days)}] {day}: {result.outcome}")
            _print_problems(result)
            if result.ends_the_range or (deadline.expired and result.document["status"] != "success"):
                stopped_at = day
                break
        if stopped_at:
            note(
                f"Stopped at {stopped_at}. Run the command again, or go straight on with --from {stopped_at}"
            )
        statuses = {document["status"] for document in documents} | ({"failed"} if stopped_at else set())
        return {
            "from": self.first.isoformat(),
            "to": self.last.isoformat(),
            "status": statuses.pop() if len(statuses) == 1 else "partial",
            **({"resumeFrom": stopped_at.isoformat()} if stopped_at else {}),
            "dates": documents,
            "duration_ms": round((time.monotonic() - began) * 1000),
        }


def _print_problems(result: DateResult) -> None:
    for problem in [*result.errors, *(f"warning: {each}" for each in result.document.get("warnings", ()))]:
        note(f"toastmasters: {problem}")


def scrape(args: Namespace) -> int:
    from collector.runtime.clients import open_http
    from collector.toastmasters.dashboard import Dashboard

    dates = DateRange.of(args, utc_now().date())
    deadline = _deadline(args, dates)
    source, archive = _source(args), _archive(args)
    secrets = Secrets(lambda reference: deadline.call(lambda: look_up_secret(reference)))

    def scrape_date(day: date) -> DateResult:
        dashboard = Dashboard(http=http, root=source.url, day=day, today=utc_now().date(), log=_log(args))
        districts = args.districts or source.districts
        return _cache_date(args, archive, deadline, day, dashboard, districts, secrets)

    with open_http(source.definition, secrets, deadline, Hosts()) as http, on_signals(deadline.cancel):
        if dates:
            return _finish(dates.run(dates.days(), scrape_date, deadline), deadline)
        result = scrape_date(args.date or utc_now().date())
    code = _finish(result.document, deadline)
    _print_problems(result)
    return code


def import_cache(args: Namespace) -> int:
    from collector.toastmasters.toast_stats import SavedExports, dates_in, raw_folder_in

    raw_folder = raw_folder_in(args.folder)
    found = dates_in(raw_folder)
    if not is_stack(args.store):
        _refuse_to_write_in(raw_folder.resolve(), folder_of(args.store))
    if args.date and (args.first or args.last):
        raise ConfigError("give either --date, or --from and --to")
    dates = DateRange(args.date or args.first or found[0], args.date or args.last or found[-1])
    if not (days := dates.among(found)):
        raise ConfigError(f"{raw_folder} has none of those dates. Its own are from {found[0]} to {found[-1]}")
    deadline, archive = _deadline(args, dates), _archive(args)

    def import_date(day: date) -> DateResult:
        saved = SavedExports(raw_folder, day, _log(args))
        districts = args.districts or saved.districts
        return _cache_date(args, archive, deadline, day, saved, districts, Secrets(look_up_secret))

    with on_signals(deadline.cancel):
        return _finish(dates.run(days, import_date, deadline), deadline)


def status(args: Namespace) -> int:
    districts, errors, warnings = None, [], []
    try:
        districts = _source(args).districts
    except ConfigError as error:
        errors.append(str(error))
    day = args.date or utc_now().date()
    try:
        cached, missing = Cache(_archive(args), day).availability(districts)
    except ForeignFile as error:
        cached, missing, warnings = [], list(districts or ()), [str(error)]
    document = {
        "date": day.isoformat(),
        "available": bool(cached),
        "cachedDistricts": cached,
        "configuredDistricts": [] if errors else list(districts or in_order([*cached, *missing])),
        "missingDistricts": missing,
        "isValid": not errors,
        "errors": errors,
        **({"warnings": warnings} if warnings else {}),
    }
    if _is_for_a_person(args):
        rows = {
            "date": day.isoformat(),
            "cached": ", ".join(cached) or "none",
            "missing": ", ".join(missing) or ("none" if cached else "all"),
            "configuration": "not valid" if errors else "valid",
        }
        print_table(("", ""), rows.items())
    else:
        print_json(document)
    sys.stdout.flush()
    _print_problems(DateResult(document, "", errors))
    return 2 if errors else 0


def refresh(args: Namespace) -> int:
    dates = DateRange.of(args, utc_now().date())
    deadline = _deadline(args, dates)
    districts, archive = _source(args).districts, _archive(args)

    def build_date(day: date) -> Build:
        build = Build(
            deadline=deadline,
            districts=districts,
            archive=archive,
            clock=utc_now,
            day=day,
            backfill=args.backfill,
            may_skip=dates is not None,
            log=_log(args),
        )
        try:
            build.run()
        except StoreError as error:
            build.errors.append(str(error))
        return build

    if dates:
        days = _cached_days(archive, dates)
        with on_signals(deadline.cancel):
            return _finish(dates.run(days, lambda day: _result_of(build_date(day)), deadline), deadline)
    build = build_date(args.date or utc_now().date())
    result, snapshot = _result_of(build), build.snapshot
    code = _finish(result.document, deadline)
    if snapshot and not build.superseded_by and _is_for_a_person(args):
        _print_top(read_file(archive, snapshot.snapshot_id, RANKINGS).get("rankings", []))
    _print_problems(result)
    if kept := build.superseded_by:
        quality = " and is complete" if kept.status == "success" else ""
        note(
            f"The snapshot {kept.snapshot_id} stays: it was collected on {kept.collection_date}{quality}. "
            "This build was not written."
        )
    return code


def _cache_date(
    args: Namespace,
    archive: Archive,
    deadline: Deadline,
    day: date,
    exports: "Exports",
    districts: Sequence[str] | None,
    secrets: Secrets,
) -> DateResult:
    from collector.toastmasters.scrape import Scrape, run_to_end

    work = Scrape(
        exports=exports,
        archive=archive,
        deadline=deadline,
        clock=utc_now,
        day=day,
        force=args.force,
        log=_log(args),
    )
    summary = run_to_end(work, districts, lambda text: safe_message(text, secrets))
    districts_by_error: dict[str, list[str]] = {}
    for failure in summary["errors"]:
        districts_by_error.setdefault(failure["error"], []).append(failure["districtId"])
    errors = [f"{', '.join(failed)}: {error}" for error, failed in districts_by_error.items()]
    outcome = "{succeeded} succeeded, {skipped} skipped, {failed} failed".format_map(summary["districts"])
    return DateResult(summary, f"{summary['status']} ({outcome})", errors, work.was_turned_away)


def _refuse_to_write_in(raw_folder: Path, store: Path) -> None:
    if any(path.resolve().is_relative_to(raw_folder) for path in (store, store / raw_folder.name)):
        raise ConfigError(f"import changes nothing in {raw_folder.parent}. Give --store another folder")


def _cached_days(archive: Archive, dates: DateRange) -> list[date]:
    days, span = dates.among(cached_dates(archive)), f"from {dates.first} to {dates.last}"
    if not days:
        mend = f"collector toastmasters scrape --from {dates.first} --to {dates.last}"
        raise ConfigError(f"no date {span} is cached. Run: {mend}")
    if uncached := len(dates.days()) - len(days):
        warn(f"there is no cache, and so no build, for {count(uncached, 'date')} {span}")
    return days


def _result_of(build: Build) -> DateResult:
    document = build.as_json()
    done = "stays" if build.was_skipped or build.superseded_by else "built"
    snapshot = f" (snapshot {build.snapshot.snapshot_id} {done})" if build.snapshot else ""
    return DateResult(document, document["status"] + snapshot, build.errors)


def _deadline(args: Namespace, dates: DateRange | None) -> Deadline:
    return Deadline(args.timeout or (math.inf if dates else _SECONDS_FOR_ONE_DATE))


def _finish(document: dict[str, Any], deadline: Deadline) -> int:
    """Prints the command's document, and returns its exit code."""
    print_json(document)
    sys.stdout.flush()
    return INTERRUPTED if deadline.cancelled else EXIT_CODES[document["status"]]


def _source(args: Namespace) -> DashboardSource:
    registry = registry_for(args.config)
    if not is_stack(args.store):
        return dashboard_source_in(load_sources(args.config, registry), registry, str(args.config))
    with open_store(args.store) as store:
        return dashboard_source_in(store.sources.all(), registry, IN_A_STACK)


def _archive(args: Namespace) -> Archive:
    """A folder needs no database for this, so a cache that was copied from elsewhere will do."""
    if not is_stack(args.store):
        return FolderArchive(folder_of(args.store))
    with open_store(args.store) as store:
        return store.archive


def _log(args: Namespace) -> Callable[[str], None]:
    def log(message: str) -> None:
        if args.verbose:
            sys.stderr.write(f"{printable(message)}\n")  # in one piece, since threads share it

    return log


def _is_for_a_person(args: Namespace) -> bool:
    return sys.stdout.isatty() and not args.json


def _print_top(rankings: list[dict[str, Any]]) -> None:
    if rankings:
        say()
        rows = [[district[field] for field in _RANKING_COLUMNS.values()] for district in rankings[:_TOP]]
        print_table(list(_RANKING_COLUMNS), rows)
