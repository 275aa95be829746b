"""A source's configuration as stores keep it, and the names that it goes by."""

import json
import re
import uuid
from dataclasses import dataclass
from typing import Any

from collector.model.mend import Mend
from collector.model.text import digest
from collector.model.written_keys import masked

SOURCE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
# The keys that are always Collector's, so that a store can be read without its connectors' code.
RESERVED_KEYS = frozenset(
    {"facts", "country", "each", "strip", "max_pages", "quota", "cron", "timezone", "proxy", "detail"}
)
# In front of a reserved key that a stored source had given to a connector's own field.
WITHHELD = "#own:"


def id_of_url(url: str) -> str:
    """The name of the source that a row of a URL list becomes."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, url))


@dataclass(frozen=True, kw_only=True)
class Source:
    """One table of sources.toml with its defaults filled in. Secrets in it are references."""

    id: str
    connector: str
    enabled: bool = True
    options: dict[str, Any]
    # The table whose `each` made it. A list of URLs is a group too, if it has a quota.
    group: str | None = None
    # Never stored with it: the mend whose keys are among these options.
    mend: Mend | None = None

    @property
    def table(self) -> str:
        """The name of the table of sources.toml that it came from."""
        return self.group or self.id

    @property
    def digest(self) -> str:
        keys = self.options | {"#group": self.group} if self.group else self.options
        return digest(json.dumps([self.connector, self.enabled, keys], sort_keys=True))


def label_of(source: Source) -> str:
    """What people know it by, which for a row of a URL list is not its id."""
    url = source.options.get("url")
    return (
        masked(url)
        if source.connector == "page" and isinstance(url, str) and source.id == id_of_url(url)
        else source.id
    )


def names_of(source: Source) -> set[str]:
    """What a user may call it. A row of a URL list also goes by its URL as it was written."""
    return (
        {source.id} if label_of(source) == source.id else {source.id, label_of(source), source.options["url"]}
    )
