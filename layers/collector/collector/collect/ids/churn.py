"""Warns when a poll's listings are new for a bad reason: their ids change, or polls are too rare."""

from contextlib import suppress

from collector.collect.ids.drift import drift_warning, samples_of
from collector.collect.listings.prepare import PreparedPage
from collector.collect.recorder import Recorder
from collector.config.definition import Definition
from collector.model.errors import StoreError

_WINDOW_MOVED = (
    "nothing in this poll was in the last, so listings may have come and gone unseen. Poll more often"
)


class Churn:
    """Compares one run's records with those of the poll before it."""

    def __init__(self, definition: Definition, recorder: Recorder) -> None:
        self._definition, self._recorder = definition, recorder
        self._ids_drift = False

    def note(self, page: PreparedPage) -> None:
        """Takes each page once it is written. The first of a pass stands for the rest."""
        recorder = self._recorder
        if recorder.samples is not None or recorder.before.open_pass or not page.accepted:
            return
        recorder.samples = samples_of(page.accepted)
        if not (recorder.counts.new and recorder.samples):
            return
        with suppress(StoreError):  # no run depends on the journal
            if warning := drift_warning(recorder.read_journal().samples, page.accepted, self._definition):
                recorder.warn(warning)
                self._ids_drift = True

    def warn_of_a_moved_window(self) -> None:
        before, counts = self._recorder.before, self._recorder.counts
        is_all_new = counts.new and not (counts.duplicate or counts.changed or before.open_pass)
        has_polled_before = before.last_full_at and before.page_digest
        if (
            self._definition.coverage.is_newest_first
            and is_all_new
            and has_polled_before
            and not self._ids_drift
        ):
            self._recorder.warn(_WINDOW_MOVED)
