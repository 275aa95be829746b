"""Adds a source to sources.toml in three steps: guess it from a URL, plan the addition, and save it."""

import os
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from collector.app.opening import registry_for
from collector.config.file import load_configuration, load_sources
from collector.config.url_lists import Warn
from collector.http.decoding import decode
from collector.http.urls import same_origin
from collector.model.errors import ConfigError
from collector.model.secrets import is_reference
from collector.model.source import SOURCE_ID, Source
from collector.suggest.draft import Draft
from collector.suggest.source import suggest


class Addition(NamedTuple):
    """A checked source that is yet to be written to the file."""

    config: Path
    source: Source
    # The file's content when it was checked, and what is to follow that.
    before: bytes
    appended: bytes


def guess_source(config: Path, target: str, name: str | None = None) -> tuple[str, Draft]:
    """Guesses a source's keys from a URL or a file, and gives it a name that sources.toml does not have."""
    taken = (
        {source.id for source in load_sources(config, registry_for(config))} if _content(config) else set()
    )
    if name is not None:
        _check_name(name, taken, config)
    fitting_name, draft = suggest(target)
    return name or _free_name(fitting_name, taken), draft


def plan_addition(config: Path, name: str, table: str, warn: Warn) -> Addition:
    """Checks the file as it would be with `table`, the TOML of the source `name`. Writes nothing."""
    before = _content(config)
    if not (config.exists() or os.access(config.parent, os.W_OK)):
        raise ConfigError(f"cannot write beside {config}: its folder is missing, or read-only")
    appended = _encoded(table, before)
    try:
        sources = load_configuration(config, registry_for(config), content=before + appended).sources
    except ConfigError as error:
        problem = str(error).removeprefix(f"{config}: ")
        raise ConfigError(f"{name} cannot be added to {config} as it is written: {problem}") from None
    source = next(source for source in sources if source.table == name)
    _check_source(source, [other for other in sources if other.table != name], config, warn)
    return Addition(config, source, before, appended)


def save_addition(planned: Addition) -> None:
    """Appends the source to the file, in place, so that the file keeps its owner, its mode and its links."""
    config, _, before, addition = planned
    if _content(config) != before:
        raise ConfigError(f"{config} was edited meanwhile, so nothing was added. Try again")
    existed = config.exists()
    try:
        with config.open("ab", buffering=0) as file:
            try:
                while addition:
                    addition = addition[file.write(addition) :]
            except BaseException:
                file.truncate(len(before))
                if not existed:
                    config.unlink()
                raise
    except OSError as error:
        raise ConfigError(f"{config}: {error.strerror}") from None


def _content(config: Path) -> bytes:
    try:
        return config.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise ConfigError(f"{config}: {error.strerror}") from None


def _check_name(name: str, taken: set[str], config: Path) -> None:
    if not SOURCE_ID.fullmatch(name):
        raise ConfigError(
            "--name: a source's name is up to 64 ASCII letters, digits, dots, dashes and underscores"
        )
    if name in taken:
        raise ConfigError(f'--name: {config} already has a source named "{name}". Choose another')


def _free_name(name: str, taken: set[str]) -> str:
    numbered = (f"{name}-{number}" for number in count(2))
    return next(other for other in numbered if other not in taken) if name in taken else name


def _encoded(table: str, before: bytes) -> bytes:
    """The table after a blank line, with the file's own line ends and encoding."""
    if not before:
        return table.encode()
    decoded = decode(before)
    text = decoded.utf8.decode()
    line_end = next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")
    ending = f"\n\n{text}".replace(line_end, "\n")[-2:]
    gap = "\n" * (2 - len(ending) + len(ending.rstrip("\n")))
    lines = (gap + table).replace("\n", line_end)
    try:
        return lines.encode(decoded.charset.name)
    except UnicodeEncodeError:
        raise ConfigError(
            f"the file is in {decoded.charset.name}, which cannot hold this source's keys. Save it as UTF-8"
        ) from None


def _check_source(source: Source, known: list[Source], config: Path, warn: Warn) -> None:
    """Refuses to send credentials to a new host. A guess has none, so any are from [defaults]."""
    options = source.options
    url, host = options["url"], urlsplit(options["url"]).hostname
    others = {other.id: str(other.options.get("url")) for other in known}
    sent = [*options.get("headers", {}).values(), *options.get("params", {}).values()]
    has_credentials = "auth" in options or any(map(is_reference, sent))
    if host and has_credentials and not any(same_origin(other, url) for other in others.values()):
        raise ConfigError(
            f"{config}: [defaults] has credentials, which would be sent to {host}. "
            "Move them to the sources that need them"
        )
    if twin := next((name for name, other in others.items() if other == url), None):
        warn(f"{twin} has the same url")
