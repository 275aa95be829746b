"""The command `add`."""

import os
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from collector.cli import preview
from collector.cli.opening import registry_for
from collector.cli.output import say, warn, write_data
from collector.config.file import load_sources
from collector.http.decoding import decode
from collector.http.urls import same_origin
from collector.model.errors import ConfigError
from collector.model.secrets import is_reference, without_written_keys
from collector.model.source import SOURCE_ID, Source
from collector.suggest.source import suggest


def command(args: Namespace) -> int:
    """The file is written last, once a copy with the new source has been loaded and previewed."""
    config: Path = args.config
    before = _content(config)
    known = load_sources(config, registry_for(config)) if before else []
    taken = {source.id for source in known}
    if args.name is not None:
        _check_name(args.name, taken, config)
    fitting_name, draft = suggest(args.target)
    name = args.name or _free_name(fitting_name, taken)
    table = draft.as_toml(name)
    addition = _addition(table, before)

    with _trial_copy(config, before + addition) as copy:
        _check_source(source := _source_in(copy, name, config), known, config)
        write_data(f"{without_written_keys(table, source.options)}\n".encode())
        code = preview.command(Namespace(config=copy, store=args.store, source=name, json=False))
    if code:
        raise ConfigError(f"{name} was not added, since its preview failed. {config} is as it was")
    _append(config, before, addition)
    say(f"Added {name} to {config}. Collect it with: collector run")
    return 0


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


def _addition(table: str, before: bytes) -> bytes:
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


@contextmanager
def _trial_copy(config: Path, content: bytes) -> Iterator[Path]:
    """Beside the file, so that its relative paths and its connectors are found."""
    try:
        handle, name = tempfile.mkstemp(dir=config.parent, prefix=".collector-add-")
    except OSError as error:
        raise ConfigError(f"cannot write beside {config}: {error.strerror}") from None
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
        yield Path(name)
    finally:
        Path(name).unlink()


def _source_in(copy: Path, name: str, config: Path) -> Source:
    try:
        return next(source for source in load_sources(copy, registry_for(copy)) if source.id == name)
    except ConfigError as error:
        problem = str(error).removeprefix(f"{copy}: ")
        raise ConfigError(f"{name} cannot be added to {config} as it is written: {problem}") from None


def _check_source(source: Source, known: list[Source], config: Path) -> None:
    """A suggestion has no credentials, so any that the source has are from [defaults]."""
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


def _append(config: Path, before: bytes, addition: bytes) -> None:
    """In place, so that the file keeps its owner, its mode and its links."""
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
