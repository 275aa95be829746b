"""What a tick did, in lines for people: after `run`, and as a daemon's log in a terminal."""

import logging
import time
from collections.abc import Iterator
from typing import Any

from collector.cli.output import note
from collector.collect import job
from collector.model.report import FollowUpReport
from collector.model.text import count

_FOLLOW_UPS = {
    "links": ("listing", "found to be gone"),
    "detail": ("detail page", "fetched"),
    "channel": ("alert", "sent"),
}


class TerminalLog(logging.Handler):
    """Prints a daemon's log as lines for people, without what each idle tick would repeat."""

    _last: tuple[str, ...] = ()

    def emit(self, record: logging.LogRecord) -> None:
        lines = tuple(_lines(record.getMessage(), vars(record)))
        if lines and (lines != self._last or "outcome" in vars(record) or "follow_up" in vars(record)):
            self._last = lines
            for line in lines:
                note(f"{time.strftime('%H:%M:%S', time.localtime(record.created))} {line}")


def work_done(work: FollowUpReport) -> Iterator[str]:
    if work.done and work.kind in _FOLLOW_UPS:
        noun, verb = _FOLLOW_UPS[work.kind]
        yield f"{work.name}: {count(work.done, noun)} {verb}."


def work_failed(work: FollowUpReport) -> Iterator[str]:
    if work.error:
        noun = _FOLLOW_UPS[work.kind][0] if work.kind in _FOLLOW_UPS else "event"
        fates = {"given up": work.given_up, "to be tried again": work.waiting}
        told = "".join(f"{count(number, noun)} {fate}: " for fate, number in fates.items() if number)
        yield f"{work.name if work.kind in _FOLLOW_UPS else 'follow-up work'}: warning: {told}{work.error}"


def _lines(message: str, fields: dict[str, Any]) -> Iterator[str]:
    match fields:
        case {"totals": _} | {"reason": job.HELD}:  # a tick's end, or a poll that lasts into the next tick
            return
        case {"outcome": outcome, "source_id": source_id}:
            name = fields.get("url", source_id)
            news = [f"{fields[x]:,} {x}" for x in ("new", "changed", "removed", "rejected") if fields[x]]
            if outcome == "error":
                yield f"{name}: failed: {fields['error']['message']}"
            else:
                rest = ", and more to come" if outcome == "unfinished" else ""
                yield f"{name}: {', '.join(news) or 'nothing new'}{rest}."
            yield from (f"{name}: warning: {warning}" for warning in fields.get("warnings", ()))
        case {"follow_up": work}:
            yield from work_done(FollowUpReport(**work))
            yield from work_failed(FollowUpReport(**work))
        case {"warning": warning}:
            yield f"warning: {warning}"
        case {"store": store}:
            yield f"{message} on {store}. Ctrl-C stops it."
        case {"host": host, "port": port}:
            yield f"{message} on {host}:{port}."
        case _:
            names = fields.get("sources") or [fields.get("source_id")]
            about = count(len(names), "source") if len(names) > 3 else ", ".join(filter(None, names))
            yield ": ".join(filter(None, (message, about, fields.get("error") or fields.get("reason"))))
