"""Finds a connector by name: built in, in a folder of the user's, or behind an entry point."""

import importlib
import inspect
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from pydantic import AliasChoices

from collector.connectors.contract import Connector
from collector.model.errors import ConfigError
from collector.model.source import RESERVED_KEYS
from collector.model.text import choices, digest

C = TypeVar("C", bound=type[Connector])

ENTRY_POINT_GROUP = "collector.connectors"

# Imported on first use, so that a source pays only for its own connector's libraries.
_BUILT_IN = {
    "csv": "collector.connectors.csv_file:CsvConnector",
    "feed": "collector.connectors.feed:FeedConnector",
    "html": "collector.connectors.html_page:HtmlConnector",
    "json": "collector.connectors.json_api:JsonConnector",
    "jsonld": "collector.connectors.jsonld:JsonLdConnector",
    "page": "collector.connectors.watched_page:PageConnector",
    "reso": "collector.connectors.reso:ResoConnector",
    "sitemap": "collector.connectors.sitemap:SitemapConnector",
    "toastmasters": "collector.toastmasters.connector:ToastmastersConnector",
    "xml": "collector.connectors.xml_file:XmlConnector",
}

_registered: dict[str, type[Connector]] = {}
# Why each was refused. It then fails only the sources that name it, and none is run with another meaning.
_refused: dict[str, str] = {}
_METHODS = frozenset({"coverage", "refresh_target", "refused_keys"})


class UnknownConnector(ConfigError):
    """No connector has that name."""


class BrokenConnector(ConfigError):
    """The connector of that name was refused, or a module that may hold it failed to load."""


def register(name: str) -> Callable[[C], C]:
    """A class decorator. Sources then choose the class with `connector = "name"`."""
    if not isinstance(name, str):
        raise TypeError('register needs a name, as @register("acme")')

    def decorate(connector: C) -> C:
        if not issubclass(connector, Connector) or inspect.isabstract(connector):
            raise TypeError(f"{connector.__name__} must extend Connector and define fetch_new")
        if reason := _reason_to_refuse(name, connector):
            _refused[name] = reason
            return connector
        holder = _registered.setdefault(name, connector)
        if holder is not connector:
            raise ValueError(f'the name "{name}" already belongs to {holder.__name__}')
        return connector

    return decorate


def _reason_to_refuse(name: str, connector: type[Connector]) -> str | None:
    if name in _BUILT_IN:
        return f'{connector.__name__} is registered as "{name}", which is built in. Give it another name'
    keys = set[object]()
    for key, field in connector.model_fields.items():
        alias = field.validation_alias
        keys |= {key, *map(str, alias.choices if isinstance(alias, AliasChoices) else [alias])}
    if taken := sorted((RESERVED_KEYS | _METHODS) & keys):
        return (
            f'{connector.__name__} has a field "{taken[0]}", and that name is Collector\'s. '
            "Rename the field, and its key in sources.toml"
        )
    return None


def is_built_in(name: str) -> bool:
    return name in _BUILT_IN


class Registry:
    """The connectors that sources may name."""

    def __init__(self, folders: Iterable[Path] = ()) -> None:
        self._folders = list(dict.fromkeys(folder.resolve() for folder in folders))
        self._lock = threading.Lock()
        self._problems: list[str] | None = None

    def find(self, name: str) -> type[Connector]:
        with self._lock:
            problems = self._load_once()
            if name in _refused:
                raise BrokenConnector(_refused[name])
            if name in _registered:
                return _registered[name]
            if name in _BUILT_IN:
                connector: type[Connector] = pkgutil.resolve_name(_BUILT_IN[name])
                return connector
        absent = f'no connector named "{name}" is registered.'
        if problems:
            raise BrokenConnector(" ".join([absent, *problems]))
        raise UnknownConnector(f"{absent} {choices(name, {*_BUILT_IN, *_registered})}")

    def every(self) -> list[type[Connector]]:
        with self._lock:
            self._load_once()
        return [self.find(name) for name in {*_BUILT_IN, *_registered} - _refused.keys()]

    def _load_once(self) -> list[str]:
        """Imports the user's modules. One that is broken costs only the sources that need it."""
        if self._problems is None:
            self._problems = []
            for name, load in self._loaders():
                try:
                    load()
                except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's code
                    self._problems.append(f"{name} failed to load: {type(error).__name__}: {error}.")
        return self._problems

    def _loaders(self) -> Iterable[tuple[str, Callable[[], object]]]:
        from importlib.metadata import entry_points

        for folder in self._folders:
            # A package of its own, so that modules can import each other and shadow nothing.
            package = ModuleType(f"_collector_connectors_{digest(str(folder), length=8)}")
            package.__path__ = [str(folder)]
            sys.modules.setdefault(package.__name__, package)
            for module in pkgutil.iter_modules(package.__path__):
                if not module.name.startswith(("_", "test_")):
                    qualified = f"{package.__name__}.{module.name}"
                    yield f"{folder.name}/{module.name}", partial(importlib.import_module, qualified)
        for entry_point in entry_points(group=ENTRY_POINT_GROUP):
            yield entry_point.value, entry_point.load
