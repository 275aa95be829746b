"""Makes a store match sources.toml. An apply that is cut off is finished by repeating it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from collector.app.configuration import Configuration, check_for_aws, read_configuration
from collector.app.opening import open_store
from collector.app.warnings import blanked_facts_warning, warnings_for
from collector.config.url_lists import Warn
from collector.model.followup import ALERTS_KEY, FollowUp
from collector.model.report import Action
from collector.model.source import Source
from collector.model.times import Clock, utc_now
from collector.state import follow_up_transitions, transitions
from collector.state.rows import follow_up_state, mend_clock_damage, source_states, state_of, update
from collector.stores.locations import exists, is_stack
from collector.stores.protocols import Store

if TYPE_CHECKING:
    from collector.alerts.applying import AlertEdit

_EDITS_AT_ONCE = 8


@dataclass(frozen=True)
class Edit:
    """What an apply does to one source."""

    action: Action
    source: Source


class Applied(NamedTuple):
    """What an apply did, or would do, to each source and each alert."""

    sources: list[Edit]
    alerts: "list[AlertEdit]"


def apply_file(config: Path, location: str, warn: Warn, *, dry_run: bool = False) -> Applied:
    """Makes the store match the file, and creates it if need be. A mistake in the file changes nothing."""
    configuration = read_configuration(config, warn)
    if is_stack(location):
        check_for_aws(configuration)
    if dry_run and not exists(location):
        added = [Edit("added", source) for source in sorted(configuration.sources, key=lambda x: x.id)]
        applied = Applied(added, apply_alerts_of(configuration, None, warn))
    else:
        with open_store(location, create=not dry_run) as store:
            edits = apply_sources_of(configuration, store, warn, dry_run=dry_run)
            applied = Applied(edits, apply_alerts_of(configuration, store, warn, dry_run=dry_run))
    for warning in warnings_for(configuration, location):
        warn(warning)
    return applied


def apply_sources_of(
    configuration: Configuration, store: Store, warn: Warn, *, dry_run: bool = False, clock: Clock = utc_now
) -> list[Edit]:
    """Applies the sources, with a warning for each edit that blanks stored facts."""
    edits = plan_edits(store, configuration.sources)
    for edit in edits:
        if edit.action == "updated" and (warning := blanked_facts_warning(store, edit.source)):
            warn(warning)
    if not dry_run:
        apply_edits(store, edits, clock)
    return edits


def apply_alerts_of(
    configuration: Configuration, store: Store | None, warn: Warn, *, dry_run: bool = False
) -> "list[AlertEdit]":
    """Applies the alerts, which come after the sources. With no store, it says what a new one would get."""
    wanted = configuration.alerts
    if not (wanted or (store and store.archive.get(ALERTS_KEY) is not None)):
        return []
    from collector.alerts.applying import apply_alerts, fetch_postcodes, plan_alerts
    from collector.alerts.stored import stored_alerts

    if store and not dry_run:
        fetch_postcodes(store, wanted, warn)
        return apply_alerts(store, wanted, utc_now())
    return plan_alerts(stored_alerts(store.archive) if store else {}, wanted, utc_now())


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
    with ThreadPoolExecutor(_EDITS_AT_ONCE, "collector-apply") as pool:
        list(pool.map(lambda source: _apply(store, source, clock), changed))


def _apply(store: Store, source: Source, clock: Clock) -> None:
    """Stores one source and updates its state, unless that is damaged and so left for `reset`.

    An edited id is noted first, so that no crash can hide it.
    """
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
