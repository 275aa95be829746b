"""Prints a table. A terminal gets it fitted to its width and coloured, and a pipe gets it whole."""

import os
import shutil
import sys
import textwrap
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import zip_longest

from collector.cli.output import print_line
from collector.model.text import printable

_GAP = "  "
_NARROWEST_CLIPPED, _NARROWEST_WRAPPED = 8, 3
_RED, _GREEN, _YELLOW = 31, 32, 33
_COLOURS = {
    **dict.fromkeys(("ok", "healthy"), _GREEN),
    **dict.fromkeys(("unfinished", "skipped", "overdue", "partial", "silent"), _YELLOW),
    **dict.fromkeys(("error", "failing"), _RED),
}


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    coloured: Container[str] = (),
    numeric: Container[str] = (),
    clipped: Container[str] = (),
    links: Iterable[Sequence[str]] = (),
) -> None:
    """Prints rows under their header. The keywords name columns, but `links` has a list for each row.

    Whole numbers and `numeric` columns are set to the right. To fit the width, the `clipped` columns are cut
    short, or if there are none the text is wrapped. A link is printed whole, since half leads nowhere.
    """
    header, rows, room = list(map(printable, header)), list(rows), shutil.get_terminal_size().columns
    lines = [
        ([f"{x:,}" if isinstance(x, int) else printable(str(x or "")) for x in row], own_links)
        for row, own_links in zip_longest(rows, links, fillvalue=())
    ]
    lines = [(header, ()), *lines] if any(header) else lines
    is_right = [title in numeric or isinstance(x, int) for title, x in zip(header, rows[0], strict=True)]
    widths = [max(_width(cells[at]) for cells, _ in lines) for at in range(len(header))]
    if to_clip := [at for at, title in enumerate(header) if title in clipped]:
        _narrow(widths, to_clip, room, _NARROWEST_CLIPPED)
    elif sys.stdout.isatty():
        _narrow(widths, [at for at, right in enumerate(is_right) if not right], room, _NARROWEST_WRAPPED)
    fit = _clipped if to_clip else _wrapped

    def column(at: int, cell: str) -> Iterator[str]:
        colour = _COLOURS.get(cell.partition(":")[0]) if header[at] in coloured else None
        for part in [cell] if _width(cell) <= widths[at] else fit(cell, widths[at]):
            padding = " " * (widths[at] - _width(part))
            yield padding + part if is_right[at] else _painted(part, colour) + padding

    for cells, own_links in lines:
        for parts in zip_longest(*(column(at, cell) for at, cell in enumerate(cells))):
            print_line(_GAP.join(x or " " * width for x, width in zip(parts, widths, strict=True)).rstrip())
        for link in own_links:
            print_line((_GAP if _width(_GAP + link) <= room else "") + printable(link))


def _narrow(widths: list[int], columns: list[int], room: int, narrowest: int) -> None:
    """Narrows the widest of these columns, in place, until the table fits or none can give way."""
    for at in columns:
        widths[at] = min(widths[at], room)
    while columns and sum(widths) + len(_GAP) * (len(widths) - 1) > room:
        if widths[widest := max(columns, key=widths.__getitem__)] <= narrowest:
            return
        widths[widest] -= 1


def _width(text: str) -> int:
    if text.isascii():  # so that most commands need not import rich
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _clipped(cell: str, width: int) -> list[str]:
    from rich.cells import set_cell_size

    return [set_cell_size(cell, width - 1) + "…"]


def _wrapped(cell: str, width: int) -> list[str]:
    from rich.cells import chop_cells  # textwrap takes a wide character for a narrow one

    return [part for line in textwrap.wrap(cell, width) for part in chop_cells(line, width)]


def _painted(text: str, colour: int | None) -> str:
    if not (colour and sys.stdout.isatty()) or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return f"\x1b[{colour}m{text}\x1b[0m"
