"""Reads and checks all of sources.toml. A file with no alerts imports nothing of them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from collector.config.file import load_configuration
from collector.config.url_lists import Warn
from collector.connectors.registry import Registry
from collector.http.urls import is_file_url
from collector.model.errors import ConfigError
from collector.model.source import Source

if TYPE_CHECKING:
    from collector.alerts.checking import WantedAlert

_CONNECTORS = Path("collector_fn/connectors")


@dataclass(frozen=True)
class Configuration:
    """The checked sources and alerts of a sources.toml."""

    path: Path
    sources: list[Source]
    alerts: "list[WantedAlert]"
    registry: Registry = field(compare=False)
    # That of [defaults].
    allow_private: list[str]


def read_configuration(
    path: Path,
    warn: Warn = lambda message: None,
    registry: Registry | None = None,
    *,
    content: bytes | None = None,
) -> Configuration:
    """Reads the file, or the `content` that it is to have. Raises ConfigError for any mistake in it."""
    registry = registry or registry_for(path)
    sources, tables, allow_private = load_configuration(path, registry, warn, content=content)
    if not tables:
        return Configuration(path, sources, [], registry, allow_private)
    from collector.alerts.checking import checked_alerts

    return Configuration(path, sources, checked_alerts(path, tables, sources), registry, allow_private)


def check_for_aws(configuration: Configuration) -> None:
    """Raises ConfigError for a source that a deployed function could never run."""
    for source in configuration.sources:
        if source.enabled and is_file_url(str(source.options.get("url"))):
            raise ConfigError(
                f"{configuration.path}: [sources.{source.table}] url: a deployed function cannot read a file "
                "of yours. Serve it over http or https, or use a local store"
            )


def registry_for(config: Path) -> Registry:
    """The built-in connectors and the user's, which are beside the file or under the working folder."""
    beside = config.parent / _CONNECTORS
    return Registry([beside if beside.is_dir() else _CONNECTORS])
