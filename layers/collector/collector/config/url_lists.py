"""Turns a list's rows into `page` sources. A bad row costs only itself."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from collector.config.mistakes import Mistake
from collector.config.settings import Settings
from collector.config.url_rows import UrlRow, url_rows
from collector.http.decoding import decode
from collector.http.urls import is_web_url
from collector.model import limits
from collector.model.errors import SourceError
from collector.model.source import Source, id_of_url
from collector.model.text import clip

Warn = Callable[[str], None]

_HOST = re.compile(r"[\w-]+(\.[\w-]+)*\.?|[0-9a-f:.]+")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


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
