"""Makes a store forget: a purge erases listings, and a reset a source's cursor. Both can be repeated.

`collect/erasure.py` lists what goes with them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from collector.app.index.file import delete_cached_index
from collector.collect.erasure import erase_owned, erase_progress, erase_traces
from collector.collect.health.status import status_of
from collector.collect.ids.aliases import ids_today, stored_copies
from collector.config.names import named_sources, require_source
from collector.model.archive import Archive, work_folder
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError, StoreError
from collector.model.followup import ALERTS_KEY
from collector.model.listing import item_key
from collector.model.source import Source
from collector.model.state import FollowUpState
from collector.model.text import digest
from collector.model.times import Clock, utc_now
from collector.state import transitions
from collector.state.lease import is_held
from collector.state.rows import state_of, update
from collector.state.transitions import Change
from collector.stores.absences import entry_key, purged
from collector.stores.protocols import Store


@dataclass
class Purge:
    """What came of a purge."""

    # How many listings were erased, in all sources.
    erased: int = 0
    # The ids that named no listing.
    absent: list[str] = field(default_factory=list)
    # The ids of other copies of the erased listings, which were not named.
    left: list[str] = field(default_factory=list)
    # A run may yet store the page that it was on, so the purge is to be repeated.
    was_running: bool = False


def purge(store: Store, name: str, item_ids: Sequence[str] | None) -> Purge:
    """Erases the listings with these ids from a source or a group, or with None all of its listings."""
    if not all(item_id.strip() for item_id in item_ids or ()):
        raise ConfigError("an id is blank. Nothing was erased")
    sources = named_sources(store, [name])
    was_running = _is_running(store, sources)
    pending = _PendingPurges(store.archive, sources[0].id if len(sources) == 1 else name)
    if item_ids is None:
        done = Purge(erased=sum(purge_source(store, source.id, utc_now) for source in sources))
        pending.clear()
    else:
        done = _purge_ids(store, sources, list(dict.fromkeys(item_ids)))
    absent = [item_id for item_id in done.absent if not pending.has(item_id)]
    delete_cached_index(store)
    is_scrubbed = store.listings.scrub()
    gone = [item_id for item_id in item_ids or () if item_id not in absent]
    pending.update(gone, is_to_be_repeated=was_running or not is_scrubbed)
    if not is_scrubbed:
        raise StoreError(
            "the listings are out of the tables, but their bytes stay in the store's file while another "
            "program has a read open there. Close it, and repeat this command"
        )
    return Purge(done.erased, absent, done.left, was_running)


def reset(store: Store, name: str) -> None:
    """Makes a source or a group be read from the start, and keeps its listings."""
    for source in named_sources(store, [name]):
        reset_source(store, source.id, utc_now)
    if store.archive.get(ALERTS_KEY) is not None:
        from collector.alerts.applying import subscribe_again

        subscribe_again(store)


def reset_source(store: Store, source_id: str, clock: Clock) -> None:
    source = store.sources.get(source_id) or require_source(store, source_id)
    has_listings = store.listings.has_any(source.id)
    _change(store, source.id, lambda x: transitions.reset(x, source, clock(), has_listings=has_listings))
    erase_progress(store, source.id)


def _purge_ids(store: Store, sources: Sequence[Source], item_ids: Sequence[str]) -> Purge:
    """Erases the listings with these ids, and keeps them away until their source is reset.

    A stored id names that listing alone. Any other names the stored copies of the listing it continues.
    """
    done = Purge(absent=list(item_ids))
    for source in sources:
        copies = stored_copies(store, source, item_ids)
        stored = store.listings.known(source.id, list(item_ids), Deadline())
        meant = {x: [x] if x in stored else [x, *copies.get(x, ())] for x in item_ids}
        if found := [x for x in item_ids if x in stored or copies.get(x)]:
            # The source gives a listing by today's id, unless another copy of it is to go on.
            alone = [x for x in found if x not in stored or not copies.get(x)]
            _write_tombstones(store, source.id, [*found, *ids_today(store, source, alone).values()])
        erased = set(purge_listings(store, source.id, list(dict.fromkeys(chain(*meant.values())))))
        done.erased += len(erased)
        done.absent = [item_id for item_id in done.absent if erased.isdisjoint(meant[item_id])]
        done.left += sorted(set(chain(*copies.values())) - erased)
    return done


def _write_tombstones(store: Store, source_id: str, item_ids: list[str]) -> None:
    purged(store.entries, source_id).put({entry_key(item_key(item_id)): utc_now() for item_id in item_ids})
    _change(store, source_id, transitions.with_listings_purged)


def purge_listings(store: Store, source_id: str, item_ids: Sequence[str]) -> list[str]:
    """Erases listings by their stored ids, and returns the ids that were there."""
    _fence_runs(store, source_id)
    erased = [item_id for item_id in item_ids if store.listings.erase(source_id, item_id)]
    erase_traces(store, source_id, item_ids)  # last, since a detail page that comes later checks its listing
    _fence_runs(store, source_id)  # a run in the meantime may have taken them for stored
    return erased


def purge_source(store: Store, source_id: str, clock: Clock) -> int:
    """Erases all of a source's listings, and returns how many there were."""
    reset_source(store, source_id, clock)
    erased = store.listings.erase_all(source_id)
    erase_owned(store, source_id)
    _change(store, source_id, transitions.before_its_first_pass)
    reset_source(store, source_id, clock)  # or a run in the meantime would leave its cursor past them
    return erased


def _fence_runs(store: Store, source_id: str) -> None:
    """Takes the lease from any run, and makes the next look every listing up again."""
    _change(store, source_id, lambda state: transitions.unsettled(state.released()))


def _change(store: Store, source_id: str, change: Change) -> None:
    update(store.states, state_of(store.states, source_id), change)


def _is_running(store: Store, sources: Sequence[Source]) -> bool:
    """Whether one of the sources, or any follow-up work, is being run."""
    now = utc_now()
    follow_ups = (row for row in store.states.all() if isinstance(row, FollowUpState))
    return any(status_of(store, source, now).is_running for source in sources) or any(
        is_held(store.states, row, now) for row in follow_ups
    )


class _PendingPurges:
    """Hashes of the ids whose purge the user was told to repeat, so that the repeat takes none for a slip."""

    def __init__(self, archive: Archive, source: str) -> None:
        # No source can have this name.
        self._archive, self._folder = archive, f"{work_folder('_purges')}/{digest(source)}"
        self._hashes = set(archive.names(self._folder))

    def has(self, item_id: str) -> bool:
        return digest(item_id) in self._hashes

    def update(self, ids: list[str], *, is_to_be_repeated: bool) -> None:
        for hashed in map(digest, ids):
            if is_to_be_repeated:
                self._archive.put(f"{self._folder}/{hashed}", b"")
            elif hashed in self._hashes:
                self._archive.delete(f"{self._folder}/{hashed}")

    def clear(self) -> None:
        self._archive.clear(self._folder)
