"""Makes a store forget: `purge` erases listings, and `reset` a source's place.

One that is cut off is repeated.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from collector.collect.erasure import erase_mentions
from collector.collect.health.replies import reply_key
from collector.collect.ids.aliases import aliases_key, ids_today, stored_copies
from collector.collect.listings.rejects import rejects_folder
from collector.collect.removals.pass_files import passes_folder
from collector.config.names import require_source
from collector.model.archive import work_folder
from collector.model.deadline import Deadline
from collector.model.journal import Journal
from collector.model.listing import item_key
from collector.model.source import Source
from collector.model.times import Clock
from collector.state import transitions
from collector.state.rows import state_of, update
from collector.stores.absences import entry_key, purged
from collector.stores.protocols import Store


@dataclass
class Purge:
    """What came of purging some ids."""

    # The stored ids, with each as often as there were sources that had it.
    erased: list[str] = field(default_factory=list)
    # The ids that named no listing.
    absent: list[str] = field(default_factory=list)
    # The ids of other copies of the erased listings, which were not named.
    left: list[str] = field(default_factory=list)


def reset_source(store: Store, source_id: str, clock: Clock) -> None:
    source = store.sources.get(source_id) or require_source(store, source_id)
    has_listings = store.listings.has_any(source.id)
    update(
        store.states,
        state_of(store.states, source.id),
        lambda state: transitions.reset(state, source, clock(), has_listings=has_listings),
    )
    store.archive.clear(work_folder(source.id))
    store.archive.clear(passes_folder(source.id))
    purged(store.entries, source.id).clear()


def purge_ids(store: Store, sources: Sequence[Source], item_ids: Sequence[str], clock: Clock) -> Purge:
    """Erases the listings with these ids, and keeps them away until their source is reset.

    A stored id names that listing alone. Any other names the stored copies of the listing it continues.
    """
    purge = Purge(absent=list(item_ids))
    for source in sources:
        copies = stored_copies(store, source, item_ids)
        stored = store.listings.known(source.id, list(item_ids), Deadline())
        meant = {x: [x] if x in stored else [x, *copies.get(x, ())] for x in item_ids}
        if found := [x for x in item_ids if x in stored or copies.get(x)]:
            # The source gives a listing by today's id, unless another copy of it is to go on.
            alone = [x for x in found if x not in stored or not copies.get(x)]
            _keep_away(store, source.id, [*found, *ids_today(store, source, alone).values()], clock)
        erased = set(purge_listings(store, source.id, list(dict.fromkeys(chain(*meant.values())))))
        purge.erased += sorted(erased)
        purge.absent = [item_id for item_id in purge.absent if erased.isdisjoint(meant[item_id])]
        purge.left += sorted(set(chain(*copies.values())) - erased)
    return purge


def _keep_away(store: Store, source_id: str, item_ids: list[str], clock: Clock) -> None:
    purged(store.entries, source_id).put({entry_key(item_key(item_id)): clock() for item_id in item_ids})
    update(store.states, state_of(store.states, source_id), transitions.with_listings_purged)


def purge_listings(store: Store, source_id: str, item_ids: Sequence[str]) -> list[str]:
    """Returns the ids that were there."""
    _stop_and_unsettle(store, source_id)
    erased = [item_id for item_id in item_ids if store.listings.erase(source_id, item_id)]
    erase_mentions(
        store, source_id, item_ids
    )  # after the listings, since a page that comes later looks for its own
    store.inventories.put(source_id, b"")
    store.archive.delete(reply_key(source_id))
    store.archive.delete(aliases_key(source_id))
    store.archive.clear(
        rejects_folder(source_id)
    )  # one may be theirs, and the next pass keeps the others again
    store.archive.clear(work_folder(source_id))  # an earlier release kept copies of long files there
    _stop_and_unsettle(store, source_id)  # a run in the meantime may have taken them for stored
    return erased


def purge_source(store: Store, source_id: str, clock: Clock) -> int:
    """Returns how many listings there were."""
    reset_source(store, source_id, clock)
    erased = store.listings.erase_all(source_id)
    store.archive.clear(rejects_folder(source_id))
    store.archive.delete(reply_key(source_id))
    store.journals.put(source_id, Journal())
    store.inventories.put(source_id, b"")
    erase_mentions(store, source_id, None)
    update(store.states, state_of(store.states, source_id), transitions.before_its_first_pass)
    reset_source(store, source_id, clock)  # or a run in the meantime would leave its cursor past them
    return erased


def _stop_and_unsettle(store: Store, source_id: str) -> None:
    state = state_of(store.states, source_id)
    update(store.states, state, lambda state: transitions.unsettled(state.released()))
