"""The follow-up work for listings that are out of view: each one's own link decides whether it is removed."""

from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from collector.collect.details.fetcher import DetailFailed, DetailFetcher
from collector.collect.details.visits import runnable_source, visit_each
from collector.collect.listings.versions import Versions
from collector.config.definition import Definition
from collector.formats.html_limits import parse_page
from collector.formats.withdrawal import has_a_notice
from collector.http.messages import Response
from collector.model.deadline import Deadline
from collector.model.followup import ALERTS
from collector.model.listing import Listing
from collector.model.state import SourceState
from collector.outbox.dispatcher import Turn
from collector.outbox.items import Item
from collector.outbox.routes import announce
from collector.state import transitions
from collector.state.rows import state_of, update
from collector.stores.absences import entry_key, out_of_view
from collector.stores.mends import load_mends
from collector.stores.protocols import Succession

# After a page that is still there, and after a failure. Each later wait is longer.
_AFTER_AN_ANSWER, _AFTER_A_FAILURE = timedelta(hours=6), timedelta(seconds=30)
_LONGEST_WAIT, _GIVEN_UP_AFTER = timedelta(weeks=1), timedelta(weeks=4)
# The reason of an item whose listing may still be in view. It is asked once, since an alert waits to know.
FOR_AN_ALERT = "alert"


def ask_links(turn: Turn) -> None:
    if not (definition := runnable_source(turn, lambda definition: definition.rules.track_removals)):
        return
    state = state_of(turn.runtime.store.states, definition.source.id)
    due = sorted(turn.due, key=lambda item: (not item.reason, item.is_backfill, item.attempts))
    if state.error_kind == "request":  # a site that answers 404 for its search may do so for every page
        turn.put_off(due)
    else:
        visit_each(turn, definition, due, _LinkCheck(turn, definition, state).ask, partial(_ask_later, turn))


class _LinkCheck:
    """One turn's asking of a source's links."""

    def __init__(self, turn: Turn, definition: Definition, state: SourceState) -> None:
        self._turn, self._definition, self._state, self._store = turn, definition, state, turn.runtime.store
        self._out_of_view = out_of_view(self._store.entries, definition.source.id)
        # Also one that an edit has undone, since the site's links have moved all the same.
        self._mend = load_mends(self._store.entries, [state.id]).get(state.id) if state.has_mend else None

    def ask(self, fetcher: DetailFetcher, item: Item) -> None:
        turn, head = self._turn, fetcher.head(item.key, self._turn.budget.deadline)
        link = head and (self._mend.link_of(head) if self._mend else head.url)
        absences = self._out_of_view.get([entry_key(item.key)]).values()
        is_absent = bool(item.reason) or any(absence.since <= item.at for absence in absences)
        if not is_absent and self._state.open_pass and not item.attempts:  # its pass has yet to note that
            turn.await_the_write([item])
        elif (
            not (is_absent and head and link and self._definition.has_links)
            or head.type == "removed"
            or self._is_long_gone(item, head)
        ):
            _end(turn, item)
        elif self._is_gone(fetcher, head, link):
            self._remove(item, head)
            _end(turn, item)
        else:
            _ask_later(turn, replace(item, is_backfill=False))

    def _is_long_gone(self, item: Item, head: Listing) -> bool:
        """Whether it may have left long before removals were followed. Asking all those would be a flood."""
        return item.is_backfill and self._turn.runtime.clock() - head.at > _GIVEN_UP_AFTER

    def _is_gone(self, fetcher: DetailFetcher, head: Listing, link: str) -> bool:
        def has_a_notice_in(response: Response) -> bool:
            if b"<" not in response.content[:1000]:
                return False
            page = parse_page(response.decoded(None).utf8)
            return has_a_notice(page, response.url, head.raw.decode("utf-8", "replace"))

        try:
            return fetcher.download(link, has_a_notice_in)
        except DetailFailed as failure:
            if not failure.says_it_is_gone:
                raise
            return True

    def _remove(self, item: Item, head: Listing) -> None:
        """Needs no lease of the source's, since it replaces only the very version that it has read.

        The state first forgets what would let a run skip the listing, should the source show it again.
        """
        turn, states = self._turn, self._store.states
        turn.prove_the_lease()
        state = update(states, state_of(states, head.source_id), transitions.unsettled)
        versions = Versions(self._definition, is_full_pass=False)
        removal = versions.after_missing(
            head, turn.runtime.clock(), state.epoch, is_backfill=item.is_backfill
        )
        announce(turn.outbox, self._definition, state, [removal])
        turn.report.done += self._store.listings.supersede([Succession(head, removal)], Deadline())
        self._out_of_view.delete([entry_key(item.key)])


def _ask_later(turn: Turn, item: Item, failure: DetailFailed | None = None) -> None:
    """A page that is still there decides nothing, and nor does a block or a failure."""
    now = turn.runtime.clock()
    if item.reason or item.time_tried(now) > _GIVEN_UP_AFTER or (failure and failure.is_final):
        _end(turn, item)
    else:
        first = _AFTER_A_FAILURE if failure else _AFTER_AN_ANSWER
        turn.retry([item], str(failure or ""), item.next_wait(now, first, _LONGEST_WAIT, times=2))


def _end(turn: Turn, item: Item) -> None:
    if item.reason:
        turn.remember([item])
    turn.drop([item])
    if item.reason:
        turn.outbox.wake(ALERTS)
