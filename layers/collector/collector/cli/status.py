"""The command `status`."""

from argparse import Namespace
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from collector.app.opening import open_store
from collector.app.status import last_failed_reply, status_documents, statuses_of
from collector.cli.output import print_json, relative, say, sparkline
from collector.cli.table import print_table
from collector.collect.health.journal import DAYS, new_by_day
from collector.collect.health.status import Status
from collector.collect.removals.sweep import held_warning
from collector.model.errors import ConfigError
from collector.model.report import COUNTS
from collector.model.source import label_of
from collector.model.text import clip
from collector.model.times import format_duration, format_time

_KIND_NAMES = {"shape": "changed shape", "rate_limit": "rate limit"}
_GIVEN_UP_SHOWS_FOR = timedelta(weeks=1)


def command(args: Namespace) -> int:
    if args.reply and not args.source:
        raise ConfigError("--reply needs a source, as: collector status acme --reply")
    with open_store(args.store) as store:
        if args.reply:
            reply = last_failed_reply(store, args.source)
            print_json(reply) if args.json else _print_reply(args.source, reply)
            return 0
        statuses = statuses_of(store, [args.source] if args.source else [])
        is_one = bool(args.source) and len(statuses) == 1
        documents = status_documents(store, statuses, in_full=bool(args.source) if args.json else is_one)
    if args.json:
        print_json(documents)
        return 0
    if is_one:
        _print_one(statuses[0], documents[0])
    else:
        _print_overview(statuses)
    for status, document in zip(statuses, documents, strict=True):
        _print_detail_pages(status, document.get("detail"))
    return 0


def _print_detail_pages(status: Status, pages: dict[str, Any] | None) -> None:
    """Prints how many detail pages wait or were given up, or nothing if all is well."""
    if pages is None:
        return
    since = format_time(status.now - _GIVEN_UP_SHOWS_FOR)
    errors = [x["error"] for x in pages["failures"] if (x["given_up_at"] or since) >= since]
    if errors or pages["waiting"]:
        counts = f"{pages['waiting']:,} waiting, {pages['given_up']:,} given up"
        say(f"{label_of(status.source)}: detail pages: {counts}. {errors[-1] if errors else ''}")


def _print_reply(name: str, reply: dict[str, Any] | None) -> None:
    if reply is None:
        say(f"No reply has failed {name}.")
        return
    say(f"{reply['url']} answered {reply['status']} at {reply['at']}")
    for header, value in reply["headers"].items():
        say(f"{header}: {value}")
    say()
    withheld = "(The body is not kept, since it could not be read, or cleared of what drop names.)"
    for line in [withheld] if reply["body"] is None else reply["body"].splitlines():
        say(line)


def _print_overview(statuses: list[Status]) -> None:
    if not statuses:
        say("The store has no sources.")
        return
    rows = [
        (
            label_of(status.source),
            _health(status),
            _activity(status),
            status.settings.cron or format_duration(status.settings.every),
            _when(status.state.last_run_at, status),
            "running" if status.is_running else _when(status.due_at, status),
        )
        for status in statuses
    ]
    print_table(
        ("source", "health", f"new, {DAYS} days", "every", "last run", "due"), rows, coloured={"health"}
    )
    for status in statuses:
        for trouble in _troubles(status):
            say(f"{label_of(status.source)}: {trouble}")
    for name, status in {x.source.table: x for x in statuses if x.source.enabled}.items():
        if balance := status.balance:
            renewal = _when(balance.renews_at, status)
            say(f"{name}: {balance.left} left of its quota of {balance.quota}, which renews {renewal}")


def _print_one(status: Status, details: dict[str, Any]) -> None:
    fields = status.as_json() | {"health": _health(status), "new_by_day": _activity(status)}
    mend: Any = fields.pop("mend")
    print_table(("", ""), [(name, "" if value is None else str(value)) for name, value in fields.items()])
    if runs := details["runs"]:
        say()
        rows = [
            (
                _when(datetime.fromisoformat(run["at"]), status),
                _with_kind(run["outcome"], run["error_kind"]),
                *(run[name] for name in COUNTS),
            )
            for run in runs
        ]
        print_table(("run", "outcome", *COUNTS), rows, coloured={"outcome"})
    notes = [f"Warning: {warning}" for warning in details["warnings"]]
    if status.health == "silent":
        notes.append(f"Silent: {_silence(status)}")
    if mend:
        notes.append(
            f"Mended {_when(datetime.fromisoformat(mend['at']), status)}, after its site was redesigned."
        )
        notes += ["To keep the mend in sources.toml, give the source these keys:"] if mend["lines"] else []
        notes += [f"  {line}" for line in mend["lines"]]
    if status.journal.failure:
        at, failure = status.journal.failure
        notes.append(f"Last error, {_when(at, status)}: {failure.message}")
    notes += [f"Rejected: {reject['reason']}: {clip(reject['raw'], 200)}" for reject in details["rejects"]]
    for line in ["", *notes] if notes else ():
        say(line)


def _troubles(status: Status) -> Iterator[str]:
    if status.state.absences.held and status.health:
        yield held_warning(status.state.absences.held)
    if status.health == "failing":
        yield status.last_error or ""
    if status.health == "partial":
        yield f"no removal can be decided: {next(iter(status.journal.warnings), 'its passes are partial')}"
    if status.health == "silent":
        yield _silence(status)
    if status.mend and status.as_json()["mend"]:
        yield f"mended after a redesign. See: collector status {status.source.id}"


def _silence(status: Status) -> str:
    rhythm = status.journal.rhythm
    if rhythm and rhythm.is_empty:
        return f"it answers, but its last listing was fetched {_when(rhythm.last_fetched_at, status)}"
    last = _when(rhythm.last_new_at if rhythm else None, status)
    return f"it answers, but its last new listing was {last}, far beyond its usual gap"


def _health(status: Status) -> str:
    return _with_kind(status.health or "disabled", status.state.error_kind if status.health else None)


def _with_kind(word: str, kind: str | None) -> str:
    return f"{word}: {_KIND_NAMES.get(kind, kind)}" if kind else word


def _activity(status: Status) -> str:
    counts = new_by_day(status.journal, status.now.date())
    return f"{sparkline(counts)} {sum(counts):,}"


def _when(moment: datetime | None, status: Status) -> str:
    return relative(moment, status.now) if moment else "never"
