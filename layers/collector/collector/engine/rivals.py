"""Two rows of a pass with one id must not take turns as its current version, at two events a poll."""

from datetime import datetime

from collector.engine.intake import Intake, is_later

_REMEMBERED_IDS = 200_000


class Rivals:
    """Where each pass reads everything, an edit in mid-pass can wait for the next, so the first row wins."""

    def __init__(self, *, first_wins: bool) -> None:
        self.first_wins = first_wins
        self._updated: dict[int, datetime | None] = {}

    def settle(self, intake: Intake) -> Intake:
        """Takes out the rows that lose to one on an earlier page of this run."""
        for item_id, record in list(intake.accepted.items()):
            key = hash(item_id)
            if key in self._updated and (self.first_wins or is_later(self._updated[key], record.updated)):
                del intake.accepted[item_id]
                intake.repeats += 1
            elif len(self._updated) < _REMEMBERED_IDS:
                self._updated[key] = None if self.first_wins else record.updated
        return intake
