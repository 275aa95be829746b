"""Results to standard output, notes to standard error. Text from a source is never markup."""

import json
import math
import re
import sys
from collections.abc import Container, Iterable, Sequence
from datetime import datetime

from collector.model.text import printable
from collector.model.written_keys import masked

EXIT_CODES = {"success": 0, "partial": 1, "failed": 2}
INTERRUPTED = 130

_COLOURS = {
    "ok": "green",
    "healthy": "green",
    "unfinished": "yellow",
    "skipped": "yellow",
    "overdue": "yellow",
    "partial": "yellow",
    "silent": "yellow",
    "error": "red",
    "failing": "red",
}
# The control characters but for tabs and line ends, and the marks that turn the direction of text.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]|\r(?!\n)"
)
# Colouring and wrapping take a millisecond a row.
_MOST_ROWS_FITTED = 500
_BARS = "▁▂▃▄▅▆▇█"
_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60), ("s", 1))


def note(message: str) -> None:
    print(printable(masked(message)), file=sys.stderr)


def warn(message: str) -> None:
    note(f"warning: {message}")


def say(message: str = "") -> None:
    print_line(printable(masked(message)))


def print_line(line: str) -> None:
    """Prints a line with its spaces as they are. Any text in it from a source must be `printable`."""
    encoding = sys.stdout.encoding or "utf-8"
    print(line.encode(encoding, "replace").decode(encoding))


def write_data(utf8: bytes) -> None:
    write_lines([utf8])


def write_lines(lines: Iterable[bytes]) -> None:
    """Writes lines as they are, except that a terminal gets control characters as JSON escapes."""
    if sys.stdout.isatty():
        lines = map(_escaped, lines)
    sys.stdout.buffer.writelines(lines)


def _escaped(line: bytes) -> bytes:
    text = line.decode("utf-8", "surrogateescape")
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode("utf-8", "surrogateescape")


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, coloured: Container[str] = ()
) -> None:
    header, rows = list(map(printable, header)), list(rows)
    are_numbers = [isinstance(cell, int) for cell in rows[0]]
    cells = [
        [f"{cell:,}" if isinstance(cell, int) else printable(str(cell or "")) for cell in row] for row in rows
    ]
    if sys.stdout.isatty() and len(rows) <= _MOST_ROWS_FITTED:
        _print_fitted(header, cells, are_numbers, coloured)
        return
    lines = [list(header), *cells] if any(header) else cells
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        columns = zip(line, widths, are_numbers, strict=True)
        print_line(
            "  ".join(
                cell.rjust(width) if is_number else cell.ljust(width) for cell, width, is_number in columns
            ).rstrip()
        )


def _print_fitted(
    header: Sequence[str], rows: list[list[str]], are_numbers: list[bool], coloured: Container[str]
) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, show_header=any(header))
    for title, is_number in zip(header, are_numbers, strict=True):
        table.add_column(title, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(
            *(
                Text(cell, _COLOURS.get(cell.partition(":")[0], "") if title in coloured else "")
                for title, cell in zip(header, row, strict=True)
            )
        )
    Console().print(table)


def sparkline(counts: Sequence[int]) -> str:
    """On a log scale, or a first pass would flatten the days after it. A dot is none."""
    bars, none = (_BARS, "·") if (sys.stdout.encoding or "").lower().startswith("utf") else ("12345678", ".")
    top = math.log1p(max(counts))
    return "".join(
        bars[round(math.log1p(number) / top * (len(bars) - 1))] if number else none for number in counts
    )


def relative(moment: datetime, now: datetime) -> str:
    seconds = (moment - now).total_seconds()
    for unit, size in _UNITS:
        if abs(seconds) >= size * (2 if size > 1 else 1):
            amount = f"{abs(seconds) / size:.0f} {unit}"
            return f"in {amount}" if seconds > 0 else f"{amount} ago"
    return "now"
