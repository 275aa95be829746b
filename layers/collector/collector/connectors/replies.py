"""What every connector makes of a reply that is unchanged, stale, broken off or capped.

Most of these are judged by what earlier replies were like, which the cursor keeps.
"""

from datetime import datetime
from http import HTTPStatus
from typing import Any, Literal, TypeVar

import msgspec

from collector.connectors.contract import Context
from collector.formats.metadata import Flag, ReplyMetadata, Total
from collector.formats.rows import Row
from collector.http.conditional import (
    Validator,
    conditional_headers,
    modified_at,
    refuse_unasked_304,
    stale_warning,
)
from collector.http.messages import BrokenOff, Http, Response, Stream
from collector.model.page import Page
from collector.model.text import digest

# A sum of rents is hundreds of times the number of flats, and a cap on results is a round number.
_LIKELY_RATIO, _LIKELY_RATIO_AT_A_CAP = 20, 200


class ReplyCursor(msgspec.Struct, frozen=True, omit_defaults=True):
    """A cursor that keeps how to ask whether its source has changed, and when that last happened."""

    format: int
    validator: Validator | None = None
    modified: datetime | None = None

    def dump(self) -> str:
        return msgspec.json.encode(self).decode()


C = TypeVar("C", bound=ReplyCursor)


def fetch_if_changed(
    http: Http, validator: Validator | None, method: str, url: str, body: Any = None
) -> Response:
    """Makes a conditional request, if the validator is this URL's."""
    headers = conditional_headers(validator, digest(url))
    response = http.request(method, url, headers=headers, body=body)
    refuse_unasked_304(response.status, headers)
    return response


def skip_if_not_newer(
    reply: Response | Stream, saved: C, *, compares_times: bool = True
) -> tuple[Page | None, C]:
    """The page that ends the pass in place of a 304 or a stale reply, if it is one, and the cursor after it.

    Times can be compared only where one reply is the whole pass.
    """
    if reply.status == HTTPStatus.NOT_MODIFIED:
        return Page(cursor=saved.dump(), unchanged=True, last=True), saved
    if not compares_times:
        return None, saved
    after = msgspec.structs.replace(saved, modified=modified_at(reply.headers))
    if warning := stale_warning(reply.headers, saved.modified):
        return Page(cursor=after.dump(), warnings=[warning], partial=True, last=True), after
    return None, after


def rows_before_a_break(
    rows: list[Row], broken: BrokenOff | None, *, has_earlier_rows: bool = False
) -> list[Row]:
    """The whole rows of a reply that broke off. If it brought none at all, the break is the failure."""
    whole = [row for row in rows if not row.may_be_cut]
    if broken and not (whole or has_earlier_rows):
        raise broken
    return whole


def withhold_if_cut(rows: list[Row], metadata: ReplyMetadata, context: Context) -> None:
    """Takes out a table's last row if it is the stored one with its end missing."""
    stored = context.stored_record(rows[-1].id) if rows and rows[-1].may_be_cut else None
    if stored and stored != rows[-1].raw and stored.startswith(rows[-1].raw.removesuffix(b'"}')):
        rows.pop()
        metadata.damage = "the table seems to end in the middle of a row"


class RowCount(msgspec.Struct, frozen=True, array_like=True):
    """How many rows the last unfiltered pass got, and whether a total or a vague flag is about them."""

    rows: int = 0
    total_counts_rows: bool | None = None
    flag_is_a_cap: bool | None = None


def judge_total(total: Total, rows: int, before: RowCount, *, is_paged: bool) -> tuple[bool, bool | None]:
    """Whether an unfiltered pass fell short of its total, and whether that is known to count its rows."""
    counts_rows = before.total_counts_rows
    if not _is_well_above(total.number, rows):
        return False, True if rows and not _is_well_above(rows, total.number) else counts_rows
    if counts_rows is None and _has_drifted(rows, before.rows):
        counts_rows = False
    if counts_rows is not None:
        return counts_rows, counts_rows
    is_likely = total.number <= rows * _LIKELY_RATIO or seems_capped(total, rows)
    return is_likely and (is_paged or total.is_of_results), None


def judge_flag(flag: Flag | None, rows: int, before: RowCount) -> bool | None:
    """Whether a vague flag means a cap: it does if it comes and goes, and not if the rows drift under it."""
    if not (flag and flag.is_vague):
        return before.flag_is_a_cap is not False
    return False if before.flag_is_a_cap is None and _has_drifted(rows, before.rows) else before.flag_is_a_cap


def _has_drifted(rows: int, before: int) -> bool:
    """A cap would have been filled up again."""
    return 0 < abs(rows - before) <= max(2, rows / 10) and before > 0 and rows % 10 > 0


def seems_capped(total: Total, rows: int) -> bool:
    is_round = rows % 10 == 0 or rows % 25 == 0
    return is_round and _is_well_above(total.number, rows) and total.number <= rows * _LIKELY_RATIO_AT_A_CAP


def _is_well_above(number: int, other: int) -> bool:
    """Listings come and go during a pass, so a total is seldom exact."""
    return number - other >= max(5, number / 10)


class Ending(msgspec.Struct, frozen=True, array_like=True):
    """How a file ended: after how many rows, and whether with a line end or else in which row."""

    rows: int
    has_line_end: bool
    last_row: str = ""


def judge_ending(
    now: Ending, before: Ending | None, *, shows_its_end: bool, is_full_pass: bool
) -> tuple[Literal["whole", "doubtful", "cut"], Ending]:
    """Judges a last row that may be cut in its last cell, and returns what the next pass is to go by.

    Two passes that end alike agree. If the file has shrunk by much as well, only a full pass accepts that.
    """
    if now.has_line_end:
        return "whole", now
    if before is None:
        return "doubtful", now
    may_agree = bool(before.last_row) and (is_full_pass or now.rows >= before.rows * 0.9)
    if may_agree and now.last_row == before.last_row:
        return "whole", now
    # A stated length proves little, since a file can be cut before it is served.
    has_just_shrunk = now.rows < before.rows and not before.last_row
    is_cut = before.has_line_end and not may_agree and (has_just_shrunk or not shows_its_end)
    return "cut" if is_cut else "doubtful", Ending(max(now.rows, before.rows), is_cut, now.last_row)
