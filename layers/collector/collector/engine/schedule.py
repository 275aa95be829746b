"""When a source runs next. Pure: the time is handed in."""

from datetime import UTC, datetime, timedelta

from collector.model.text import digest

_ORIGIN = datetime(2000, 1, 3, tzinfo=UTC)
_FIRST_RETRY = timedelta(minutes=1)
_SHORTEST_GAP = timedelta(minutes=1)


def next_slot(source_id: str, every: timedelta, *, started: datetime, was_due: datetime | None) -> datetime:
    """The source's next time on a grid of its own, so that runs neither drift nor bunch."""
    kept_its_slot = (
        was_due is not None
        and was_due <= started
        and slot_after(source_id, every, was_due) == was_due + every
    )
    # A first or forced run can fall just before a slot, which would then be a run for nothing.
    return slot_after(source_id, every, started if kept_its_slot else started + min(every / 2, _SHORTEST_GAP))


def slot_after(source_id: str, every: timedelta, moment: datetime) -> datetime:
    origin = _ORIGIN + timedelta(seconds=int(digest(source_id), 16) % int(every.total_seconds()))
    return moment + every - (moment - origin) % every


def retry_time(now: datetime, failures: int, max_retries: int, slot: datetime) -> datetime:
    """Early, with backoff, for the first failures in a row. After them the normal rhythm holds."""
    if failures > max_retries:
        return slot
    return min(slot, now + _FIRST_RETRY * 2 ** min(failures - 1, 16))
