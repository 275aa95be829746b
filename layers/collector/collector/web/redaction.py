"""Takes secrets out of flats before they are drawn. A record may repeat the key with which it was fetched."""

from typing import TypeVar

from msgspec.structs import replace

from collector.app.flats import Flat
from collector.config.secrets import look_up_secret
from collector.facts.reader import Facts
from collector.model.errors import SourceError
from collector.model.listing import item_key
from collector.model.source import Source
from collector.reading.redaction import Redactor
from collector.stores.absences import entry_key

T = TypeVar("T")


class Redaction:
    """Remembers each source's secrets. If it may not look them up, it goes by parameters' names."""

    def __init__(self, *, may_look_up: bool) -> None:
        self._look_up = look_up_secret if may_look_up else _refuse
        self._redactors: dict[str, Redactor] = {}

    def of_flat(self, flat: Flat, sources: list[Source]) -> Flat:
        facts = Facts(**self.of(replace(flat.facts, image=flat.image).as_dict(), sources))
        links = [link._replace(url=self.of(link.url, sources)) for link in flat.links]
        item_id = self.of_id(flat.source_item_id, sources)
        return flat._replace(source_item_id=item_id, facts=facts, image=facts.image, links=links)

    def of_id(self, item_id: str, sources: list[Source]) -> str:
        """An id can be a link with a key in it. Its hash finds the flat too."""
        return item_id if self.of(item_id, sources) == item_id else entry_key(item_key(item_id))

    def of(self, value: T, sources: list[Source]) -> T:
        for source in sources:
            if source.digest not in self._redactors:
                self._redactors[source.digest] = Redactor(source, self._look_up)
            value = self._redactors[source.digest].redacted({"value": value})["value"]
        return value


def _refuse(reference: str) -> str:
    raise SourceError(f"the page may not read {reference}", kind="config")
