"""What a user does with alerts: see what they have sent, send a test, and draft a new one from a form."""

import os
import secrets
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from collector.alerts.channels.contract import BaseChannel, SendError
from collector.alerts.checking import WantedAlert, checked_alerts
from collector.alerts.events import EventReader
from collector.alerts.message import sample_message
from collector.alerts.rule import Rule
from collector.alerts.standing import ChannelStanding, standings_of, unjudged_events
from collector.alerts.stored import Alert, stored_alerts
from collector.app.configuration import Configuration, read_configuration
from collector.app.opening import open_store
from collector.config.secrets import look_up_secret
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError
from collector.model.secrets import Secrets, references_in
from collector.model.text import choices, clip, digest, toml_value
from collector.model.times import format_time, utc_now
from collector.model.written_keys import masked
from collector.outbox.items import Item
from collector.stores.locations import is_stack
from collector.stores.protocols import Store

T = TypeVar("T")

HOW_TO_ADD_ONE = "Add one to sources.toml, as [alerts.cheap], and run collector apply"
_MOST_MESSAGES_SHOWN = 50
# None that can be taken for another, since a topic is typed into a phone.
_TOPIC_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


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
    known = stored_alerts(store.archive) | {alert.name: alert for alert in in_the_file}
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


class ChannelChoice(NamedTuple):
    """A channel that a new alert can send to. A form names it by its `key`, which tells nothing of it."""

    # As an alert's `to` has it.
    entry: dict[str, Any]
    label: str = ""
    # The first alert that has it, and the private hosts which that may reach.
    used_by: str = ""
    allow_private: Sequence[str] = ()

    @property
    def key(self) -> str:
        return digest(toml_value(dict(sorted(self.entry.items()))), length=12)


def channels_in(configuration: Configuration) -> dict[str, ChannelChoice]:
    """Each destination of the file's alerts, once."""
    found: dict[str, ChannelChoice] = {}
    for name, keys, rule, _ in configuration.alerts:
        entries = keys["to"] if isinstance(keys["to"], list) else [keys["to"]]
        for entry, channel in zip(entries, rule.to, strict=True):
            found.setdefault(channel.key, ChannelChoice(entry, channel.label, name, rule.allow_private))
    return {choice.key: choice for choice in found.values()}


def new_ntfy_channel() -> ChannelChoice:
    """A topic that nobody can guess, since anyone who knows one can read it."""
    server = (os.environ.get("COLLECTOR_NTFY") or "https://ntfy.sh").rstrip("/")
    groups = ("".join(secrets.choice(_TOPIC_LETTERS) for _ in range(4)) for _ in range(4))
    return ChannelChoice({"kind": "ntfy", "url": f"{server}/flats-{'-'.join(groups)}"})


def draft_alert(
    configuration: Configuration, name: str, typed: dict[str, Any], channels: Sequence[ChannelChoice]
) -> WantedAlert:
    """The checked alert that has the `typed` keys and sends to these channels."""
    if references_in(typed):
        raise ConfigError('a form cannot name a secret, as "env:NAME" does. Remove it')
    hosts = [*configuration.allow_private, *(host for x in channels for host in x.allow_private)]
    keys = typed | {"to": [x.entry for x in channels], "allow_private": list(dict.fromkeys(hosts))}
    try:
        (alert,) = checked_alerts(configuration.path, {name: keys}, configuration.sources)
    except ConfigError as error:
        raise ConfigError(str(error).removeprefix(f"{configuration.path}: [alerts.{name}] ")) from None
    return alert


def alert_toml(configuration: Configuration, alert: WantedAlert) -> str:
    """The alert's table, without what it gets from [defaults]."""
    keys = dict(alert.keys)
    if set(keys["allow_private"]) == set(configuration.allow_private):
        del keys["allow_private"]
    header = f"[alerts.{toml_value(alert.name) if '.' in alert.name else alert.name}]\n"
    return header + "".join(f"{key} = {toml_value(value)}\n" for key, value in keys.items())
