"""Removal tracking in one run: what it notes of each page, and what it does when the pass ends."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from collector.connectors.contract import Coverage
from collector.engine.intake import Intake
from collector.engine.removals.files import PassFiles
from collector.engine.removals.seen import Seen
from collector.engine.removals.sweep import Suspects, Sweep
from collector.engine.removals.verdict import held_warning
from collector.engine.tracker import Tracker
from collector.engine.turn import Place, Turn
from collector.model.errors import OutOfTime
from collector.model.page import Page
from collector.stores.protocols import Store


class Watch:
    """Does nothing but save the cursor unless the pass is whole, and was watched from its start."""

    def __init__(self, store: Store, turn: Turn, coverage: Coverage) -> None:
        state = turn.state
        self._turn = turn
        self._coverage = coverage
        self._statuses = partial(store.listings.statuses, state.source_id)
        self._files = PassFiles(store.archive, state.source_id, state.epoch)
        self._seen = None if state.seen is None else Seen.load(self._files, state.seen)
        if state.seen and self._seen is None:
            turn.report.warn(
                "the ids seen earlier in this pass are missing from the archive, so it removes nothing"
            )

    def note(self, page: Page, intake: Intake) -> None:
        if self._seen is None:
            return
        starts_with_only_rejects = not self._seen.pages and intake.refused and not intake.ids
        if page._is_partial or starts_with_only_rejects:
            self._turn.report.warn("this pass may not show all of the source, so it removes nothing")
        if page.unchanged or page._is_partial or starts_with_only_rejects:
            self._seen = None
        else:
            self._seen.add_page(intake.ids)

    def checkpoint(self, place: Place) -> bool:
        """The ids go to the archive before the cursor is saved. Says whether the pass moved on."""
        moved = self._turn.checkpoint(replace(place, seen=self._seen.save() if self._seen else None))
        if self._seen:
            self._seen.delete_absorbed()
        return moved

    def complete(self, place: Place, tracker: Tracker, pause: Callable[[], None]) -> None:
        """Raises OutOfTime if the sweep must go on in a later run."""
        state = self._turn.state
        # A connector that yields no page at all may only be saying that it has nothing to do.
        if self._seen is None or not self._seen.pages:
            self._complete(place, suspects=state.suspects, swept=state.swept, held=state.held)
            return
        marks = self._seen.marks()
        if marks.digest == state.swept:
            self._complete(place, suspects=None, swept=state.swept, held=0)
            return
        before = (state.suspects and self._files.load(state.suspects, Suspects)) or Suspects()
        sweep = Sweep(self._files, state.sweep, self._statuses, pause)
        has_several_pages = self._seen.pages > 1 and not self._coverage.is_one_reply
        try:
            swept = sweep.run(marks, before, tracker, has_several_pages=has_several_pages)
        except OutOfTime:
            self.checkpoint(Place(place.cursor, sweep=sweep.save()))
            raise
        if swept.held:
            self._turn.report.warn(held_warning(swept.held))
        self._complete(
            Place(place.cursor) if swept.has_removed else place,
            suspects=self._files.save(swept.suspects) if swept.suspects else None,
            swept=None if swept.suspects else marks.digest,
            held=swept.held,
        )

    def _complete(self, place: Place, *, suspects: str | None, swept: str | None, held: int) -> None:
        self._turn.complete(place, lambda state: replace(state, suspects=suspects, swept=swept, held=held))
        if self._files.are_in_use and self._turn.report.outcome == "ok":
            self._files.delete_all_but(suspects)
