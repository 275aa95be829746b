"""The `toastmasters` source, from which the scrape and the snapshot builder both take their districts.

It is loaded whenever sources.toml is checked, so it imports little.
"""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import ClassVar, NamedTuple
from urllib.parse import urlsplit

from pydantic import field_validator

from collector.config.definition import Definition, define
from collector.connectors.contract import Connector, Context, Coverage
from collector.connectors.registry import Registry
from collector.http import urls
from collector.http.settings import ClientPolicy
from collector.model.errors import ConfigError
from collector.model.page import Page
from collector.model.source import Source
from collector.toastmasters.districts import district_ids

IN_A_STACK = "the stack's sources table, which collector apply fills"


class ToastmastersConnector(Connector):
    """Caches the dashboard's exports for each date."""

    refused_keys: ClassVar = {"track_removals": "it keeps files, not listings"}

    # None for "all": those in each date's summary.
    districts: tuple[str, ...] | None
    url: str = "https://dashboards.toastmasters.org"

    @field_validator("districts", mode="before")
    @classmethod
    def _are_districts(cls, districts: object) -> tuple[str, ...] | None:
        if districts == "all":
            return None
        if not isinstance(districts, list):
            raise ValueError('must be a list, as ["61", "F"], or "all"')
        return district_ids(districts)

    @field_validator("url")
    @classmethod
    def _is_a_root(cls, url: str) -> str:
        if not urls.is_web_url(url) or "?" in url or "#" in url or "@" in urlsplit(url).netloc:
            raise ValueError("must be the site's root: an http or https URL with no query and no credentials")
        return url

    def coverage(self) -> Coverage:
        return Coverage(yields="files", policy=ClientPolicy(rate=timedelta(seconds=1 / 5)))

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        from collector.toastmasters.passes import pages_of_pass

        return pages_of_pass(self.url, self.districts, cursor, context)


class DashboardSource(NamedTuple):
    """The one enabled source, and the keys of it that the commands need."""

    definition: Definition
    url: str
    # None for all.
    districts: tuple[str, ...] | None


def dashboard_source_in(sources: Iterable[Source], registry: Registry, where: str) -> DashboardSource:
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
    return DashboardSource(definition, definition.connector.url, definition.connector.districts)
