"""The follow-up work of a source with `detail`: which pages are fetched now, and what a failure leads to."""

from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from collector.collect.details.fetcher import DetailFailed, DetailFetcher
from collector.collect.details.visits import runnable_source, visit_each
from collector.model.batches import batched
from collector.model.followup import ALERTS
from collector.outbox.dispatcher import Turn
from collector.outbox.items import STORED_LISTINGS, Item, enqueue, waiting_items
from collector.stores.absences import entry_key
from collector.stores.keyspace import BATCH

# The wait after each failure. One more, and the page is given up.
RETRIES = (timedelta(seconds=30), timedelta(minutes=5), timedelta(hours=1))


def fetch_pages(turn: Turn) -> None:
    if definition := runnable_source(turn, lambda definition: definition.detail):
        if stored := [item for item in turn.waiting if item.id == STORED_LISTINGS]:
            _queue_the_next_stored(turn, stored[0])
        # An item whose version was not written yet has no error, and may be ready by now.
        due = {item.id for item in turn.due}
        items = [x for x in turn.waiting if x.id != STORED_LISTINGS and (x.id in due or not x.error)]
        # The newest come first, so that today's flat does not wait behind a first pass, and retries last.
        items.sort(key=lambda item: (item.attempts, item.is_backfill, -item.at.timestamp(), -item.version))
        visit_each(turn, definition, items, partial(_fetch, turn), partial(_put_off_or_give_up, turn))


def _queue_the_next_stored(turn: Turn, stored: Item) -> None:
    """Puts active listings in the place of the item that stands for them, which keeps how far it has come."""
    store, name = turn.runtime.store, stored.source_id
    for batch in batched(store.listings.statuses(name, stored.key), BATCH):
        turn.check()
        items = [replace(stored, id=entry_key(key), key=key) for key, is_active in batch if is_active]
        enqueue(store, turn.follow_up, items, turn.runtime.clock())
        turn.put_off([replace(stored, key=batch[-1][0])], timedelta(0))
    turn.drop([stored])


def _fetch(turn: Turn, fetcher: DetailFetcher, item: Item) -> None:
    head = fetcher.head(item.key, turn.budget.deadline)
    if item.version > (head.version if head else 0):
        turn.await_the_write([item])
        return
    if head and fetcher.fetch(head):
        turn.finish([item])
    else:
        turn.drop([item])
    _tell_the_alerts(turn, item)


def _put_off_or_give_up(turn: Turn, item: Item, failure: DetailFailed) -> None:
    turn.report.error = str(failure)
    if failure.is_final or item.attempts >= len(RETRIES):
        turn.give_up([item], str(failure))
    else:
        turn.retry([item], str(failure), RETRIES[item.attempts])
    _tell_the_alerts(turn, item)


def _tell_the_alerts(turn: Turn, item: Item) -> None:
    """Its event may be waiting for the page."""
    if not item.is_backfill and waiting_items(turn.runtime.store, ALERTS).get([item.id]):
        turn.outbox.wake(ALERTS)
