"""How a run enters its source's journal. Pure."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from collector.engine import silence
from collector.model.journal import Journal, PastRun
from collector.model.report import COUNTS, Failure
from collector.model.text import clip

DAYS = 14
# With these, a journal is one write unit when compressed, or two in a run full of trouble.
_RUNS = 10
_REJECT_FILES = 3
_TEXT_BYTES = 300


class Entry(NamedTuple):
    run: PastRun
    failure: Failure | None
    warnings: Sequence[str]
    reject_files: Sequence[str]
    every: timedelta
    is_a_full_pass: bool


def noted(journal: Journal, entry: Entry, *, expects_listings: bool) -> Journal:
    run, failure = replace(entry.run, error_kind=entry.failure and entry.failure.kind), entry.failure
    new, today = run.counts[COUNTS.index("new")], max(run.at.date(), journal.day or date.min)
    *earlier, so_far = new_by_day(journal, today)
    rhythm = journal.rhythm
    if rhythm and new:
        rhythm = silence.after_arrival(rhythm, run.at, entry.every)
    elif not rhythm and run.outcome == "ok":  # what a first pass brings tells nothing of the pace
        rhythm = silence.first_rhythm(run.at)
    if rhythm and run.counts[COUNTS.index("fetched")] > run.counts[COUNTS.index("rejected")]:
        rhythm = replace(rhythm, last_fetched_at=run.at, is_empty=False)
    elif rhythm and entry.is_a_full_pass:
        rhythm = replace(rhythm, is_empty=True)
    return Journal(
        runs=(run, *journal.runs)[:_RUNS],
        warnings=tuple(clip(warning, _TEXT_BYTES) for warning in entry.warnings),
        failure=(run.at, Failure(failure.kind, clip(failure.message, _TEXT_BYTES)))
        if failure
        else journal.failure,
        rejects=tuple(dict.fromkeys([*reversed(entry.reject_files), *journal.rejects]))[:_REJECT_FILES],
        day=today,
        new_by_day=(*earlier, so_far + new),
        rhythm=rhythm if expects_listings else None,
    )


def new_by_day(journal: Journal, today: date) -> list[int]:
    """Oldest first, and ending today."""
    idle_days = min((today - (journal.day or today)).days, DAYS)
    return [*[0] * DAYS, *journal.new_by_day, *[0] * idle_days][-DAYS:]
