"""What alerts have sent, what waits and what was given up, and sending a test."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from collector.alerts.channels.contract import BaseChannel, SendError
from collector.alerts.checking import WantedAlert
from collector.alerts.events import EventReader
from collector.alerts.message import sample_message
from collector.alerts.rule import Rule
from collector.alerts.standing import ChannelStanding, standings_of, unjudged_events
from collector.alerts.stored import Alert, stored_alerts
from collector.app.configuration import read_configuration
from collector.app.opening import open_store
from collector.config.secrets import look_up_secret
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError
from collector.model.secrets import Secrets
from collector.model.text import choices, clip
from collector.model.times import format_time, utc_now
from collector.model.written_keys import masked
from collector.outbox.items import Item
from collector.stores.locations import is_stack
from collector.stores.protocols import Store

T = TypeVar("T")

HOW_TO_ADD_ONE = "Add one to sources.toml, as [alerts.cheap], and run collector apply"
_MOST_MESSAGES_SHOWN = 50


class SendResult(NamedTuple):
    """What one channel answered to a test."""

    alert: str
    kind: str
    channel: str
    ok: bool
    answer: str


def alert_documents(store: Store, name: str | None = None) -> list[dict[str, Any]]:
    """What `collector alerts --json` prints: every alert, or the named one with its latest messages."""
    documents = []
    for alert in _chosen(stored_alerts(store.archive), name).values():
        standings, unjudged = standings_of(store, alert), unjudged_events(store, alert)
        messages = {"messages": _messages(store, standings, unjudged)} if name else {}
        documents.append(_as_json(alert, standings, unjudged) | messages)
    return documents


def rule_named(config: Path, location: str, store: Store, name: str) -> tuple[Rule, frozenset[str]]:
    """An alert's rule and its sources' ids. The file comes first, so that an edit can be tried unapplied."""
    in_the_file = read_configuration(config).alerts if _follows_the_file(config, location) else []
    known: dict[str, Alert | WantedAlert] = {
        **stored_alerts(store.archive),
        **{x.name: x for x in in_the_file},
    }
    alert = _chosen(known, name)[name]
    return alert.rule, alert.source_ids


def send_tests(config: Path, location: str, name: str | None = None) -> list[SendResult]:
    """Sends a sample to each channel of the named alert, or of every enabled one. Stores nothing."""
    if _follows_the_file(config, location):
        rules = {alert.name: alert.rule for alert in read_configuration(config).alerts}
    else:
        with open_store(location) as store:
            rules = {alert.name: alert.rule for alert in stored_alerts(store.archive).values()}
    rules = {each: rule for each, rule in _chosen(rules, name).items() if rule.enabled or name}
    if not rules:
        raise ConfigError(f"no alert is enabled. {HOW_TO_ADD_ONE}")
    with ThreadPoolExecutor(thread_name_prefix="collector-test") as pool:
        sends = [pool.submit(send_test, each, rule, to) for each, rule in rules.items() for to in rule.to]
    return [future.result() for future in sends]


def send_test(name: str, rule: Rule, channel: BaseChannel) -> SendResult:
    """Sends a sample to one channel, from this process."""
    from collector.alerts.channels.sending import send

    try:
        answer = send(
            channel,
            sample_message(name, utc_now()),
            source_of=lambda _: None,
            secrets=Secrets(look_up_secret),
            deadline=Deadline(),
            allow_private=rule.allow_private,
        )
    except SendError as error:
        return SendResult(name, channel.kind, channel.label, False, str(error))
    return SendResult(name, channel.kind, channel.label, True, answer)


def _follows_the_file(config: Path, location: str) -> bool:
    """Whether the file says what the store's alerts are. A deployed stack changes only through an apply."""
    return not is_stack(location) and config.exists()


def _chosen(alerts: dict[str, T], name: str | None) -> dict[str, T]:
    if name is None:
        return alerts
    if name not in alerts:
        mend = choices(name, alerts) if alerts else HOW_TO_ADD_ONE
        raise ConfigError(f'no alert is named "{clip(name, 80)}". {mend}')
    return {name: alerts[name]}


def _as_json(alert: Alert, standings: list[ChannelStanding], unjudged: list[Item]) -> dict[str, Any]:
    channels = [standing.as_json() for standing in standings]
    return {
        "name": alert.name,
        "enabled": alert.is_enabled,
        "since": format_time(alert.since),
        "sources": sorted(alert.source_ids),
        **{fate: sum(channel[fate] for channel in channels) for fate in ("sent", "waiting", "given_up")},
        "unjudged": [
            {"why": why, "events": n} for why, n in Counter(item.error for item in unjudged).items()
        ],
        "channels": channels,
    }


def _messages(store: Store, standings: list[ChannelStanding], unjudged: list[Item]) -> list[dict[str, Any]]:
    """The latest messages, oldest first. What has not been sent is never crowded out."""
    fates = [(x.channel.label, fate, item) for x in standings for fate, item in x.fates()]
    fates += [("", "waiting", item) for item in unjudged]
    fates.sort(key=lambda each: (each[1] == "given_up", each[1] == "waiting", each[2].at))
    fates = sorted(fates[-_MOST_MESSAGES_SHOWN:], key=lambda each: each[2].at)
    events = EventReader(store, Deadline()).read(item for _, _, item in fates if item.key)
    return [
        {
            "channel": channel or None,
            "status": fate,
            "reason": item.reason,
            "at": format_time(item.ended_at or item.at),
            "source_id": item.source_id,
            "source_item_id": (event := events.get(item.id)) and masked(event.version.source_item_id),
            "event_id": item.id if item.key else None,
            "title": event and event.facts and event.facts.title,
            "failures": item.attempts,
            "error": item.error,
        }
        for channel, fate, item in fates
    ]
