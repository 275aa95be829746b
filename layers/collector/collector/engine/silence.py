"""How long a source may go without a new listing, by its own history. Pure."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from collector.model.journal import Rhythm

_FEWEST_GAPS = 4
# Until a source has been watched for a week, its weekend may be yet to come.
_WEEK, _LONG_WEEKEND = timedelta(weeks=1), timedelta(days=3)
_LEAST_PATIENCE = timedelta(hours=6)
_HALF_LIFE = timedelta(weeks=4)


def first_rhythm(now: datetime) -> Rhythm:
    return Rhythm(since=now, last_new_at=now)


def after_arrival(rhythm: Rhythm, now: datetime, every: timedelta) -> Rhythm:
    gap = max(now - rhythm.last_new_at, timedelta(0))
    remembered = timedelta(seconds=rhythm.longest_gap_seconds) * 0.5 ** (gap / _HALF_LIFE)
    # An outage teaches a little, in case it is the new pace, but must not hide the next one.
    expected = patience(rhythm, every) or gap
    learnt = gap if gap <= expected else expected / 2
    return replace(
        rhythm,
        since=rhythm.since + gap - learnt,
        last_new_at=now,
        gaps=rhythm.gaps + (gap >= every / 2),  # not the runs of one long pass
        longest_gap_seconds=round(max(remembered, learnt).total_seconds()),
    )


def is_silent(rhythm: Rhythm, every: timedelta, now: datetime) -> bool:
    if expected := patience(rhythm, every):
        return now - rhythm.last_new_at > expected
    # With no history of new listings, all that can be told is that those it had are gone.
    return rhythm.is_empty and now - (rhythm.last_fetched_at or now) > _WEEK


def patience(rhythm: Rhythm, every: timedelta) -> timedelta | None:
    """None while the history is too short to tell."""
    if rhythm.gaps < _FEWEST_GAPS:
        return None
    least = _LEAST_PATIENCE if rhythm.last_new_at - rhythm.since >= _WEEK else _LONG_WEEKEND
    longest = timedelta(seconds=rhythm.longest_gap_seconds)
    # Where listings come at random, the longest gap so far is a poor bound on the next by itself.
    average = min((rhythm.last_new_at - rhythm.since) / rhythm.gaps, longest)
    return max(2 * (longest + average), every * 3, least)
