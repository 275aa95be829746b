"""The command `run`."""

import sys
import uuid
from argparse import Namespace
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext

from collector.app.apply import apply_edits
from collector.cli.alert_setup import AlertSetup
from collector.cli.apply import disabled_warning, edits_for, warn_of_outrun_quotas
from collector.cli.opening import is_stack, open_store, registry_for
from collector.cli.output import EXIT_CODES, INTERRUPTED, note, print_json, print_table, relative, say, warn
from collector.cli.signals import on_signals
from collector.config.file import load_configuration
from collector.model.report import COUNTS, Summary
from collector.model.text import count
from collector.model.times import utc_now
from collector.runtime.budget import Budget
from collector.schedule.tick import Tick
from collector.wiring import real_runtime

_MOST_SKIPS_NAMED, _MOST_SKIPS_LISTED = 10, 100
_FOLLOW_UPS = {
    "links": ("listing", "found to be gone"),
    "detail": ("detail page", "fetched"),
    "channel": ("alert", "sent"),
}


def command(args: Namespace) -> int:
    budget = Budget(args.timeout)
    registry = registry_for(args.config)
    # A local store follows the file at every run. A deployed stack changes only through apply.
    file = None if is_stack(args.store) else load_configuration(args.config, registry, warn)
    alerts = file and AlertSetup(args.config, file)
    with open_store(args.store, create=True, patience=budget.working_seconds) as store:
        if file and alerts:
            apply_edits(store, edits := edits_for(store, file.sources), utc_now)
            if disabled := disabled_warning(edits, args.config):
                warn(disabled)
            warn_of_outrun_quotas(edits, registry, only_if_edited=True)
            if {edit.action for edit in alerts.apply(store)}.union(x.action for x in edits) != {"unchanged"}:
                for warning in alerts.warnings(registry):
                    warn(warning)
        tick = Tick(real_runtime(store, registry), budget, only=args.sources, force=args.force)
        with on_signals(budget.deadline.cancel), _progress(tick):
            summary = tick.run(str(uuid.uuid4()))

    if args.json:
        print_json(summary.as_json())
    else:
        _print_summary(summary)
        _print_follow_ups(summary)
    _print_notes(summary)
    told = " ".join(report.error or "" for report in summary.follow_ups)
    for warning in alerts.missing_secrets(unless_in=told) if alerts else ():
        warn(warning)
    if budget.deadline.cancelled:
        note("Interrupted. What was collected is stored, and the next run goes on from there.")
        return INTERRUPTED
    return EXIT_CODES[summary.status]


def _progress(tick: Tick) -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from collector.cli.progress import live_progress

    return live_progress(tick)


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
        if report.done and report.kind in _FOLLOW_UPS:
            noun, verb = _FOLLOW_UPS[report.kind]
            say(f"{report.name}: {count(report.done, noun)} {verb}.")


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
        if work.error:
            noun = _FOLLOW_UPS[work.kind][0] if work.kind in _FOLLOW_UPS else "event"
            fates = {"given up": work.given_up, "to be tried again": work.waiting}
            told = "".join(f"{count(number, noun)} {fate}: " for fate, number in fates.items() if number)
            note(
                f"{work.name if work.kind in _FOLLOW_UPS else 'follow-up work'}: warning: {told}{work.error}"
            )
    for reason, names in skipped.items():
        for name in names if len(names) <= _MOST_SKIPS_NAMED else [f"{len(names):,} sources or more"]:
            note(f"{name}: skipped: {reason}")
