"""Results to standard output, notes to standard error. Text from a source is never markup."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

from collector.model.text import printable
from collector.model.written_keys import masked

EXIT_CODES = {"success": 0, "partial": 1, "failed": 2}
INTERRUPTED = 130

# The control characters but for tabs and line ends, and the marks that turn the direction of text.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]|\r(?!\n)"
)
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
