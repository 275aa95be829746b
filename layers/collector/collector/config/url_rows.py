"""The rows of a list of URLs as people save it: a CSV file with or without a header, or one URL a line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from collector.connectors.formats.csv_table import PREAMBLE_LINES, Header, possible_headers, rows_of

_COLUMNS = (
    ("url", "urls", "link", "links", "website", "address"),
    ("frequency", "every", "freq", "interval"),
    ("max_retries", "max retries", "max-retries", "maxretries", "retries"),
)
_URL = re.compile(r"\W{0,2}https?://", re.IGNORECASE)
_DURATION = r"\d+ ?[smhdw]"
# What follows a separator, and would hardly follow the same character inside a URL.
_NEXT_CELL = rf"(?:\s*\"?{_DURATION}\"?\s*(?:$|[,;|])|\s*$|[^/]* \S)"
_PLAIN = re.compile(rf"(\S+)(?:\s+({_DURATION})(?:\s+(\d+))?)?(?:\s+#.*)?", re.IGNORECASE)
_UNQUOTED = "it has more cells than it should. Put a URL that holds the separator in quotes"


class UrlRow(NamedTuple):
    line: int
    url: str
    frequency: str = ""
    max_retries: str = ""
    problem: str | None = None


def url_rows(utf8: bytes) -> Iterator[UrlRow]:
    # Blanked, not left out, so that each line keeps its number.
    lines = [b"\n" if _is_a_comment(line) else line for line in utf8.splitlines(keepends=True)]
    header, above = _header_of(lines)
    separator = (
        header.separator if header and len(header.names) > 1 else None if header else _separator_of(lines)
    )
    if separator is None:
        yield from _plain_rows(lines, above)
        return
    number = above + 1
    for line in rows_of(iter(lines[above:]), header or Header(separator, True, [])):
        cells = [cell.strip() for cell in line.cells]
        if any(cells):
            row = _named(number, cells, header) if header else _in_order(number, cells)
            if row.url.casefold() not in _COLUMNS[0]:  # the header again
                yield row
        number += len(line.text.splitlines())


def _is_a_comment(line: bytes) -> bool:
    """Not a header whose first column is "#"."""
    return line.lstrip().startswith(b"#") and not re.match(rb"#[,;\t|]", line)


def _header_of(lines: list[bytes]) -> tuple[Header | None, int]:
    found = [
        (header, used)
        for header, used in possible_headers(lines[:PREAMBLE_LINES])
        if _column(header, _COLUMNS[0]) is not None and not any(map(_URL.match, header.names))
    ]
    header, used = min(found, key=lambda each: (each[1], -len(each[0].names)), default=(None, 0))
    # Rows of URLs above it make it a stray line, as where two files were joined.
    return (None, 0) if any(_URL.match(line.decode()) for line in lines[:used]) else (header, used)


def _column(header: Header, names: tuple[str, ...]) -> int | None:
    return next((index for index in map(header.column, names) if index is not None), None)


def _separator_of(lines: list[bytes]) -> str | None:
    """A URL may hold commas, so a file with no header is a table only if some line shows it."""
    texts = [re.sub(r"\s+#.*", "", line.decode()).strip(" \r\n") for line in lines]
    texts = [
        text for text in texts if "\t" in text or not re.fullmatch(rf"\S*[^\s,;|] +{_DURATION}( +\d+)?", text)
    ]
    for separator in "\t;,|":
        mark = re.escape(separator)
        after_url, before_url = (
            rf"https?://(?:[^\s{mark}]+{mark}{_NEXT_CELL}|\S+\"{mark})",
            rf"^[^/]*{mark} ?\"?https?://",
        )
        shows_it = re.compile(
            rf"\t|{after_url}|{before_url}" if separator == "\t" else f"{after_url}|{before_url}",
            re.IGNORECASE,
        )
        if any(shows_it.search(text) for text in texts):
            return separator
    return None


def _plain_rows(lines: list[bytes], above: int) -> Iterator[UrlRow]:
    for number, line in enumerate(lines[above:], start=above + 1):
        text = line.decode().strip().strip('"').strip()
        if text and text.casefold() not in _COLUMNS[0]:
            parts = _PLAIN.fullmatch(text)
            yield UrlRow(number, parts[1], parts[2] or "", parts[3] or "") if parts else UrlRow(number, text)


def _named(number: int, cells: list[str], header: Header) -> UrlRow:
    columns = (_column(header, names) for names in _COLUMNS)
    url, frequency, retries = (cells[at] if at is not None and at < len(cells) else "" for at in columns)
    return UrlRow(number, url, frequency, retries, _UNQUOTED if any(cells[len(header.names) :]) else None)


def _in_order(number: int, cells: list[str]) -> UrlRow:
    first = next((index for index, cell in enumerate(cells) if _URL.match(cell)), 0)
    url, frequency, retries = [*cells[first:], "", ""][:3]
    return UrlRow(number, url, frequency, retries, _UNQUOTED if re.fullmatch(_DURATION, retries) else None)
