"""The `toastmasters` source's keys. Loaded whenever sources.toml is checked, so it imports little."""

from collections.abc import Iterator
from datetime import timedelta
from typing import ClassVar
from urllib.parse import urlsplit

from pydantic import field_validator

from collector.connectors.contract import Connector, Context, Coverage
from collector.http import urls
from collector.http.settings import ClientPolicy
from collector.model.page import Page
from collector.toastmasters.districts import district_ids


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
