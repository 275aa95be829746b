"""The command `alerts`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import Any, TypeVar

from collector.alerts.channels.contract import BaseChannel, SendError
from collector.alerts.checking import WantedAlert
from collector.alerts.events import EventReader
from collector.alerts.message import sample_message
from collector.alerts.rule import Rule
from collector.alerts.standing import ChannelStanding, standings_of, unjudged_events
from collector.alerts.stored import Alert, stored_alerts
from collector.cli.alert_setup import AlertSetup
from collector.cli.opening import is_stack, open_store, registry_for
from collector.cli.output import print_json, print_table, relative, say
from collector.config.file import load_configuration
from collector.config.secrets import look_up_secret
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError
from collector.model.secrets import Secrets
from collector.model.text import choices, clip, count
from collector.model.times import format_time, utc_now
from collector.model.written_keys import masked
from collector.outbox.items import Item
from collector.stores.protocols import Store

T = TypeVar("T")

_MOST_MESSAGES_SHOWN = 50
_NONE_YET = "Add one to sources.toml, as [alerts.cheap], and run collector apply"


def command(args: Namespace) -> int:
    if args.test:
        return _test(args)
    now = utc_now()
    with open_store(args.store) as store:
        alerts = _chosen(stored_alerts(store.archive), args.name).values()
        standings = {alert.name: standings_of(store, alert) for alert in alerts}
        unjudged = {alert.name: unjudged_events(store, alert) for alert in alerts}
        messages = _messages(store, standings[args.name], unjudged[args.name]) if args.name else []
        if args.json:
            more = {"messages": messages} if args.name else {}
            print_json(
                [_as_json(alert, standings[alert.name], unjudged[alert.name]) | more for alert in alerts]
            )
        elif alerts:
            _print_standings([each for channels in standings.values() for each in channels], now)
            for name, items in unjudged.items():
                for why, number in Counter(item.error for item in items).items():
                    say(f"{name}: {count(number, 'listing')} not judged yet: {why}.")
            _print_messages(messages)
        else:
            say(f"The store has no alerts. {_NONE_YET}.")
    return 0


def rule_named(args: Namespace, store: Store, name: str) -> tuple[Rule, frozenset[str]]:
    """With its sources' ids. The file comes first, so that an edit can be tried before it is applied."""
    known: dict[str, Alert | WantedAlert] = {**stored_alerts(store.archive), **_in_the_file(args)}
    alert = _chosen(known, name)[name]
    ids = alert.source_ids if isinstance(alert, Alert) else frozenset(x.id for x in alert.sources)
    return alert.rule, ids


def _in_the_file(args: Namespace) -> dict[str, WantedAlert]:
    """A deployed stack changes only through apply, so the file says nothing of it."""
    if is_stack(args.store) or not args.config.exists():
        return {}
    configuration = load_configuration(args.config, registry_for(args.config))
    return {alert.name: alert for alert in AlertSetup(args.config, configuration).wanted}


def _chosen(alerts: dict[str, T], name: str | None) -> dict[str, T]:
    if name is None:
        return alerts
    if name not in alerts:
        mend = choices(name, alerts) if alerts else _NONE_YET
        raise ConfigError(f'no alert is named "{clip(name, 80)}". {mend}')
    return {name: alerts[name]}


def _test(args: Namespace) -> int:
    """Sends from this process, and stores nothing."""
    from collector.alerts.channels.sending import send

    if is_stack(args.store) or not args.config.exists():
        with open_store(args.store) as store:
            rules = {name: alert.rule for name, alert in stored_alerts(store.archive).items()}
    else:
        rules = {name: alert.rule for name, alert in _in_the_file(args).items()}
    rules = {name: rule for name, rule in _chosen(rules, args.name).items() if rule.enabled or args.name}
    if not rules:
        raise ConfigError(f"no alert is enabled. {_NONE_YET}")

    def answer(name: str, channel: BaseChannel) -> dict[str, Any]:
        try:
            ok, said = (
                True,
                send(
                    channel,
                    sample_message(name, utc_now()),
                    source_of=lambda _: None,
                    secrets=Secrets(look_up_secret),
                    deadline=Deadline(),
                    allow_private=rules[name].allow_private,
                ),
            )
        except SendError as error:
            ok, said = False, str(error)
        return {"alert": name, "kind": channel.kind, "channel": channel.label, "ok": ok, "answer": said}

    with ThreadPoolExecutor(thread_name_prefix="collector-test") as pool:
        asked = [pool.submit(answer, name, channel) for name, rule in rules.items() for channel in rule.to]
    answers = [future.result() for future in asked]
    if args.json:
        print_json(answers)
    else:
        rows = [(x["alert"], x["channel"], "ok" if x["ok"] else "error", x["answer"]) for x in answers]
        print_table(("alert", "channel", "outcome", "answer"), rows, coloured={"outcome"})
    return 0 if all(each["ok"] for each in answers) else 1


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
    """The latest, with the oldest of them first. What has not been sent is never crowded out."""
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


def _print_standings(standings: list[ChannelStanding], now: datetime) -> None:
    rows = [
        (
            x.alert.name + ("" if x.alert.is_enabled else " (disabled)"),
            *_cells(x.as_json(), "channel sent waiting given_up"),
        )
        for x in standings
    ]
    print_table(("alert", "channel", "sent", "waiting", "given up"), rows)
    for each in standings:
        if each.last_error:
            upcoming = f". Next try: {relative(max(each.next_try_at, now), now)}" if each.next_try_at else ""
            say(f"{each.alert.name} to {each.channel.label}: {each.last_error.rstrip('.')}{upcoming}.")


def _print_messages(messages: list[dict[str, Any]]) -> None:
    rows = [
        (
            x["at"][:16].replace("T", " "),
            x["status"].replace("_", " "),
            *_cells(x, "channel reason source_id"),
            clip(x["title"] or x["source_item_id"] or "", 60),
            x["error"],
        )
        for x in messages
    ]
    if rows:
        say()
        print_table(("time (UTC)", "status", "channel", "reason", "source", "flat", "why"), rows)


def _cells(fields: dict[str, Any], names: str) -> Iterable[Any]:
    return (fields[name] for name in names.split())
