"""Edits sources.toml, and keeps its comments, its encoding and its line ends."""

import codecs
import re
import threading
from collections.abc import Callable, Iterator
from io import FileIO
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Table, Whitespace

from collector.app.configuration import Configuration, read_configuration
from collector.http.decoding import decode
from collector.model.errors import ConfigError

# From the file's text to what it is to be.
Change = Callable[[str], str]

_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_LAST_COMMENTS = re.compile(r"(^[ \t]*#.*\n\s*)*\Z", re.MULTILINE)
_swapping = threading.Lock()


def edit_file(config: Path, change: Change, check: Callable[[Configuration], object]) -> None:
    """Makes a change, if the whole file is then sound and passes `check`.

    If someone else edits the file meanwhile, the change is made again, to what they wrote.
    """
    while True:
        before = content_of(config)
        after = edited(config, before, change)
        check(read_configuration(config, content=after))
        try:
            if _swap(config, before, after):
                return
        except OSError as error:
            raise ConfigError(f"{config}: {error.strerror}") from None


def content_of(config: Path) -> bytes:
    """The file's bytes. One that is yet to be made has none."""
    try:
        return config.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise ConfigError(f"{config}: {error.strerror}") from None


def edited(config: Path, content: bytes, change: Change) -> bytes:
    """The content after a change. Raises ConfigError if it has a mistake already."""
    read_configuration(config, content=content)
    decoded = decode(content)
    text, charset = decoded.utf8.decode(), decoded.charset.name
    line_ends = set(re.findall(r"\r\n?|\n", text))
    line_end = line_ends.pop() if len(line_ends) == 1 else "\n"
    try:
        text = change(text.replace(line_end, "\n")).replace("\n", line_end)
        return (("\ufeff" if content.startswith(_BOMS) else "") + text).encode(charset)
    except TOMLKitError:  # its message may quote a secret
        raise ConfigError(f"{config} is written in a way that only you can edit. Change it by hand") from None
    except UnicodeEncodeError:
        raise ConfigError(
            f"{config} is in {charset}, which cannot hold these keys. Save it as UTF-8"
        ) from None


def appending(table: str) -> Change:
    """Adds a table's TOML at the end, after a blank line."""

    def change(text: str) -> str:
        gap = "" if not text or text.endswith("\n\n") else "\n" if text.endswith("\n") else "\n\n"
        return text + gap + table

    return change


def enabling(section: str, name: str, enabled: bool) -> Change:
    """Sets `enabled` in the table `[section.name]`."""

    def change(text: str) -> str:
        document = tomlkit.parse(text)
        table = _section_with(document, section, name)[name]
        if isinstance(table, Table) and not table.is_super_table() and "enabled" not in table:
            # At the top, since tomlkit would put it below the comments that lead the next table.
            table.value.body.insert(0, (tomlkit.key("enabled"), tomlkit.item(enabled)))
        else:
            table["enabled"] = enabled
        return document.as_string()

    return change


def deleting(section: str, name: str) -> Change:
    """Deletes the table `[section.name]`, but not the comments at its end, which lead the next table."""

    def change(text: str) -> str:
        document = tomlkit.parse(text)
        tables = _section_with(document, section, name)
        places = list(_places_of(document, section, name))
        for body, at in places:
            comments = _LAST_COMMENTS.search(body[at][1].as_string())
            body[at] = None, Whitespace(comments[0] if comments else "")
        if not places:  # it is written inline
            del tables[name]
        return document.as_string()

    return change


def _section_with(document: tomlkit.TOMLDocument, section: str, name: str) -> Any:
    if name not in document.get(section, {}):
        raise ConfigError(f"the file no longer has [{section}.{name}], so nothing was changed")
    return document[section]


def _places_of(document: tomlkit.TOMLDocument, section: str, name: str) -> Iterator[tuple[list[Any], int]]:
    """Where each piece of a table stands. A table within it may be written far from it."""
    for key, part in document.body:
        if key and key.key == section and isinstance(part, Table):
            body = part.value.body
            yield from ((body, at) for at, (inner, _) in enumerate(body) if inner and inner.key == name)


def _swap(config: Path, before: bytes, after: bytes) -> bool:
    """Writes `after` if the file still holds `before`. In place, so it keeps its owner, mode and links."""
    with _swapping:
        if content_of(config) != before:
            return False
        existed = config.exists()
        with config.open("r+b" if existed else "wb", buffering=0) as file:
            try:
                _overwrite(file, after)
            except BaseException:
                _overwrite(file, before) if existed else config.unlink()
                raise
    return True


def _overwrite(file: FileIO, content: bytes) -> None:
    """Never empties the file first: a scheduler that read it then would disable every source."""
    file.seek(0)
    while content:
        content = content[file.write(content) :]
    file.truncate()
