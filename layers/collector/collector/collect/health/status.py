"""What `status` and the health check say of a source, and of its detail pages."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from collector.collect.health.journal import is_silent, new_by_day
from collector.config.definition import settings_of
from collector.config.settings import Settings
from collector.model import rawjson
from collector.model.archive import Archive
from collector.model.cron import Cron
from collector.model.errors import ConfigError
from collector.model.followup import FollowUp
from collector.model.journal import Journal
from collector.model.mend import Mend, toml_lines
from collector.model.quota import Balance
from collector.model.report import COUNTS
from collector.model.secrets import without_written_keys
from collector.model.source import Source
from collector.model.state import QuotaCount, SourceState, rows_by_id
from collector.model.times import format_duration, format_time
from collector.outbox.items import ended_items, in_order, waiting_items
from collector.state.quotas import balance_of, count_id
from collector.state.rows import follow_up_state, read_row, state_of
from collector.state.slots import time_after_renewal, usual_gap
from collector.stores.mends import load_mends
from collector.stores.protocols import Store

Health = Literal["healthy", "failing", "partial", "silent", "overdue"]

_LEAST_PATIENCE, _MOST_PATIENCE = timedelta(minutes=15), timedelta(weeks=1)
_MOST_REJECTS = 10
# After so many passes in a row that could decide no removal, the flaw is no blip.
_UNDECIDED_PASSES = 3
_READS_AT_ONCE = 16


@dataclass(frozen=True)
class Status:
    """A source with its state and journal at one moment."""

    source: Source
    state: SourceState
    journal: Journal
    now: datetime
    # The state that counts its quota's requests, if there is one.
    count: QuotaCount | None = None
    # The mend that the store has for it, which an edit may have undone.
    mend: Mend | None = None

    @cached_property
    def settings(self) -> Settings:
        try:
            return settings_of(self.source)
        except ConfigError:  # the source's own last_error tells of it
            return Settings()

    @cached_property
    def balance(self) -> Balance | None:
        quota = self.settings.calendar_quota
        return balance_of(quota, self.count or QuotaCount(id=""), self.now) if quota else None

    @property
    def due_at(self) -> datetime | None:
        """When the source can next run: not before a spent quota renews, even if no tick has noticed it."""
        due, quota, count = self.state.next_run_at, self.settings.calendar_quota, self.count
        if not (due and quota and count and count.counted_at and count.requests >= quota.limit):
            return due
        renewal = quota.period_around(min(count.counted_at, self.now))[1]
        return max(due, time_after_renewal(self.state, self.settings.cadence, renewal, is_shared=False))

    @property
    def is_running(self) -> bool:
        return self.state.lease_until is not None and self.state.lease_until > self.now

    @property
    def last_error(self) -> str | None:
        """The journal has more of it, when a long cursor left the state little room."""
        brief, failure = self.state.damage or self.state.last_error, self.journal.failure
        is_longer = brief and failure and failure[1].message.startswith(brief.removesuffix("…"))
        return self._shown(failure[1].message if failure and is_longer else brief)

    @property
    def health(self) -> Health | None:
        """None for a disabled source. Overdue means that it has waited a whole period to be run."""
        state = self.state
        if state.damage:
            return "failing"
        if (due := self.due_at) is None:
            return None
        if state.last_status == "error":
            return "failing"
        if not self.is_running and self.now - due > max(self._period_after(due), _LEAST_PATIENCE):
            return "overdue"
        if state.absences.undecided >= _UNDECIDED_PASSES:
            return "partial"
        return "silent" if self._is_silent else "healthy"

    def _period_after(self, due: datetime) -> timedelta:
        every = self.settings.cadence
        return min(every.after(due) - due, _MOST_PATIENCE) if isinstance(every, Cron) else every

    @property
    def _is_silent(self) -> bool:
        """As of its last run: nothing is known of the time since."""
        rhythm, last_run_at = self.journal.rhythm, self.state.last_run_at
        if not (rhythm and last_run_at):
            return False
        return is_silent(rhythm, usual_gap(self.settings.cadence, last_run_at), last_run_at)

    def as_json(self) -> dict[str, Any]:
        source, state, settings, balance = self.source, self.state, self.settings, self.balance
        return {
            "id": source.id,
            "connector": source.connector,
            "url": self._shown(source.options.get("url")),
            "enabled": source.enabled,
            "every": None if settings.cron else format_duration(settings.every),
            "status": state.status,
            "last_status": state.last_status,
            "last_error": self.last_error,
            "last_run_at": state.last_run_at and format_time(state.last_run_at),
            "next_run_at": (due := self.due_at) and format_time(due),
            "retry_count": min(state.streak.runs, settings.max_retries),
            "cursor": self._shown(state.cursor),
            "health": self.health,
            "error_kind": state.error_kind,
            "held_removals": state.absences.held,
            "new_by_day": new_by_day(self.journal, self.now.date()),
            "group": source.group,
            "cron": settings.cron,
            "timezone": settings.timezone if settings.cron or balance else None,
            "quota": settings.quota,
            "quota_left": balance and balance.left,
            "quota_renews_at": balance and format_time(balance.renews_at),
            "mend": self._mend_as_json(),
        }

    def _mend_as_json(self) -> dict[str, Any] | None:
        """None once the file has its keys too."""
        mend, written = self.mend, self.source.options
        if not (mend and mend.holds_for(written)):
            return None
        lines = toml_lines(mend.keys, written)
        is_unwritten = lines or (mend.is_a_redesign and not mend.keys)
        return {"at": format_time(mend.at), "lines": lines} if is_unwritten else None

    def _shown(self, text: str | None) -> str | None:
        return text and without_written_keys(str(text), self.source.options)

    def details(self, archive: Archive) -> dict[str, Any]:
        runs = [
            {
                "at": format_time(run.at),
                "outcome": run.outcome,
                "duration_ms": run.duration_ms,
                **dict(zip(COUNTS, run.counts, strict=False)),
                "error_kind": run.error_kind,
            }
            for run in self.journal.runs
        ]
        rejects = list(islice(self._rejects(archive), _MOST_REJECTS))
        return {"runs": runs, "warnings": list(self.journal.warnings), "rejects": rejects}

    def _rejects(self, archive: Archive) -> Iterator[dict[str, str]]:
        for key in self.journal.rejects:
            for reject in map(rawjson.parse, (archive.get(key) or b"").splitlines()):
                yield {"file": key, "reason": reject["reason"], "raw": reject["raw"]}


def status_of(store: Store, source: Source, now: datetime) -> Status:
    state = state_of(store.states, source.id)
    count = read_row(store.states, QuotaCount, count_id(source)) if "quota" in source.options else None
    mend = load_mends(store.entries, [source.id]).get(source.id) if state.has_mend else None
    return Status(source, state, store.journals.get(source.id), now, count, mend)


def every_status(store: Store, now: datetime) -> list[Status]:
    rows, journals = store.states.all(), store.journals.all()
    states, counts = rows_by_id(rows, SourceState), rows_by_id(rows, QuotaCount)
    mends = load_mends(store.entries, (name for name, state in states.items() if state.has_mend))
    return [
        Status(
            source,
            states.get(source.id) or SourceState(id=source.id),
            journals.get(source.id, Journal()),
            now,
            counts.get(count_id(source)),
            mends.get(source.id),
        )
        for source in store.sources.all()
    ]


def progress_of_each(store: Store, sources: Sequence[Source]) -> dict[str, dict[str, Any]]:
    """The progress of each source that has `detail`, by its id."""
    wanted = {x.id: x for x in sources if x.options.get("detail", False) is not False}
    with ThreadPoolExecutor(_READS_AT_ONCE, "collector-read") as pool:
        return dict(zip(wanted, pool.map(lambda x: detail_progress(store, x), wanted.values()), strict=True))


def detail_progress(store: Store, source: Source) -> dict[str, Any]:
    follow_up = FollowUp("detail", source.id)
    state, waiting = follow_up_state(store.states, follow_up), in_order(waiting_items(store, follow_up))
    failing, given_up = [item for item in waiting if item.error], in_order(ended_items(store, follow_up))
    return {
        "fetched": state.done,
        "waiting": len(waiting),
        "failing": len(failing),
        "given_up": state.given_up,
        "failures": [
            {
                "key": item.key,
                "error": item.error,
                "attempts": item.attempts,
                "given_up_at": item.ended_at and format_time(item.ended_at),
            }
            for item in (*sorted(given_up, key=lambda item: item.ended_at or item.at)[-10:], *failing[-10:])
        ],
    }
