"""The cursor and its watermark: where a pass starts, how far it has surely come, and what follows it."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

import msgspec
from msgspec.structs import replace
from pydantic import field_validator

from collector.connectors.built_in import FORMAT, load_cursor
from collector.connectors.paged.paging import START, Position
from collector.connectors.replies import Ending, ReplyCursor, RowCount
from collector.formats.metadata import Total
from collector.http.conditional import Validator
from collector.model.options import Options
from collector.model.times import CLOCK_SKEW, both_rounds

Order = Literal["oldest_first", "newest_first"]

_PLACEHOLDER = re.compile(r"\{\w*\}")
_PER_SECOND = {"epoch": 1, "epoch_ms": 1000}
_SAYS_UTC = re.compile(r"Z|UTC|GMT|\+00")
# Earlier times are placeholders such as 0001-01-01, which no format can send.
_EPOCH = datetime(1970, 1, 2, tzinfo=UTC)
_MOST_RESTARTS = 2


class Since(Options):
    """How the watermark is sent. Every format rounds down, which can only fetch more."""

    param: str
    format: str = "iso"
    template: str | None = None

    @field_validator("format")
    @classmethod
    def _reads_back(cls, pattern: str) -> str:
        sample = datetime(2026, 11, 22, 13, 44, 55, tzinfo=UTC)
        try:
            if timedelta(0) <= sample - _rounded(sample, pattern) < timedelta(days=1):
                return pattern
        except (ValueError, re.error):
            pass
        raise ValueError('use "iso", "epoch", "epoch_ms", or a strftime pattern with a date, as "%Y-%m-%d"')

    @field_validator("template")
    @classmethod
    def _has_a_placeholder(cls, template: str) -> str:
        if not _PLACEHOLDER.search(template):
            raise ValueError("mark where the time goes with {}, as \"updated_at >= '{}'\"")
        return template

    def round_down(self, moment: datetime, zone: tzinfo) -> datetime:
        return _rounded(moment, self.format, self._written_in(zone))

    def params(self, moment: datetime, zone: tzinfo) -> dict[str, str | int]:
        value: str | int
        if self.format in _PER_SECOND:
            value = int(moment.timestamp()) * _PER_SECOND[self.format]
        elif self.format == "iso":
            value = moment.strftime("%Y-%m-%dT%H:%M:%SZ")
        else:
            value = _on_the_clock(moment, self._written_in(zone)).strftime(self.format)
        if self.template:
            value = _PLACEHOLDER.sub(lambda _: str(value), self.template)
        return {self.param: value}

    def _written_in(self, zone: tzinfo) -> tzinfo:
        """The zone to write the time in. A pattern that says UTC is believed, whatever the source's zone."""
        return UTC if _SAYS_UTC.search(self.format) else zone


def _on_the_clock(moment: datetime, zone: tzinfo) -> datetime:
    """The moment as the zone's clocks show it.

    In an hour that the clocks repeat, it is from before that hour: the source may mean either round.
    """
    first, second = both_rounds(moment.astimezone(zone), zone)
    return (first - (second - first)).astimezone(zone)


def _rounded(moment: datetime, pattern: str = "iso", zone: tzinfo = UTC) -> datetime:
    if pattern == "iso" or pattern in _PER_SECOND:
        return moment.replace(microsecond=0)
    written = moment.astimezone(zone).strftime(pattern)
    return datetime.strptime(written, pattern).replace(tzinfo=zone).astimezone(UTC)


class ChunkStart(msgspec.Struct, frozen=True, array_like=True):
    """The start of a chunk, with the checksums of all before it and of itself."""

    chunk: int = 0
    before: int = 0
    own: int | None = None
    decoder: tuple[bytes, int] | None = None


class Bookmark(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where in a file a pass goes on, and how to tell that the file is still the same."""

    # The digest of the headers and first chunk, which is empty until the file has been opened.
    edition: str = ""
    charset: tuple[str, bool] = ("utf-8", True)
    # While the text has been all ASCII, its charset is open. This is then the label that it declares, if any.
    open_charset: str | None = None
    validator: Validator | None = None
    # What a range of the file would hold, if one can be asked for. Only "text" is of use.
    ranges: str | None = None
    place: ChunkStart = ChunkStart()
    # How much of the text from `place` on is done with, and the parser's state there.
    skip: int = 0
    parser: str = ""
    restarts: int = 0
    shows_its_end: bool = False
    # The chunks are then those of a file in the archive, or of a workbook's sheet.
    is_zip: bool = False
    # Only if it `counts_rows`: how many are stored, and the checksum of their ids.
    rows: int = 0
    ids: int = 0

    @property
    def counts_rows(self) -> bool:
        """Whether the file keeps changing, so that a pass can finish only by skipping rows, not bytes."""
        return self.restarts >= _MOST_RESTARTS

    def restarted(self) -> "Bookmark":
        """The bookmark at the start of a file that has changed."""
        return Bookmark(restarts=self.restarts + 1, rows=self.rows, ids=self.ids)


class Pass(msgspec.Struct, frozen=True, omit_defaults=True):
    """A pass that is under way."""

    started: datetime
    # The watermark less the look-back, fixed when the pass began. None in a full pass.
    floor: datetime | None = None
    # Oldest-first only: every row up to here is stored, and the present query starts from `asked`.
    reached: datetime | None = None
    asked: datetime | None = None
    # The latest time seen that is not after `started`.
    newest: datetime | None = None
    out_of_order: bool = False
    # A full pass over a source that has been read before, to catch what the watermark hid.
    is_audit: bool = False
    # Times that a saved position was dead, with no gain in `reached` between them.
    fallbacks: int = 0
    # A reply was damaged, so the watermark must stay where it is.
    has_gaps: bool = False
    # So it must if the source held back rows that may be older than those that came.
    is_capped: bool = False
    # How many rows the present query has reached, and the latest total that it stated.
    rows: int = 0
    total: Total | None = None
    # How many pages it has had, if `max_pages` counts them.
    pages: int = 0
    # It goes on from a pass that `max_pages` ended.
    is_continuation: bool = msgspec.field(default=False, name="is_a_sequel")
    # It need not read every page, since an earlier one has.
    may_end_early: bool = False
    # A search's first pages have been read again since the pass last moved on.
    has_reread_first_pages: bool = msgspec.field(default=False, name="has_looked_back")
    # Whether the site has set cookies, and whether it changed them after the first page.
    cookies: Literal["steady", "changing"] | None = None
    position: Position = START
    # In place of `position`, when the pass is through one long file.
    bookmark: Bookmark | None = None

    @property
    def since(self) -> datetime | None:
        return self.asked or self.floor

    def restarted(self) -> "Pass":
        """Gives up the page position, and asks again from what is surely stored."""
        return replace(self, asked=self.reached, position=START, rows=0, total=None)

    def fallen_back(self) -> "Pass":
        fallbacks = self.fallbacks + 1 if self.reached == self.asked else 0
        return replace(self.restarted(), fallbacks=fallbacks, pages=0)

    def continued(self) -> "Pass":
        """The pass after this one, which `max_pages` has ended. A look-back could take up all of its pages.

        If the time has not moved on, as when many rows share one, only the position gets any further.
        """
        if self.reached and not (self.floor and self.reached <= self.floor):
            return Pass(started=self.started, floor=self.reached, is_continuation=True)
        return replace(self, pages=0, is_continuation=True)

    @property
    def asks_for_all(self) -> bool:
        return self.floor is None and not self.is_continuation

    @property
    def can_ask_from_later(self) -> bool:
        """Whether `reached` has moved on. An audit would lose the rows with no time, or out of order."""
        has_moved_on = self.reached is not None and (self.since is None or self.reached > self.since)
        return has_moved_on and not (self.is_audit and self.asked is None)

    def having_seen(self, times: list[datetime]) -> "Pass":
        latest = max([time for time in times if _EPOCH < time <= self.started], default=None)
        return replace(self, newest=_latest(self.newest, latest and _rounded(latest)))

    def having_reached(self, times: list[datetime], since: Since, zone: tzinfo) -> "Pass":
        """Stops short of the page's last time: more rows may share it, and the filter may exclude it."""
        last = since.round_down(min(max(times[-1], _EPOCH), self.started), zone)
        before = next((time for time in reversed(times) if _EPOCH < time < last), None)
        return replace(self, reached=_latest(self.reached, before and since.round_down(before, zone)))

    def follows(self, order: Order, times: list[datetime]) -> bool:
        """Whether a page bears out the declared order."""
        rising = times if order == "oldest_first" else times[::-1]
        behind = self.reached is not None and not self.position.stepping_back and rising[-1] < self.reached
        return not behind and rising == sorted(rising)


class Cursor(ReplyCursor, frozen=True):
    """What a source of records saves: its watermark, and its validator or the pass under way."""

    watermark: datetime | None = None
    open: Pass | None = None
    # What earlier replies were like, to judge the next by.
    site_fingerprints: tuple[str, ...] = msgspec.field(default=(), name="looks")
    short_row: str = ""
    row_count: RowCount = msgspec.field(default=RowCount(), name="reach")
    ending: Ending | None = None
    closes_its_pages: bool | None = None
    # The last page is stored, and only the pass's working files are left to clear.
    is_closing: bool = False
    # The `max_pages` that has cut a pass short, since the source was last read whole.
    capped_at: int | None = None
    # Where progress counts: the next pass, which goes on from where that one had surely come to.
    continuation: Pass | None = msgspec.field(default=None, name="sequel")

    @classmethod
    def load(cls, text: str | None, now: datetime) -> "Cursor":
        """Reads a cursor, without the times that a clock which ran ahead has left in it."""
        saved = load_cursor(text, cls) if text else cls(FORMAT)
        if saved.open and saved.open.started > now + CLOCK_SKEW:
            saved = replace(saved, open=None)
        is_ahead = saved.watermark and saved.watermark > now + CLOCK_SKEW
        return replace(saved, watermark=None, continuation=None) if is_ahead else saved

    def open_or_begin(self, now: datetime, lookback: timedelta, *, full: bool, may_end_early: bool) -> Pass:
        if self.open:
            return self.open
        if self.continuation and not full:
            return replace(self.continuation, started=_rounded(now))
        floor = None if full or not self.watermark else max(min(self.watermark, now) - lookback, _EPOCH)
        is_audit = full and self.watermark is not None
        return Pass(
            started=_rounded(now), floor=floor, is_audit=is_audit, may_end_early=may_end_early and not full
        )

    def during(self, open_pass: Pass) -> "Cursor":
        return replace(self, validator=None, open=open_pass, continuation=None)

    def after(self, finished: Pass, validator: Validator | None) -> "Cursor":
        must_stay = finished.has_gaps or finished.is_capped
        watermark = self.watermark if must_stay else _latest(self.watermark, finished.newest)
        return replace(self, watermark=watermark, validator=validator, open=None, continuation=None)


def _latest(*times: datetime | None) -> datetime | None:
    return max(filter(None, times), default=None)
