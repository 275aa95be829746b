"""Decides when a poll of a search has read enough, and learns whether the search is newest first. Pure."""

from collector.collect.listings.order import Order
from collector.collect.listings.prepare import PreparedPage
from collector.config.definition import Definition
from collector.model.page import PAGES_OF_A_POLL
from collector.model.state import SourceState

# Two, since a page that is fetched again after a crash brings no news either.
_QUIET_PAGES = 2
# An arrival after a page without one outweighs so many on the first page. A price cut that brings an old
# flat into the search looks the same, so a few must not make every poll read every page for good.
_DEEP_ARRIVAL, _MOST_DISORDER = 4, 6
DISORDER_WARNING = (
    "new listings turn up deep in the results, so each poll now reads every page. "
    "Sort the search by date, newest first, to spare the site that"
)


class EarlyStop:
    """One run's count of the pages that brought no news."""

    def __init__(self, definition: Definition, state: SourceState) -> None:
        self._applies = definition.coverage.is_newest_first and definition.coverage.whole == "always"
        # Without a periodic full pass, nothing would find what a poll has missed.
        self._is_allowed = (
            bool(definition.settings.full_every) and state.open_pass != "full" and not state.absences.suspects
        )
        self._pages = self._quiet_pages = 0
        self._had_arrivals = True
        self.disorder = state.progress.disorder

    def note(self, page: PreparedPage, arrivals: int, changes: int) -> None:
        """Takes each stored page, with how many of its listings are new and how many have changed."""
        if self._applies and arrivals and not (page.offset and self._had_arrivals):
            step = _DEEP_ARRIVAL if page.offset else -1
            self.disorder = max(-_MOST_DISORDER, min(self.disorder + step, _MOST_DISORDER))
        self._pages, self._had_arrivals = self._pages + 1, bool(arrivals)
        self._quiet_pages = 0 if arrivals or changes else self._quiet_pages + 1

    def had_news(self) -> bool:
        return not self._quiet_pages

    def has_read_enough(self, order: Order) -> bool:
        is_quiet = self._pages >= PAGES_OF_A_POLL and self._quiet_pages >= _QUIET_PAGES
        return is_quiet and self._is_allowed and self.disorder <= 0 and not order.ascends
