"""The one route from a version into the outbox."""

from collections.abc import Sequence
from datetime import datetime

from collector.config.definition import Definition
from collector.model.followup import ALERTS, FollowUp
from collector.model.listing import Listing
from collector.model.state import SourceState
from collector.outbox.dispatcher import Outbox
from collector.outbox.items import Item, item_of
from collector.stores.absences import entry_key


def announce(outbox: Outbox, definition: Definition, state: SourceState, versions: Sequence[Listing]) -> None:
    """Queues the work that follows from versions which are about to be written.

    Pages come first, so that the alerts never take a page that is not queued yet for one that was given up.
    """
    if definition.detail:
        with_a_page = [item_of(x) for x in versions if x.url and x.type != "removed"]
        outbox.enqueue(FollowUp("detail", state.id), with_a_page)
    if state.alerts.on_listings:
        outbox.enqueue(ALERTS, [item_of(version) for version in versions if not version.backfill])


def link_item(source_id: str, key: str, since: datetime, *, is_backfill: bool = False) -> Item:
    """The item that has a listing's link asked.

    Each absence has its own, so that a runner which ends an earlier one cannot end this one with it.
    """
    item_id = entry_key(f"{key} {since.timestamp()}")
    return Item(id=item_id, source_id=source_id, key=key, at=since, is_backfill=is_backfill)
