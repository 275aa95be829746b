"""What a user does to sources: apply, reset and purge. One that is cut off is finished by repeating it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal

from collector.config.ownership import group_of
from collector.engine.erasure import erase_mentions
from collector.engine.health.replies import reply_key
from collector.engine.listings.aliases import aliases_key, ids_today, stored_copies
from collector.engine.listings.pass_files import passes_folder
from collector.engine.listings.rejects import rejects_folder
from collector.engine.state import follow_up_transitions, transitions
from collector.engine.state.lease import mend_clock_damage, state_of, update
from collector.model.archive import COPY_FOLDER, PACKED_FOLDER, work_folder
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError
from collector.model.followup import FollowUp
from collector.model.journal import Journal
from collector.model.listing import item_key
from collector.model.source import SOURCE_ID, Source, id_of_url, label_of
from collector.model.text import choices, clip, printable
from collector.model.times import Clock
from collector.stores.absences import entry_key, purged
from collector.stores.protocols import Store

Action = Literal["added", "updated", "disabled", "unchanged"]

_EDITS_AT_ONCE = 8


@dataclass(frozen=True)
class Edit:
    """What an apply does to one source."""

    action: Action
    source: Source


@dataclass
class Purge:
    """What came of purging some ids."""

    # The stored ids, with each as often as there were sources that had it.
    erased: list[str] = field(default_factory=list)
    # The ids that named no listing.
    absent: list[str] = field(default_factory=list)
    # The ids of other copies of the erased listings, which were not named.
    left: list[str] = field(default_factory=list)


def named_sources(store: Store, names: Sequence[str]) -> list[Source]:
    """The named sources, each once, or all if none is named.

    A group's name stands for every source that it has had.
    """
    named = {source.id: source for name in dict.fromkeys(names) for source in _sources_called(store, name)}
    return list(named.values()) or store.sources.all()


def require_source(store: Store, name: str) -> Source:
    """The one source with this name. Raises ConfigError for a group of several."""
    first, *others = _sources_called(store, name)
    if others:
        raise ConfigError(f'"{name}" is a group of {len(others) + 1:,} sources. Name one, as {others[0].id}')
    return first


def _sources_called(store: Store, name: str) -> list[Source]:
    """The source or the group with this name. A row of a URL list goes by its URL too."""
    source_id = name if SOURCE_ID.fullmatch(name) else id_of_url(printable(name))
    # One that is disabled may be what a group was before it had `each`.
    if (source := store.sources.get(source_id)) and source.enabled:
        return [source]
    stored = store.sources.all()
    if found := [source for source in stored if source_id in (source.id, group_of(source))]:
        return found
    groups = {group for source in stored if (group := group_of(source)) and SOURCE_ID.fullmatch(group)}
    known = {*map(label_of, stored), *groups}
    raise ConfigError(f'no source is named "{clip(printable(name), 80)}". {choices(name, known)}')


def plan_edits(store: Store, wanted: Sequence[Source]) -> list[Edit]:
    """What would make the store match. Writes nothing, so a refusal leaves everything as it was."""
    stored = {source.id: source for source in store.sources.all()}
    # Compared too, so that an apply that was cut off between its two writes is finished by the next.
    applied = {state.source_id: state.applied for state in store.states.all()}
    targets = {source.id: replace(source, enabled=False) for source in stored.values()}
    targets |= {source.id: source for source in wanted}
    edits = []
    for source in sorted(targets.values(), key=lambda source: source.id):
        old = stored.get(source.id)
        if old is None:
            edits.append(Edit("added", source))
        elif old.digest == source.digest == applied.get(source.id):
            edits.append(Edit("unchanged", source))
        else:
            edits.append(Edit("disabled" if old.enabled and not source.enabled else "updated", source))
    return edits


def apply_edits(store: Store, edits: Sequence[Edit], clock: Clock) -> None:
    changed = [edit.source for edit in edits if edit.action != "unchanged"]
    mend_clock_damage(store.states, store.states.all(), clock())
    pool = ThreadPoolExecutor(_EDITS_AT_ONCE, "collector-apply")
    try:
        list(pool.map(lambda source: _apply(store, source, clock), changed))
    finally:
        pool.shutdown(cancel_futures=True)


def _apply(store: Store, source: Source, clock: Clock) -> None:
    """An edited id is noted first, so that no crash can hide it. A damaged state is left for `reset`."""
    old, state = store.sources.get(source.id), state_of(store.states, source.id)
    is_id_edited = old and _is_id_edited(old, source)
    if is_id_edited:
        state = update(store.states, state, transitions.with_id_edited)
    store.sources.put(source)
    if is_id_edited:  # again, since a run of the old source may have cleared the note meanwhile
        state = update(store.states, state, transitions.with_id_edited)
    if old:
        _resume_requests(store, old, source, clock)
    if not state.damage:
        update(store.states, state, lambda state: transitions.applied(state, source, clock()))


def _resume_requests(store: Store, old: Source, new: Source, clock: Clock) -> None:
    """Makes waiting detail pages and links due, since the source may now be enabled or have more quota."""
    ends_pause = old.options.get("quota") != new.options.get("quota")
    for name in (FollowUp("detail", new.id).id, FollowUp("links", new.id).id) if new.enabled else ():
        if follow_up := store.states.get(name):
            update(store.states, follow_up, lambda x: follow_up_transitions.resumed(x, clock(), ends_pause))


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


def _is_id_edited(old: Source, new: Source) -> bool:
    before, after = (source.options.get("id") for source in (old, new))
    return before not in (after, [after]) and [before] != after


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
    for folder in (COPY_FOLDER, PACKED_FOLDER):  # a long file's working copy holds them too
        store.archive.clear(f"{work_folder(source_id)}/{folder}")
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
    update(store.states, state, lambda state: transitions.unsettled(transitions.released(state)))
