"""Makes a store's sources match sources.toml. An apply that is cut off is finished by repeating it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from collector.model.followup import FollowUp
from collector.model.report import Action
from collector.model.source import Source
from collector.model.times import Clock
from collector.state import follow_up_transitions, transitions
from collector.state.rows import follow_up_state, mend_clock_damage, source_states, state_of, update
from collector.stores.protocols import Store

_EDITS_AT_ONCE = 8


@dataclass(frozen=True)
class Edit:
    """What an apply does to one source."""

    action: Action
    source: Source


def plan_edits(store: Store, wanted: Sequence[Source]) -> list[Edit]:
    """What would make the store match. Writes nothing, so a refusal leaves everything as it was."""
    stored = {source.id: source for source in store.sources.all()}
    # Compared too, so that an apply that was cut off between its two writes is finished by the next.
    applied = {name: state.applied for name, state in source_states(store.states).items()}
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
    for follow_up in (FollowUp("detail", new.id), FollowUp("links", new.id)) if new.enabled else ():
        if (state := follow_up_state(store.states, follow_up)).is_stored:
            update(store.states, state, lambda x: follow_up_transitions.resumed(x, clock(), ends_pause))


def _is_id_edited(old: Source, new: Source) -> bool:
    before, after = (source.options.get("id") for source in (old, new))
    return before not in (after, [after]) and [before] != after
