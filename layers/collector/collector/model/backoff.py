"""How long to wait before trying again."""

from datetime import timedelta


def backoff(
    tried_for: timedelta, first: timedelta = timedelta(seconds=15), longest: timedelta = timedelta(hours=1)
) -> timedelta:
    """As long as it has been tried for, within bounds, so that each wait is double the last."""
    return min(max(tried_for, first), longest)
