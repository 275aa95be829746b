"""Turns a list of URLs into `page` sources. A bad row costs only itself.

A list is read as people save it: a CSV file with or without a header, or one URL a line.
"""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from collector.config.mistakes import Mistake
from collector.config.settings import Settings
from collector.formats.csv_table import PREAMBLE_LINES, Header, possible_headers, rows_of
from collector.http.decoding import decode
from collector.http.urls import is_web_url
from collector.model import limits
from collector.model.errors import SourceError
from collector.model.source import Source, id_of_url
from collector.model.text import clip

Warn = Callable[[str], None]

_HOST = re.compile(r"[\w-]+(\.[\w-]+)*\.?|[0-9a-f:.]+")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_URL = re.compile(r"\W{0,2}https?://", re.IGNORECASE)
# Also what is meant as one, so that it gets its warning and does not become part of the URL.
_FREQUENCY = (
    r"\d+(?:\.\d+)? ?(?:[smhdw]|(?:sec|second|min|minute|hr|hour|day|week)s?)|hourly|daily|weekly|monthly"
)
# A column's name, or failing that a word in it.
_URL_NAMES = ("urls?", r"links?|website|address|(?:.*[\W_])?(?:url|link)(?:[\W_].*)?")
_FREQUENCY_NAMES = ("frequency|every", r"(?:.*[\W_])?(?:freq|frequency|every|interval)(?:[\W_].*)?")
_RETRIES_NAMES = (r"max.?retries", "retries")
_WITH_FREQUENCY = re.compile(
    rf"(?P<url>\S+?) *(?P<mark>[,;| ]) *(?:(?P<frequency>{_FREQUENCY})|(?=[,;|]))"
    r"(?: *(?P=mark) *(?P<retries>[^,;|]*)(?:(?P=mark).*)?)?",
    re.IGNORECASE,
)
# As in a map's link, where "500m" is a height.
_COORDINATES = re.compile(r"@-?[\d.]+,-?[\d.]+$")


class UrlRow(NamedTuple):
    """One row of a list, as it was written."""

    line: int
    url: str
    frequency: str = ""
    max_retries: str = ""
    problem: str | None = None


def listed_sources(path: Path, pattern: Source, first_lines: dict[str, str], warn: Warn) -> Iterator[Source]:
    """Each is `pattern` with its row's values. `first_lines` says where each source so far came from."""
    rows = list(url_rows(_text_of(path)))
    problems = [row.problem or _problem_with(_bare(row.url)) for row in rows]
    # Going on would disable every source that the file had.
    if rows and all(problems):
        raise Mistake("file", f"{path} has no usable URL. Line {rows[0].line}: {problems[0]}")
    if not rows:
        raise Mistake("file", f"{path} lists no URL. If that is meant, take the list out")
    for row, problem in zip(rows, problems, strict=True):
        where, url = f"{path}, line {row.line}", _bare(row.url)
        source_id = "" if problem else id_of_url(url)
        if problem or source_id in first_lines:
            warn(f"{where}: skipped: {problem or f'the URL is already at {first_lines[source_id]}'}")
            continue
        first_lines[source_id] = where
        own = _own_options(row, where, warn)
        shared = {key: value for key, value in pattern.options.items() if key != "cron" or "every" not in own}
        yield replace(pattern, id=source_id, options=shared | own | {"url": url})


def _text_of(path: Path) -> bytes:
    try:
        data = path.read_bytes()
        if data.startswith(_WORKBOOKS):
            raise Mistake("file", f"{path} is a workbook or a zip archive. Save it as CSV")
        return decode(data).utf8
    except OSError as error:
        raise Mistake("file", f"{path}: {error.strerror}") from None
    except SourceError:
        raise Mistake("file", f"{path} is not readable as text. Save it as UTF-8") from None


def _bare(url: str) -> str:
    """Without what mail programs and web pages leave around one."""
    return url.strip("<>“”\u200b\ufeff \N{NO-BREAK SPACE}")


def _problem_with(url: str) -> str | None:
    """Never quotes the URL, which may hold a key."""
    if not url:
        return "it has no URL"
    if not is_web_url(url):
        return 'it is not a valid URL that starts with "https://" or "http://"'
    if not url.isprintable() or " " in url:
        return "the URL has a space or an invisible character in it"
    if "@" in urlsplit(url).netloc:
        return "the URL holds credentials, which would be stored"
    if not _HOST.fullmatch(urlsplit(url).hostname or ""):
        return "the URL's host is not a valid name"
    if len(url) > limits.LINK_CHARACTERS:
        return f"the URL is over the limit of {limits.LINK_CHARACTERS:,} characters"
    return None


def _own_options(row: UrlRow, where: str, warn: Warn) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if row.frequency:
        try:
            Settings.model_validate({"every": row.frequency.lower()})
            options["every"] = row.frequency.lower()
        except ValueError:
            written = clip(row.frequency, 20)
            warn(
                f'{where}: the frequency "{written}" is not one from "30s" to "1w", so the default holds. '
                "If it is part of the URL, put the URL in quotes"
            )
    if whole := re.fullmatch(r"([0-9]{1,6})(\.0+)?", row.max_retries):
        options["max_retries"] = int(whole[1])
    elif row.max_retries:
        warn(
            f'{where}: max_retries "{clip(row.max_retries, 20)}" is not a whole number, so the default holds'
        )
    return options


def url_rows(utf8: bytes) -> Iterator[UrlRow]:
    # Blanked, not left out, so that each line keeps its number.
    lines = [b"\n" if _is_a_comment(line.decode()) else line for line in utf8.splitlines(keepends=True)]
    header, above = _header_of(lines)
    rows = _table_rows(lines, header, above) if header and len(header.names) > 1 else _free_rows(lines, above)
    return (row for row in rows if row.url.casefold() not in ("url", "urls", "link"))  # the header again


def _is_a_comment(line: str) -> bool:
    """Not a header whose first column is "#", nor the row "#1 Lettings,https://…"."""
    return re.match(r'\s*#(?![,;\t|]|[^\s#/]+[^/]*[,;\t|]"?https?://)', line) is not None


def _header_of(lines: list[bytes]) -> tuple[Header | None, int]:
    """A row above the first URL that names a column for them, or else the row just above, if it fits."""
    start = lines[:PREAMBLE_LINES]
    rows = list(possible_headers(start))
    first = min((used for row, used in rows if any(map(_URL.match, row.names))), default=len(start) + 1)
    above = [(row, used) for row, used in rows if used < first]
    widths = {row.separator: len(row.names) for row, used in rows if used == first}
    named = [(row, used) for row, used in above if _column(row.names, _URL_NAMES) is not None]
    fitting = [
        (row, used)
        for row, used in above
        if used == first - 1 and len(row.names) == widths.get(row.separator, 0) > 1
    ]
    return max(named or fitting, key=lambda each: (len(each[0].names), each[1]), default=(None, 0))


def _column(cells: list[str], patterns: tuple[str, ...]) -> int | None:
    found = (
        at
        for pattern in patterns
        for at, cell in enumerate(cells)
        if re.fullmatch(pattern, cell, re.IGNORECASE)
    )
    return next(found, None)


def _table_rows(lines: list[bytes], header: Header, above: int) -> Iterator[UrlRow]:
    number = above + 1
    columns = [_column(header.names, names) for names in (_URL_NAMES, _FREQUENCY_NAMES, _RETRIES_NAMES)]
    for line in rows_of(iter(lines[above:]), header):
        cells = [cell.strip() for cell in line.cells]
        # A column whose name says nothing is known by what it holds.
        for which, pattern in enumerate((f"{_URL.pattern}.*", _FREQUENCY)):
            if columns[which] is None:
                columns[which] = _column(cells, (pattern,))
        url, frequency, retries = (cells[at] if at is not None and at < len(cells) else "" for at in columns)
        if any(cells[len(header.names) :]):
            yield UrlRow(number, url, problem="it has more cells than the header. Put the URL in quotes")
        elif any(cells):
            yield UrlRow(number, url, frequency, retries)
        number += len(line.text.splitlines())


def _free_rows(lines: list[bytes], above: int) -> Iterator[UrlRow]:
    """A URL may hold commas, so with no header a line is split only where it shows the need."""
    texts = [re.split(r"\s+#", line.decode().strip())[0].rstrip(",;|\t ") for line in lines]
    marks = {found["mark"] for text in texts if (found := _split_at_frequency(text))} - {" "}
    for number, text in enumerate(texts[above:], start=above + 1):
        if cells := _cells_of(text, marks):
            first = next((at for at, cell in enumerate(cells) if _URL.match(cell)), 0)
            url, frequency, retries = [*cells[first:], "", ""][:3]
            yield UrlRow(
                number, url, frequency, retries, "it has several URLs" if _URL.match(frequency) else None
            )


def _split_at_frequency(text: str) -> re.Match[str] | None:
    found = _WITH_FREQUENCY.fullmatch(text)
    is_meant = found and (found["frequency"] or (found["retries"] or "").isdecimal())
    return found if found and is_meant and not _COORDINATES.search(found["url"]) else None


def _cells_of(text: str, marks: set[str]) -> list[str]:
    delimited = re.search(
        r'(\t)|^"[^"]*"([,;|])|^(?:"[^"]*"|[^/]*?)([,;|]) ?"?https?://', text, re.IGNORECASE
    )
    if delimited or text.startswith('"'):
        mark = delimited[delimited.lastindex or 0] if delimited else ","
        return [cell.strip() for cell in next(csv.reader([text], delimiter=mark, skipinitialspace=True))]
    if found := _split_at_frequency(text):
        return [found["url"], found["frequency"] or "", (found["retries"] or "").strip()]
    # A word where other lines have a frequency, or text with a space, is no part of the URL.
    word = re.fullmatch(r"(\S+)([,;|])([A-Za-z]+)", text)
    if cut := word if word and word[2] in marks else re.fullmatch(r"(\S+)([,;|])([^,;|]*? [^,;|]+).*", text):
        return [cut[1], cut[3].strip()]
    return [text] if text else []
