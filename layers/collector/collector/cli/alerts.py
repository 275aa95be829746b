"""The command `alerts`."""

from argparse import Namespace
from datetime import datetime
from operator import itemgetter
from typing import Any

from collector.app.alerts import HOW_TO_ADD_ONE, alert_documents, send_tests
from collector.app.opening import open_store
from collector.cli.output import print_json, relative, say
from collector.cli.table import print_table
from collector.model.text import clip, count
from collector.model.times import parse_time, utc_now


def command(args: Namespace) -> int:
    if args.test:
        return _test(args)
    with open_store(args.store) as store:
        alerts = alert_documents(store, args.name)
    if args.json:
        print_json(alerts)
    elif alerts:
        _print_channels(alerts, utc_now())
        for alert in alerts:
            for each in alert["unjudged"]:
                say(f"{alert['name']}: {count(each['events'], 'listing')} not judged yet: {each['why']}.")
            _print_messages(alert.get("messages", []))
    else:
        say(f"The store has no alerts. {HOW_TO_ADD_ONE}.")
    return 0


def _test(args: Namespace) -> int:
    results = send_tests(args.config, args.store, args.name)
    if args.json:
        print_json([result._asdict() for result in results])
    else:
        rows = [(x.alert, x.channel, "ok" if x.ok else "error", x.answer) for x in results]
        print_table(("alert", "channel", "outcome", "answer"), rows, coloured={"outcome"})
    return 0 if all(result.ok for result in results) else 1


def _print_channels(alerts: list[dict[str, Any]], now: datetime) -> None:
    channels = [(alert, channel) for alert in alerts for channel in alert["channels"]]
    cells = itemgetter("channel", "sent", "waiting", "given_up")
    rows = [(x["name"] + ("" if x["enabled"] else " (disabled)"), *cells(channel)) for x, channel in channels]
    print_table(("alert", "channel", "sent", "waiting", "given up"), rows)
    for alert, channel in channels:
        if error := channel["last_error"]:
            next_try = parse_time(channel["next_try_at"] or "")
            upcoming = f". Next try: {relative(max(next_try, now), now)}" if next_try else ""
            say(f"{alert['name']} to {channel['channel']}: {error.rstrip('.')}{upcoming}.")


def _print_messages(messages: list[dict[str, Any]]) -> None:
    rows = [
        (
            x["at"][:16].replace("T", " "),
            x["status"].replace("_", " "),
            *itemgetter("channel", "reason", "source_id")(x),
            clip(x["title"] or x["source_item_id"] or "", 60),
            x["error"],
        )
        for x in messages
    ]
    if rows:
        say()
        print_table(("time (UTC)", "status", "channel", "reason", "source", "flat", "why"), rows)
