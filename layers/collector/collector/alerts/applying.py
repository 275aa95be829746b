"""Makes a store's alerts match sources.toml. An apply that is cut off is finished by repeating it."""

import json
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from secrets import token_hex
from typing import NamedTuple

from msgspec.structs import replace

from collector.alerts.checking import WantedAlert, entries_of
from collector.alerts.stored import Alert, enabled_alerts, store_alerts, stored_alerts
from collector.collect.health.notices import health_item
from collector.collect.health.status import status_of
from collector.config.fact_keys import fact_reader_of
from collector.facts.positions import Postcodes
from collector.model.errors import ConfigError
from collector.model.followup import ALERTS, FollowUp
from collector.model.report import Action
from collector.model.state import FollowUpState, SourceState, rows_by_id
from collector.model.text import digest
from collector.model.times import CLOCK_SKEW, format_time
from collector.outbox.items import ended_items, enqueue, waiting_items
from collector.state import follow_up_transitions, transitions
from collector.state.rows import follow_up_state, source_states, update
from collector.stores.protocols import Store


class AlertEdit(NamedTuple):
    """What an apply does to one alert."""

    action: Action
    alert: Alert
    before: Alert | None


def plan_alerts(stored: dict[str, Alert], wanted: Sequence[WantedAlert], now: datetime) -> list[AlertEdit]:
    """What would make the alerts match. One that has left the file is disabled, and keeps its memory."""
    now = now.replace(microsecond=now.microsecond // 1000 * 1000)  # as a version's time is stored
    targets = {x.name: replace(x, keys=x.keys | {"enabled": False}) for x in stored.values()}
    for alert in wanted:
        old = stored.get(alert.name)
        targets[alert.name] = Alert(
            name=alert.name,
            keys=alert.keys,
            source_ids=alert.source_ids,
            since=_since(old, alert.rule.enabled, now),
            lists=_lists_for(entries_of(alert.keys), old),
        )
    return [
        AlertEdit(_action(stored.get(name), x), x, stored.get(name)) for name, x in sorted(targets.items())
    ]


def apply_alerts(store: Store, wanted: Sequence[WantedAlert], now: datetime) -> list[AlertEdit]:
    edits = plan_alerts(stored_alerts(store.archive), wanted, now)
    alerts, changed = [edit.alert for edit in edits], [edit for edit in edits if edit.action != "unchanged"]
    if changed:
        store_alerts(store.archive, alerts)
    rows = store.states.all()
    states, follow_ups = rows_by_id(rows, SourceState), rows_by_id(rows, FollowUpState)
    _subscribe(store, [alert for alert in alerts if alert.is_enabled], states)
    for alert in alerts:
        applied = digest(json.dumps(alert.keys, sort_keys=True), format_time(alert.since))
        for channel in alert.follow_ups() if alert.is_enabled else ():
            if channel.id not in follow_ups or follow_ups[channel.id].applied != applied:
                _retry_now(store, channel, applied, now)
    for _, alert, before in changed:
        for gone in set(before.follow_ups() if before else ()) - set(alert.follow_ups()):
            waiting_items(store, gone).clear()
            ended_items(store, gone).clear()
        if alert.is_enabled and "health" in alert.rule.on:
            _queue_health_notices(store, alert, states, now)
    return edits


def subscribe_again(store: Store) -> None:
    """Subscribes the alerts to their sources again, since a damaged state loses that when it is reset."""
    _subscribe(store, enabled_alerts(store.archive), source_states(store.states))


def _since(old: Alert | None, is_enabled: bool, now: datetime) -> datetime:
    """From when an alert sends. A time far ahead is from a wrong clock, and would keep it silent."""
    is_kept = old and (old.is_enabled or not is_enabled) and old.since <= now + CLOCK_SKEW
    return old.since if old and is_kept else now


def _action(old: Alert | None, new: Alert) -> Action:
    if old is None:
        return "added"
    return "unchanged" if old == new else "disabled" if old.is_enabled and not new.is_enabled else "updated"


def _lists_for(entries: list[dict[str, object]], old: Alert | None) -> tuple[str, ...]:
    """The key of each entry's messages. An edited entry keeps an old key, so mending it loses none."""
    left = dict(zip(old.lists, entries_of(old.keys), strict=True)) if old else {}
    lists: dict[int, str] = {}
    likeness = sorted(
        (entry != before, -sum(entry.get(key) == value for key, value in before.items()), number, name)
        for number, entry in enumerate(entries)
        for name, before in left.items()
        if entry["kind"] == before["kind"]
    )
    for *_, number, name in likeness:
        if number not in lists and name not in lists.values():
            lists[number] = name
    return tuple(lists.get(number) or f"{x['kind']}_{token_hex(4)}" for number, x in enumerate(entries))


def _subscribe(store: Store, alerts: list[Alert], states: dict[str, SourceState]) -> None:
    """Notes in each source's state whether alerts want it, so that a run need read nothing more."""
    on_listings = {name for alert in alerts if alert.rule.is_on_listings for name in alert.source_ids}
    on_health = {name for alert in alerts if "health" in alert.rule.on for name in alert.source_ids}
    for name, state in states.items():
        watch = partial(transitions.subscribed, listings=name in on_listings, health=name in on_health)
        if not state.damage and watch(state) != state:
            update(store.states, state, watch)


def _retry_now(store: Store, follow_up: FollowUp, applied: str, now: datetime) -> None:
    """Makes a channel's waiting messages due, since the edit may have mended or enabled it."""
    items = waiting_items(store, follow_up)
    items.put(waiting := {key: item.put_off(now, timedelta(0)) for key, item in items.scan()})

    def edited(state: FollowUpState) -> FollowUpState:
        """In one write, or a turn in between would go back to the old wait."""
        return follow_up_transitions.edited(
            follow_up_transitions.woken(state, now) if waiting else state, applied
        )

    update(store.states, follow_up_state(store.states, follow_up), edited)


def _queue_health_notices(store: Store, alert: Alert, states: dict[str, SourceState], now: datetime) -> None:
    """Queues a notice of each source that turned unhealthy before this alert was made."""
    names = [
        name for name in sorted(alert.source_ids) if name in states and states[name].alerts.is_told_unhealthy
    ]
    if sources := list(filter(None, map(store.sources.get, names))):
        enqueue(store, ALERTS, [health_item(status_of(store, source, now)) for source in sources], now)


def fetch_postcodes(store: Store, wanted: Sequence[WantedAlert], warn: Callable[[str], None]) -> None:
    """Stores the postcodes that new or edited alerts with `near` need, so that a function has them too."""
    stored, postcodes = stored_alerts(store.archive), Postcodes(store.archive, warn)
    for name, keys, rule, sources in wanted:
        old = stored.get(name)
        is_unchanged = old and (old.keys, old.source_ids) == (keys, frozenset(x.id for x in sources))
        if is_unchanged or not (rule.near and rule.enabled):
            continue
        code, country = rule.near.postcode, rule.near.country
        if country and postcodes.centres(country) and not rule.near.centre(postcodes):
            raise ConfigError(
                f'[alerts.{name}] near: GeoNames has no postcode "{code}" in {country}. Check it'
            )
        readers = filter(None, map(fact_reader_of, sources))
        for each in {x.country for x in readers if x.country and "latitude" not in x.obtainable}:
            postcodes.centres(each)
