"""Tries a draft on its sample with the real connector and the real reader of facts. It makes no request."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from collector.config.definition import Definition, define
from collector.connectors.paged.keys import PagedConnector
from collector.connectors.registry import Registry
from collector.facts.reader import Facts
from collector.formats.rows import Row
from collector.http.messages import Response
from collector.model.errors import SourceError
from collector.model.source import Source
from collector.suggest.country import NO_CURRENCY
from collector.suggest.draft import Draft
from collector.suggest.sample import Sample


@dataclass(frozen=True)
class Trial:
    """What a draft would collect from its sample."""

    draft: Draft
    facts: list[Facts]
    rows: list[Row]

    @property
    def links(self) -> list[str]:
        return list(filter(None, map(_link_of, self.rows)))

    @property
    def pages(self) -> set[str]:
        """The links, less what differs between two ways of writing one."""
        return set(map(_page_of, self.links))

    @property
    def listings(self) -> int:
        return len(self.facts)

    @property
    def prices(self) -> list[float]:
        return [facts.price for facts in self.facts if facts.price]

    @property
    def has_prices(self) -> bool:
        return len(self.prices) * 4 > self.listings

    @property
    def has_links(self) -> bool:
        return len(self.pages) * 2 > self.listings

    @property
    def fullness(self) -> float:
        """How many of a title, a place, a picture, an area and rooms a listing has, on average."""
        told = (
            (x.title, x.address or x.district or x.city, x.image, x.area, x.rooms or x.bedrooms)
            for x in self.facts
        )
        return sum(bool(fact) for facts in told for fact in facts) / max(1, self.listings)

    @property
    def is_described(self) -> bool:
        """Whether they say more than the pins of a map do."""
        told = [facts.title or facts.address or facts.area or facts.rooms for facts in self.facts]
        return sum(map(bool, told)) * 2 > self.listings

    def doubt_an_unknown_currency(self) -> None:
        """Notes in the draft that it needs a country, if only that would settle a price's currency."""
        if "country" not in self.draft.options and any(x.price and not x.currency for x in self.facts):
            self.draft.set("country", None, NO_CURRENCY)


def definition_of(draft: Draft, sample: Sample, **changes: Any) -> Definition:
    options = draft.options | sample.options | {"url": sample.url} | changes
    return define(Source(id="suggested", connector=draft.connector, options=options), Registry())


def try_draft(draft: Draft, sample: Sample) -> Trial:
    definition = definition_of(draft, sample)
    connector, reader = definition.connector, definition.facts
    assert isinstance(connector, PagedConnector)  # as every connector that can have pages is
    rows = rows_in(sample, connector)
    facts = [
        reader.read(row.raw, row.media_type or connector.parser.media_type, None, _link_of(row))
        if reader
        else Facts()
        for row in rows
    ]
    connector.read_times(rows)
    return Trial(draft, facts, rows)


def rows_in(sample: Sample, connector: PagedConnector) -> list[Row]:
    """The sample's good rows, one for each id."""
    try:
        rows = connector.parser.parse_reply(sample.utf8, Response(HTTPStatus.OK, sample.url, {}, b"")).rows
    except SourceError:
        return []
    return list({str(row.id): row for row in rows if not row.problem}.values())


def _link_of(row: Row) -> str | None:
    return row.link if isinstance(row.link, str) else None


def _page_of(link: str) -> str:
    try:
        parts = urlsplit(link)
    except ValueError:
        return link
    path = parts.path.strip("/")
    return path if any(map(str.isdigit, path)) else f"{path}?{parts.query}"
