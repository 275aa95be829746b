"""The one `toastmasters` source, from which the scrape and the snapshot builder both take their districts."""

from collections.abc import Iterable
from typing import NamedTuple

from collector.config.definition import Definition, define
from collector.connectors.registry import Registry
from collector.model.errors import ConfigError
from collector.model.source import Source
from collector.toastmasters.connector import ToastmastersConnector

IN_A_STACK = "the stack's sources table, which collector apply fills"


class Configuration(NamedTuple):
    """The source, and the keys of it that the commands need."""

    definition: Definition
    url: str
    # None for all.
    districts: tuple[str, ...] | None


def configuration_in(sources: Iterable[Source], registry: Registry, where: str) -> Configuration:
    found = [source for source in sources if source.connector == "toastmasters" and source.enabled]
    if not found:
        raise ConfigError(
            f'{where}: no enabled source has connector = "toastmasters". Add one, with districts = ["61"]'
        )
    if len(found) > 1:
        names = ", ".join(source.id for source in found)
        raise ConfigError(f"{where}: {names} would share one cache. Keep one, and give it all the districts")
    try:
        definition = define(found[0], registry)
    except ConfigError as error:
        raise ConfigError(f"{where}: [sources.{found[0].id}] {error}") from None
    assert isinstance(definition.connector, ToastmastersConnector)  # no other can take a built-in name
    return Configuration(definition, definition.connector.url, definition.connector.districts)
