"""One tick on this machine, as `collector run` makes it."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from collector.app.apply import apply_alerts_of, apply_sources_of
from collector.app.configuration import Configuration, read_configuration, registry_for
from collector.app.opening import open_store
from collector.app.warnings import alert_warnings, disabled_warning, missing_secrets, quota_warnings
from collector.config.names import named_sources
from collector.config.url_lists import Warn
from collector.model.report import Summary
from collector.model.state import SourceState
from collector.model.times import utc_now
from collector.runtime.budget import Budget
from collector.schedule.tick import Tick
from collector.state import transitions
from collector.state.rows import state_of, update
from collector.stores.locations import is_stack
from collector.stores.protocols import Store
from collector.wiring import real_runtime


def run_once(
    config: Path,
    location: str,
    budget: Budget,
    warn: Warn,
    *,
    only: Sequence[str] = (),
    force: bool = False,
    watch: Callable[[Tick], AbstractContextManager[object]] = nullcontext,
) -> Summary:
    """Runs the sources that are due. The tick runs inside `watch`, which may show its progress.

    A local store is first made to match the file. A deployed stack changes only through an apply.
    """
    registry = registry_for(config)
    configuration = None if is_stack(location) else read_configuration(config, warn, registry)
    with open_store(location, create=True, patience=budget.working_seconds) as store:
        if configuration:
            _apply(configuration, store, warn)
        tick = Tick(real_runtime(store, registry), budget, only=only, force=force)
        with watch(tick):
            summary = tick.run(str(uuid.uuid4()))
    reported = " ".join(report.error or "" for report in summary.follow_ups)
    for warning in missing_secrets(configuration, unless_in=reported) if configuration else ():
        warn(warning)
    return summary


def request_poll(store: Store, name: str) -> list[SourceState]:
    """Makes a source, or each of a group, due at the next tick of whatever polls the store."""
    states = (state_of(store.states, source.id) for source in named_sources(store, [name]))
    return [update(store.states, x, partial(transitions.requested, now=utc_now())) for x in states]


def _apply(configuration: Configuration, store: Store, warn: Warn) -> None:
    """Applies the file, and warns only of what is new, since cron would mail each warning at every run."""
    edits = apply_sources_of(configuration, store, warn)
    if disabled := [edit.source for edit in edits if edit.action == "disabled"]:
        warn(disabled_warning(disabled, configuration.path))
    edited = {edit.source.table for edit in edits if edit.action != "unchanged"}
    affected = (source for source in configuration.sources if source.table in edited)
    for warning in quota_warnings(affected, configuration.registry):
        warn(warning)
    alert_edits = apply_alerts_of(configuration, store, warn)
    if edited or any(edit.action != "unchanged" for edit in alert_edits):
        for warning in alert_warnings(configuration):
            warn(warning)
