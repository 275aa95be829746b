"""How long to wait before trying again."""

from datetime import timedelta

_MOST_DOUBLINGS = 20


def backoff(attempt: int, first: timedelta, longest: timedelta) -> timedelta:
    """The wait after an attempt, which is `first` after attempt 1 and then doubles."""
    return min(first * (1 << min(attempt - 1, _MOST_DOUBLINGS)), longest)
