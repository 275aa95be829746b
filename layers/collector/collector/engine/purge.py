"""Erases listings at a user's word. One that is cut off is finished by repeating it."""

from collections.abc import Sequence

from collector.connectors.paged.remote_file import COPY_FOLDER, PACKED_FOLDER
from collector.engine import transitions
from collector.engine.lease import state_of, update
from collector.engine.pages import rejects_folder
from collector.engine.sources import reset_source
from collector.model.archive import work_folder
from collector.model.journal import Journal
from collector.model.times import Clock
from collector.stores.protocols import Store


def purge_listings(store: Store, source_id: str, item_ids: Sequence[str]) -> list[str]:
    """Returns the ids that were there."""
    _stop_and_unsettle(store, source_id)
    erased = [item_id for item_id in item_ids if store.listings.erase(source_id, item_id)]
    for folder in (COPY_FOLDER, PACKED_FOLDER):  # a long file's working copy holds them too
        store.archive.clear(f"{work_folder(source_id)}/{folder}")
    _stop_and_unsettle(store, source_id)  # a run in the meantime may have taken them for stored
    return erased


def purge_source(store: Store, source_id: str, clock: Clock) -> int:
    """Returns how many listings there were."""
    reset_source(store, source_id, clock)
    erased = store.listings.erase_all(source_id)
    store.archive.clear(rejects_folder(source_id))
    store.journals.put(source_id, Journal())
    reset_source(store, source_id, clock)  # or a run in the meantime would leave its cursor past them
    return erased


def _stop_and_unsettle(store: Store, source_id: str) -> None:
    state = state_of(store.states, source_id)
    update(store.states, state, lambda state: transitions.unsettled(transitions.released(state)))
