"""Takes secrets out of flats before they are drawn. A record may repeat the key with which it was fetched."""

from collections.abc import Iterable
from typing import Any

from flask import current_app
from msgspec.structs import replace

from collector.app.flats import Flat
from collector.config.secrets import look_up_secret
from collector.facts.reader import Facts
from collector.model.errors import SourceError
from collector.model.listing import item_key
from collector.reading.redaction import Redactor
from collector.stores.absences import entry_key
from collector.web.site import current_site, stored_source


def redacted_flat(flat: Flat) -> Flat:
    facts = Facts(**redacted(replace(flat.facts, image=flat.image).as_dict(), flat.source_ids))
    links = [link._replace(url=redacted(link.url, flat.source_ids)) for link in flat.links]
    return flat._replace(source_item_id=redacted_id(flat), facts=facts, image=facts.image, links=links)


def redacted_id(flat: Flat) -> str:
    """An id can be a link with a key in it. Its hash finds the flat too."""
    item_id = flat.source_item_id
    return item_id if redacted(item_id, flat.source_ids) == item_id else entry_key(item_key(item_id))


def redacted(value: Any, source_ids: Iterable[str]) -> Any:
    """A page with no sources.toml may not look secrets up, and goes by parameters' names."""
    look_up = look_up_secret if current_site().config else _refuse
    redactors = current_app.extensions.setdefault("redactors", {})
    for source in filter(None, map(stored_source, source_ids)):
        if source.digest not in redactors:
            redactors[source.digest] = Redactor(source, look_up)
        value = redactors[source.digest].value(value)
    return value


def _refuse(reference: str) -> str:
    raise SourceError(f"the page may not read {reference}", kind="config")
