"""Reads sources.toml. Either every source in it is sound, or one message says what to mend."""

import json
import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from collector.config.definition import SOURCE_KEYS, define, keys_of, shared_keys
from collector.config.each import members_of
from collector.config.mistakes import Mistake
from collector.config.url_lists import Warn, listed_sources
from collector.connectors.built_in import UrlConnector
from collector.connectors.contract import Connector
from collector.connectors.registry import Registry
from collector.http.decoding import decode
from collector.model.errors import ConfigError, SourceError
from collector.model.secrets import is_reference
from collector.model.source import SOURCE_ID, Source
from collector.model.text import choices

_SECTIONS = ("defaults", "sources", "alerts")
_HAS_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:")
_STARTS_WITH_HOST = re.compile(r"www\.|[\w-]+(\.[\w-]+)+(:\d+|/)|localhost[:/]")
# A source adds to these tables of [defaults]. Any other value of its own replaces the default.
_MERGED_TABLES = ("headers", "params")
# A feed has ids of its own, which a default that is meant for other sources must not replace.
# A watched page and a dashboard have no listings that link to pages of their own.
_NOT_FROM_DEFAULTS = {"feed": {"id"}, "page": {"detail"}, "toastmasters": {"detail"}}


class ConfigFile(NamedTuple):
    """All that the file defines."""

    sources: list[Source]
    # The tables of [alerts] with their defaults, unchecked, since only a file that has some imports that.
    alerts: dict[str, Any]
    # That of [defaults].
    allow_private: list[str]


def load_configuration(
    path: Path, registry: Registry, warn: Warn = lambda message: None, *, content: bytes | None = None
) -> ConfigFile:
    """Reads and checks the file, or the `content` that it is about to be given."""
    document = _read(path, content)
    shared = {key: value for key, value in document.get("defaults", {}).items() if key == "allow_private"}
    alerts = {
        name: shared | x if isinstance(x, dict) else x for name, x in document.get("alerts", {}).items()
    }
    return ConfigFile(_sources_in(document, path, registry, warn), alerts, shared.get("allow_private", []))


def load_sources(path: Path, registry: Registry, warn: Warn = lambda message: None) -> list[Source]:
    return load_configuration(path, registry, warn).sources


def _sources_in(document: dict[str, Any], path: Path, registry: Registry, warn: Warn) -> list[Source]:
    defaults = document.get("defaults", {})
    sources = []
    try:
        _check_defaults(defaults, registry)
    except Mistake as mistake:
        raise ConfigError(f"{path}: [defaults] {mistake}") from None
    tables = document.get("sources", {})
    first_lines = {name: f"[sources.{name}]" for name in tables}
    for source_id, table in tables.items():
        if not isinstance(table, dict):
            raise ConfigError(f"{path}: [sources] {source_id}: each source needs a table, as [sources.acme]")
        try:
            for source in _sources(source_id, table, defaults, path.parent, registry):
                if source.id != source_id and source.id in first_lines:
                    raise Mistake("each", f'"{source.id}" is also a name in {first_lines[source.id]}')
                first_lines[source.id] = f"[sources.{source_id}]"
                sources.append(source)
        except Mistake as mistake:
            key = mistake.key.partition(".")[0]
            inherited = " (from [defaults])" if key in defaults and key not in table else ""
            where = f"[sources.{source_id}]{inherited}"
            raise ConfigError(f"{path}: {where} {mistake}") from None
    for number, table in enumerate(document.get("url_lists", ()), start=1):
        try:
            pattern = _pattern(table, defaults, registry)
            sources += listed_sources(path.parent / table["file"], pattern, first_lines, warn)
        except Mistake as mistake:
            raise ConfigError(f"{path}: [[url_lists]] number {number}: {mistake}") from None
    return sources


def paths_named_in(path: Path) -> tuple[list[Path], list[Path]]:
    """The file's lists of URLs, and its sources' own files. Its mistakes are for `load_sources` to report."""
    try:
        document = _read(path)
    except ConfigError:
        return [], []

    def paths(tables: list[Any], key: str) -> list[Path]:
        values = (table.get(key) for table in tables if isinstance(table, dict))
        names = (value for value in values if isinstance(value, str) and value.isprintable())
        return [path.parent / name for name in names if key == "file" or not _HAS_SCHEME.match(name)]

    tables = [document.get("defaults"), *document.get("sources", {}).values()]
    return paths(document.get("url_lists", []), "file"), paths(tables, "url")


def _pattern(table: dict[str, Any], defaults: dict[str, Any], registry: Registry) -> Source:
    """What a list's sources share, checked once for them all."""
    if not (isinstance(table.get("file"), str) and table["file"].isprintable()):
        raise Mistake("file", 'missing, or not text. For example: file = "urls.csv"')
    for key in {"connector", "url", "each"} & set(table):
        raise Mistake(key, "each row is a page source with its own URL. Remove it")
    # Credentials that were meant for the named sources must not go to every host of a list.
    shared = {key: value for key, value in defaults.items() if key not in ("auth", "each")}
    if isinstance(headers := shared.get("headers"), dict):
        shared["headers"] = {name: value for name, value in headers.items() if not is_reference(value)}
    own = {key: value for key, value in table.items() if key != "file"}
    row = own | {"connector": "page", "url": "https://example.com"}
    (pattern,) = _sources("row", row, shared, Path(), registry)
    return replace(pattern, group=f"list:{table['file']}") if "quota" in pattern.options else pattern


def _read(path: Path, content: bytes | None = None) -> dict[str, Any]:
    try:
        text = decode(path.read_bytes() if content is None else content).utf8.decode()
        document = tomllib.loads(re.sub(r"\r\n?", "\n", text))
    except FileNotFoundError:
        raise ConfigError(f"{path}: no such file. Write one, or name another with --config") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except SourceError:
        raise ConfigError(f"{path}: not readable as text. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {_syntax_message(str(error), text)}") from None
    for name, section in document.items():
        if name == "url_lists":
            if not (isinstance(section, list) and all(isinstance(table, dict) for table in section)):
                raise ConfigError(
                    f"{path}: url_lists: each list is a table in double brackets, as [[url_lists]]"
                )
        elif name not in _SECTIONS:
            raise ConfigError(
                f"{path}: {name}: keys belong under [sources.NAME], [[url_lists]] or [defaults], "
                "and an alert's under [alerts.NAME]"
            )
        elif not isinstance(section, dict):
            example = "[alerts.cheap]" if name == "alerts" else "[sources.acme]"
            raise ConfigError(f"{path}: {name}: must be a table, as {example}, in single brackets")
    # Through JSON, as a store keeps it: dates become text.
    plain: dict[str, Any] = json.loads(json.dumps(document, default=lambda date: date.isoformat()))
    return plain


def _syntax_message(problem: str, text: str) -> str:
    """Names the section and key, but never quotes the line: it may hold a secret."""
    lines = text.splitlines()
    number = re.search(r"at line (\d+)", problem)
    above = lines[: int(number[1])] if number else lines
    line = above[-1] if above else ""
    sections = re.findall(r"^\s*(\[[\w.\"-]+\])", "\n".join(above), re.MULTILINE)
    key = re.match(r"\s*([\w.-]+)\s*[=:]", line)
    if re.search("[“”‘’]", line):
        mend = 'Replace the curly quotes with straight ones (")'
    elif "\N{NO-BREAK SPACE}" in line:
        mend = "Replace the no-break space, as pasted from a web page, with a plain one"
    elif "\\" in line:
        mend = "Put text that has a backslash in 'single quotes'"
    elif "twice" in problem or "overwrite" in problem:
        mend = "Each source and each key may appear only once"
    else:
        mend = 'Write key = "value", with text in quotes and each { table } on one line'
    where = "".join([*(f"{section} " for section in sections[-1:]), f"{key[1]}: " if key else ""])
    return f"{where}not valid TOML: {problem}. {mend}"


def _check_defaults(defaults: dict[str, Any], registry: Registry) -> None:
    known = {*SOURCE_KEYS, *shared_keys()}
    if not known.issuperset(defaults):
        known = known.union(*map(keys_of, registry.every()))
    for key in defaults:
        if key not in known:
            raise Mistake(key, f"unknown key. {choices(key, known)}")


def _sources(
    source_id: str, table: dict[str, Any], defaults: dict[str, Any], folder: Path, registry: Registry
) -> list[Source]:
    """The source that a table defines, or with `each` all of them."""
    if not SOURCE_ID.fullmatch(source_id):
        raise Mistake("", "a source's name is up to 64 ASCII letters, digits, dots, dashes and underscores")
    name, enabled = (defaults | table).get("connector"), (defaults | table).get("enabled", True)
    if not isinstance(name, str):
        raise Mistake("connector", 'missing, or not text. For example: connector = "json"')
    if not isinstance(enabled, bool):
        raise Mistake("enabled", "must be true or false, without quotes")
    for key in (key for key in table if key.startswith("#")):
        raise Mistake(key, "this name is reserved. Remove it")
    try:
        kind = registry.find(name)
    except ConfigError as error:
        if not enabled:
            return [Source(id=source_id, connector=name, enabled=False, options=_own_keys(defaults | table))]
        raise Mistake("connector", str(error)) from None

    options = _with_defaults(name, kind, table, defaults)
    members = []
    if "each" in options:
        members = members_of(source_id, options.pop("each"), options, is_a_default="each" not in table)
    whole = Source(id=source_id, connector=name, enabled=enabled, options=options)
    sources = [replace(whole, id=member, options=own, group=source_id) for member, own in members]
    return [_checked(source, kind, table, folder, registry) for source in sources or [whole]]


def _with_defaults(
    name: str, kind: type[Connector], table: dict[str, Any], defaults: dict[str, Any]
) -> dict[str, Any]:
    """A source's keys with the defaults added."""
    taken = shared_keys() - set(kind.refused_keys) | keys_of(kind)
    taken -= _NOT_FROM_DEFAULTS.get(name, set())
    options = {key: value for key, value in defaults.items() if key in taken}
    for key, value in _own_keys(table).items():
        adds = key in _MERGED_TABLES and isinstance(value, dict) and isinstance(options.get(key), dict)
        options[key] = options[key] | value if adds else value
    if {"every", "cron"} <= options.keys() - keys_of(kind):
        if ("every" in table) == ("cron" in table):
            raise Mistake("cron", "it takes the place of every. Remove one of them")
        del options["cron" if "every" in table else "every"]
    return options


def _checked(
    source: Source, kind: type[Connector], table: dict[str, Any], folder: Path, registry: Registry
) -> Source:
    """The source as it is to be stored."""
    if issubclass(kind, UrlConnector) and isinstance(url := source.options.get("url"), str):
        source = replace(source, options=source.options | {"url": as_url(url.strip(), folder)})
    definition = define(source, registry)
    if definition.url is None and (definition.settings.auth or "headers" in table):
        key = "auth" if definition.settings.auth else "headers"
        raise Mistake(key, f"{source.connector} has no url to send it to")
    return source


def _own_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in SOURCE_KEYS}


def as_url(url: str, folder: Path) -> str:
    """A file that is missing fails its own source when it runs, and holds up no other."""
    if _STARTS_WITH_HOST.match(url) and not (folder / url.partition("/")[0]).exists():
        raise Mistake("url", 'a web address needs its scheme. Start it with "https://"')
    if not url or _HAS_SCHEME.match(url) or not url.isprintable():
        return url
    return (folder / url).resolve().as_uri()
