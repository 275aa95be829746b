"""What a source's journal learns from a run, and how long the source may then be silent. Pure."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta

from msgspec.structs import replace

from collector.config.definition import Definition
from collector.model.journal import Journal, PastRun, Rhythm
from collector.model.report import COUNTS, SourceReport
from collector.model.text import clip
from collector.model.times import CLOCK_SKEW
from collector.state.slots import usual_gap

DAYS = 14
# With these, a journal is one write unit when compressed, and more only in a run full of trouble.
_RUNS = 10
_REJECT_FILES = 3
_WARNING_BYTES = 300
_FEWEST_GAPS = 4
# Until a source has been watched for a week, its weekend may be yet to come.
_WEEK, _LONG_WEEKEND = timedelta(weeks=1), timedelta(days=3)
_LEAST_PATIENCE = timedelta(hours=6)
_HALF_LIFE = timedelta(weeks=4)


def with_run(
    journal: Journal,
    run: PastRun,
    report: SourceReport,
    reject_files: Sequence[str],
    definition: Definition | None,
    is_a_full_pass: bool,
) -> Journal:
    """The journal with one more run in it. A source whose keys are wrong has no `definition`."""
    if journal.runs and journal.runs[0].at > run.at + CLOCK_SKEW:  # a clock was ahead
        journal = replace(journal, day=None, new_by_day=(), rhythm=None)
    new, today = run.counts[COUNTS.index("new")], max(run.at.date(), journal.day or date.min)
    *earlier, so_far = new_by_day(journal, today)
    error = report.error
    return Journal(
        runs=(run, *journal.runs)[:_RUNS],
        warnings=tuple(clip(warning, _WARNING_BYTES) for warning in report.warnings),
        failure=(run.at, error) if error else journal.failure,
        rejects=tuple(dict.fromkeys([*reversed(reject_files), *journal.rejects]))[:_REJECT_FILES],
        day=today,
        new_by_day=(*earlier, so_far + new),
        rhythm=_rhythm_after(journal, run, definition, is_a_full_pass) if definition else journal.rhythm,
        samples=journal.samples,
    )


def _rhythm_after(journal: Journal, run: PastRun, definition: Definition, is_full: bool) -> Rhythm | None:
    rhythm, settings, counts = journal.rhythm, definition.settings, dict(zip(COUNTS, run.counts, strict=True))
    if not definition.can_fall_silent or not (rhythm or run.outcome == "ok"):
        return None
    every = usual_gap(settings.cadence, run.at)
    if rhythm and journal.runs and (settings.cron or settings.quota):
        waited = max(run.at - journal.runs[0].at - every, timedelta(0))
        rhythm = replace(rhythm, waited_seconds=rhythm.waited_seconds + round(waited.total_seconds()))
    if rhythm is None:  # what a first pass brings tells nothing of the pace
        rhythm = first_rhythm(run.at)
    elif counts["new"]:
        rhythm = after_arrival(rhythm, run.at, every)
    if counts["fetched"] > counts["rejected"]:
        return replace(rhythm, last_fetched_at=run.at, is_empty=False)
    # A user's connector may not heed the wish for a full pass.
    has_read_all = is_full and definition.coverage.whole != "without_cursor"
    return replace(rhythm, is_empty=True) if has_read_all else rhythm


def new_by_day(journal: Journal, today: date) -> list[int]:
    """Oldest first, and ending today."""
    idle_days = min((today - (journal.day or today)).days, DAYS)
    return [*[0] * DAYS, *journal.new_by_day, *[0] * idle_days][-DAYS:]


def first_rhythm(now: datetime) -> Rhythm:
    return Rhythm(since=now, last_new_at=now)


def after_arrival(rhythm: Rhythm, now: datetime, every: timedelta) -> Rhythm:
    gap = _time_without_news(rhythm, now)
    remembered = timedelta(seconds=rhythm.longest_gap_seconds) * 0.5 ** (gap / _HALF_LIFE)
    # An outage teaches a little, in case it is the new pace, but must not hide the next one.
    expected = patience(rhythm, every) or gap
    learnt = gap if gap <= expected else expected / 2
    return replace(
        rhythm,
        since=rhythm.since + max(now - rhythm.last_new_at, gap) - learnt,
        last_new_at=now,
        waited_seconds=0,
        gaps=rhythm.gaps + (gap >= every / 2),  # not the runs of one long pass
        longest_gap_seconds=round(max(remembered, learnt).total_seconds()),
    )


def is_silent(rhythm: Rhythm, every: timedelta, now: datetime) -> bool:
    if expected := patience(rhythm, every):
        return _time_without_news(rhythm, now) > expected
    # With no history of new listings, all that can be told is that those it had are gone.
    return rhythm.is_empty and now - (rhythm.last_fetched_at or now) > _WEEK


def _time_without_news(rhythm: Rhythm, now: datetime) -> timedelta:
    """The time since the last new listing, less any in which the source was not asked."""
    return max(now - rhythm.last_new_at - timedelta(seconds=rhythm.waited_seconds), timedelta(0))


def patience(rhythm: Rhythm, every: timedelta) -> timedelta | None:
    """None while the history is too short to tell."""
    if rhythm.gaps < _FEWEST_GAPS:
        return None
    least = _LEAST_PATIENCE if rhythm.last_new_at - rhythm.since >= _WEEK else _LONG_WEEKEND
    longest = timedelta(seconds=rhythm.longest_gap_seconds)
    # Where listings come at random, the longest gap so far is a poor bound on the next by itself.
    average = min((rhythm.last_new_at - rhythm.since) / rhythm.gaps, longest)
    return max(2 * (longest + average), every * 3, least)
