"""What a tick did, in the shape that the handler returns and `run --json` prints."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from collector.model.errors import ErrorKind

COUNTS = ("fetched", "new", "duplicate", "changed", "removed", "rejected")
_MOST_ALIKE, _MOST_WARNINGS = 5, 15

Outcome = Literal["ok", "unfinished", "error", "skipped", "queued"]


class Counts(NamedTuple):
    """What became of some records, and how many stored listings were removed or erased."""

    new: int = 0
    duplicate: int = 0
    changed: int = 0
    removed: int = 0
    rejected: int = 0
    erased: int = 0

    @property
    def fetched(self) -> int:
        return self.new + self.duplicate + self.changed + self.rejected


@dataclass(frozen=True)
class Failure:
    """Why a source failed, in words that are safe to store."""

    kind: ErrorKind
    message: str


@dataclass
class SourceReport:
    """What a tick did with one source."""

    id: str
    # None while it has not been settled, and for a source that turned out not to be due.
    outcome: Outcome | None = None
    fetched: int = 0
    new: int = 0
    duplicate: int = 0
    changed: int = 0
    removed: int = 0
    rejected: int = 0
    error: Failure | None = None
    reason: str | None = None
    warnings: list[str] = field(default_factory=list)
    # What people know it by, once it has been read.
    label: str | None = field(default=None, compare=False)

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "label"}

    def add(self, counts: Counts) -> None:
        for name in COUNTS:
            setattr(self, name, getattr(self, name) + getattr(counts, name))

    def warn(self, message: str, *, always: bool = False) -> None:
        """Keeps the first few of each kind, since a long pass could give one for each page."""
        alike = sum(_kind_of(other) == _kind_of(message) for other in self.warnings)
        has_room = alike < _MOST_ALIKE and len(self.warnings) < _MOST_WARNINGS
        if message not in self.warnings and (has_room or always):
            self.warnings.append(message)

    def skip(self, reason: str) -> None:
        """Says why the source did not run. One that has already run in this tick stays unfinished."""
        if self.outcome is None:
            self.outcome, self.reason = "skipped", reason


@dataclass
class FollowUpReport:
    """What a tick did of one follow-up, such as a source's detail pages or a channel's messages."""

    kind: str
    # As people know it, once it has been read.
    name: str
    done: int = 0
    waiting: int = 0
    given_up: int = 0
    # The last failure, in words that are safe to show.
    error: str | None = None

    @property
    def is_worth_telling(self) -> bool:
        is_for_people = self.kind in ("detail", "links", "channel")
        return bool(self.error or (is_for_people and (self.done or self.given_up)))


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What a tick did with all its sources."""

    run_id: str
    duration_ms: int
    sources: list[SourceReport]
    has_enabled_sources: bool
    next_due_at: datetime | None
    follow_ups: list[FollowUpReport] = field(default_factory=list)

    @property
    def failed(self) -> list[SourceReport]:
        return [report for report in self.sources if report.outcome == "error"]

    @property
    def outage(self) -> Failure | None:
        """A failure of the store or the queue, which is no source's fault."""
        errors = (report.error for report in self.sources if report.error)
        return next((error for error in errors if error.kind in ("store", "queue")), None)

    @property
    def status(self) -> Literal["success", "partial", "failed"]:
        if not self.failed:
            return "success"
        return "failed" if len(self.failed) == len(self.sources) else "partial"

    @property
    def totals(self) -> dict[str, int]:
        return {name: sum(getattr(report, name) for report in self.sources) for name in COUNTS}

    def as_json(self) -> dict[str, Any]:
        return {
            "run_id": self.run_id,
            "status": self.status,
            "duration_ms": self.duration_ms,
            "totals": self.totals,
            "sources": [report.as_json() for report in self.sources],
            "follow_ups": list(map(asdict, self.follow_ups)),
        }


def _kind_of(warning: str) -> str:
    """How it starts, less any numbers."""
    return "".join(filter(str.isalpha, warning[:40]))[:6]


# What an apply does to a source or an alert.
Action = Literal["added", "updated", "disabled", "unchanged"]
