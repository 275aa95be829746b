"""The command `run`."""

import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from collector.app.run import run_once
from collector.cli.log_lines import work_done, work_failed
from collector.cli.output import EXIT_CODES, INTERRUPTED, note, print_json, relative, say, warn
from collector.cli.signals import on_signals
from collector.cli.table import print_table
from collector.model.report import COUNTS, Summary
from collector.model.text import count
from collector.model.times import utc_now
from collector.runtime.budget import Budget
from collector.schedule.tick import Tick

_MOST_SKIPS_NAMED, _MOST_SKIPS_LISTED = 10, 100
_MOST_BUSY_LISTED = 10


def command(args: Namespace) -> int:
    budget = Budget(args.timeout)

    @contextmanager
    def watch(tick: Tick) -> Iterator[None]:
        with on_signals(budget.deadline.cancel), _progress(tick):
            yield

    summary = run_once(
        args.config, args.store, budget, warn, only=args.sources, force=args.force, watch=watch
    )
    if args.json:
        print_json(summary.as_json())
    else:
        _print_summary(summary)
        _print_follow_ups(summary)
    _print_notes(summary)
    if budget.deadline.cancelled:
        note("Interrupted. What was collected is stored, and the next run goes on from there.")
        return INTERRUPTED
    return EXIT_CODES[summary.status]


def _progress(tick: Tick) -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from collector.cli.progress import live

    return live(lambda: _describe(tick))


def _describe(tick: Tick) -> str:
    reports = tick.reports
    busy = [report for report in reports if report.outcome in (None, "unfinished")]
    new = sum(report.new for report in reports)
    lines = [f"{len(reports) - len(busy):,} of {len(reports):,} sources done, {new:,} new"]
    lines += [f"  {x.id}: {x.fetched:,} fetched, {x.new:,} new" for x in busy[:_MOST_BUSY_LISTED]]
    if pages := tick.pages_fetched:
        lines.append(f"  {count(pages, 'detail page')} fetched")
    return "\n".join(lines)


def _print_summary(summary: Summary) -> None:
    if summary.sources:
        # Most sources track neither, and their tables need no such columns.
        columns = [name for name in COUNTS if summary.totals[name] or name not in ("changed", "removed")]
        rows = [
            (report.label or report.id, report.outcome, *(getattr(report, name) for name in columns))
            for report in sorted(summary.sources, key=lambda report: report.label or report.id)
            if report.outcome != "skipped" or len(summary.sources) <= _MOST_SKIPS_LISTED
        ]
        if rows:
            print_table(("source", "outcome", *columns), rows, coloured={"outcome"})
        new, seconds = count(summary.totals["new"], "new listing"), summary.duration_ms / 1000
        say(f"{new} from {count(len(summary.sources), 'source')} in {seconds:.1f} s.")
    elif summary.has_enabled_sources:
        upcoming = (
            f" The next is due {relative(summary.next_due_at, utc_now())}." if summary.next_due_at else ""
        )
        say(f"No source is due.{upcoming} To poll now, add --force.")


def _print_follow_ups(summary: Summary) -> None:
    for report in sorted(summary.follow_ups, key=lambda report: (report.kind != "detail", report.name)):
        for line in work_done(report):
            say(line)


def _print_notes(summary: Summary) -> None:
    sys.stdout.flush()
    if not summary.has_enabled_sources:
        note("warning: no source is enabled")
    skipped: dict[str, list[str]] = defaultdict(list)
    for report in summary.sources:
        name = report.label or report.id
        for warning in report.warnings:
            note(f"{name}: warning: {warning}")
        if report.reason:
            skipped[report.reason].append(name)
        if report.error:
            note(f"{name}: {report.error.message}")
    for work in summary.follow_ups:
        for line in work_failed(work):
            note(line)
    for reason, names in skipped.items():
        for name in names if len(names) <= _MOST_SKIPS_NAMED else [f"{len(names):,} sources or more"]:
            note(f"{name}: skipped: {reason}")
