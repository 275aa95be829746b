"""Takes a connector's pages into the store: each page first, and then its cursor."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress

from collector.config.definition import Definition
from collector.engine.dropping import Dropper
from collector.engine.intake import Intake, take_in
from collector.engine.pages import PageWriter
from collector.engine.removals.watch import Watch
from collector.engine.rivals import Rivals
from collector.engine.runtime import Budget, Runtime
from collector.engine.turn import Place, Turn
from collector.model import limits
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime, SourceError
from collector.model.page import Page
from collector.model.secrets import Secrets

_WINDOW_MOVED = (
    "nothing in this poll was in the last, so listings may have come and gone unseen. Poll more often"
)


class Collection:
    def __init__(
        self,
        runtime: Runtime,
        definition: Definition,
        turn: Turn,
        *,
        secrets: Secrets,
        budget: Budget,
        deadline: Deadline,
        others_are_waiting: Callable[[], bool],
    ) -> None:
        self._turn = turn
        self._secrets = secrets
        self._deadline = deadline
        self._others_are_waiting = others_are_waiting
        self._budget = budget
        self._time_slice = Deadline(budget.slice_seconds)
        self._tracks_changes = definition.keeping.track_changes
        self._coverage = definition.connector._coverage()
        self._dropper = Dropper(definition.keeping.drop)
        self._writer = PageWriter(runtime, definition, turn, secrets, budget.deadline)
        self._watch = Watch(runtime.store, turn, self._coverage)
        self._rivals = Rivals(first_wins=self._coverage.whole == "always")
        self.is_in_connector = False

    def run(self, open_pages: Callable[[], Iterator[Page]]) -> None:
        if self._turn.state.sweep:  # the pages were all read in an earlier run
            self._watch.complete(self._turn.place, self._writer.tracker, self._pause)
            return
        self.is_in_connector = True
        pages = open_pages()
        try:
            place = self._store_pages(pages)
        finally:
            if isinstance(pages, Generator):
                with suppress(Exception, OutOfTime):
                    pages.close()
        self.is_in_connector = False
        self._warn_of_the_pass()
        self._watch.complete(place, self._writer.tracker, self._pause)

    def _store_pages(self, pages: Iterator[Page]) -> Place:
        for page in pages:
            self.is_in_connector = False
            self._deadline.check()
            cursor, intake = self._cursor_of(page), self._take_in(page)
            place = Place(cursor, self._writer.write(intake))
            self._watch.note(page, intake)
            if page.last:
                return place
            # The connector is resumed even so. If that was its last page, the pass completes.
            if self._watch.checkpoint(place) or self._budget.is_stopping:
                self._give_way_in_time()
            self.is_in_connector = True
        return self._turn.place

    def _take_in(self, page: Page) -> Intake:
        if not self._tracks_changes:
            return take_in(page, self._dropper)
        return self._rivals.settle(take_in(page, self._dropper, prefers_updates=not self._rivals.first_wins))

    def _cursor_of(self, page: Page) -> str | None:
        if not isinstance(page, Page):
            raise SourceError(f"fetch_new must yield Page objects, not {type(page).__name__}")
        if page.cursor is None:
            return None
        if len(page.cursor.encode()) > limits.CURSOR_BYTES:
            raise SourceError(f"the cursor is over the limit of {limits.CURSOR_BYTES:,} bytes", kind="limit")
        return self._secrets.conceal(page.cursor)

    def _warn_of_the_pass(self) -> None:
        began, counts = self._turn.before, self._turn.counts
        if self._turn.state.open_pass == "full" and began.open_pass is None:
            for warning in self._dropper.warnings:
                self._writer.warn(warning)
        is_all_new = counts["new"] and not (counts["duplicate"] or counts["changed"])
        if (
            self._coverage.is_a_window
            and is_all_new
            and began.last_full_at
            and began.page_digest
            and began.open_pass is None
        ):
            self._writer.warn(_WINDOW_MOVED)

    def _give_way_in_time(self) -> None:
        if self._budget.is_stopping or (self._time_slice.expired and self._others_are_waiting()):
            self._deadline.cancel()

    def _pause(self) -> None:
        self._deadline.check()
        self._give_way_in_time()
