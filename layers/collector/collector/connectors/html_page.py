"""The `html` connector: the cards of a result page."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from pydantic import field_validator, model_validator
from selectolax.lexbor import LexborNode

from collector.connectors.contract import Context, Coverage
from collector.connectors.paged.keys import PagedConnector
from collector.connectors.paged.page_reader import PageReader
from collector.formats import html_document
from collector.formats.html_paths import checked_selector, find_id, html_path
from collector.formats.rows import ParsedReply, Parser, RecordPaths, Row, id_of, no_id
from collector.formats.suggested_cards import results_among
from collector.http import urls
from collector.http.messages import Response, shows_its_end
from collector.model import limits
from collector.model.errors import CutShort, SourceError
from collector.model.page import Page

# A card within a card is stored in both, so cards that nest could grow by the square of their number.
_CARDS_TO_A_PAGE = 8
_CARDS_IN_CARDS = f"the cards lie within each other, beyond the limit of {_CARDS_TO_A_PAGE} times the page"


class HtmlConnector(PagedConnector):
    """Stores each card's markup, with the fields that are picked from it."""

    reads_web_pages: ClassVar[bool] = True
    keeps_cursor: ClassVar[frozenset[str]] = PagedConnector.keeps_cursor | {"fields", "empty", "drop"}

    id: Any
    link: Any = None
    records: str
    # What holds several cards and says what they share, such as their address. It is stored with each.
    building: str | None = None
    fields: dict[str, str] = {}  # noqa: RUF012 - pydantic copies it
    # What a page that truly has no results shows, to tell it from a refusal.
    empty: str | None = None
    # Names among `fields`, or paths. Cut before fields are picked, or another could pick the same text.
    drop: tuple[str, ...] = ()

    @classmethod
    def check_path(cls, path: str) -> None:
        html_path(path)

    @field_validator("records", "building", "empty")
    @classmethod
    def _is_a_selector(cls, selector: str) -> str:
        return checked_selector(selector)

    @field_validator("fields")
    @classmethod
    def _are_picks(cls, fields: dict[str, str]) -> dict[str, str]:
        for path in fields.values():
            html_path(path)
        return fields

    @model_validator(mode="after")
    def _can_drop(self) -> Self:
        for name in self.drop:
            try:
                html_path(self.fields.get(name, name))
            except ValueError as error:
                raise ValueError(f"drop: {error}, nor one of fields") from None
            if self.fields.get(name, name) in (*self.parser.paths.links, *self.parser.paths.ids):
                raise ValueError(f'drop: "{name}" is also the id or the link, which is stored')
        return self

    def coverage(self) -> Coverage:
        return replace(super().coverage(), restate=self.parser.restate, drops=self.drop)

    @cached_property
    def parser(self) -> "CardParser":
        return CardParser(
            RecordPaths(self.id, self.link, self.updated),
            records=self.records,
            building=self.building,
            fields=self.fields,
            empty=self.empty,
            drop=self.drop,
            has_more=self.has_more,
        )

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        return PageReader(self, self.parser, cursor, context).pages()


@dataclass
class CardParser(Parser):
    """Makes a row of each card of a result page. Its fields are the connector's keys."""

    media_type = html_document.MEDIA_TYPE

    paths: RecordPaths
    records: str
    building: str | None
    fields: dict[str, str]
    empty: str | None
    drop: tuple[str, ...]
    has_more: str | None

    def parse_reply(self, utf8: bytes, response: Response) -> ParsedReply:
        page, unclosed = html_document.parse_to_its_end(utf8, shows_its_end=shows_its_end(response.headers))
        base = html_document.base_of(page, response.url)
        begun = page.css(self.records)
        cards = [card for card in begun if card.mem_id not in (unclosed or ())]
        if not cards and unclosed:
            raise CutShort(f"{html_document.describe(page)} is cut short before its first card ends")
        if not cards and not (self.empty and page.css_first(self.empty)):
            hint = 'If it truly has no results, say what shows that, as empty = ".no-results"'
            error = html_document.nothing_at("records", self.records, page, response.url, hint)
            error.may_be_the_end = not self.empty
            raise error
        ends_between_records = len(cards) == len(begun) and html_document.ends_after_a_tag(utf8)
        cards = results_among(cards)
        ids = [self._id_parts(card) for card in cards]
        has_copies = len(set(map(tuple, ids))) < len(ids)
        hidden = [has_copies and html_document.is_hidden(card) for card in cards]
        buildings = html_document.holders_of(begun, page.css(self.building)) if self.building else {}
        met = self._cut([*cards, *buildings.values()])
        rows, room = [], max(_CARDS_TO_A_PAGE * len(utf8), limits.RECORD_BYTES)
        for card, id_parts in zip(cards, ids, strict=True):
            rows.append(row := self._row(card, id_parts, base))
            if building := buildings.get(card.mem_id):
                row.raw = html_document.markup_of([card, building])
            if (room := room - len(row.raw)) < 0:
                raise SourceError(_CARDS_IN_CARDS, kind="limit")
        rows = _without_copies(list(zip(rows, hidden, strict=True))) if has_copies else rows
        parsed = html_document.parsed_page(rows, page, response.url, self.has_more)
        parsed.drops_met, parsed.damage = met, "the page is cut short" if unclosed else None
        parsed.ends_between_records = ends_between_records
        return parsed

    def reread(self, raw: bytes) -> Row | None:
        cards = html_document.parse_parts(raw)
        return self._row(cards[0], self._id_parts(cards[0]), "") if cards else None

    def restate(self, raw: bytes, fields: dict[str, Any]) -> tuple[bytes, dict[str, Any]]:
        """A stored card and its fields, by today's keys.

        A null is picked again, as its selector may be new.
        """
        if not self.drop and fields.keys() == self.fields.keys() and None not in fields.values():
            return raw, fields
        if not (cards := html_document.parse_parts(raw)):
            return raw, fields
        if self._cut(cards):
            raw, fields = html_document.markup_of(cards), {}
        return raw, {name: fields.get(name) or value for name, value in self._picked(cards[0]).items()}

    def _cut(self, cards: list[LexborNode]) -> list[str]:
        """Cuts out what `drop` names, and returns the names that matched."""
        return [name for name in self.drop if html_document.cut(cards, self.fields.get(name, name))]

    def _picked(self, card: LexborNode) -> dict[str, Any]:
        return {
            name: html_path(path).find(card) for name, path in self.fields.items() if name not in self.drop
        }

    def _id_parts(self, card: LexborNode) -> list[str | None]:
        return [find_id(card, path) for path in self.paths.ids]

    def _row(self, card: LexborNode, id_parts: list[str | None], base: str) -> Row:
        """A card's row. `drop` has cut from it already, so that not even the link keeps what was dropped."""
        link = self.paths.link_by(
            lambda path: html_path(path).find(card),
            lambda path: html_path(path).find(card, default_attribute="href"),
        )
        return Row(
            raw=html_document.markup_of([card]),
            id=id_of(id_parts),
            link=urls.absolute(base, link),
            updated=self.paths.updated
            and html_path(self.paths.updated).find(card, default_attribute="datetime"),
            fields=self._picked(card),
            problem=no_id(self.paths.ids[id_parts.index(None)]) if None in id_parts else None,
        )


def _without_copies(rows: list[tuple[Row, bool]]) -> list[Row]:
    """The rows less the copies that pages have for other screen sizes. A copy is hidden, or says the same."""
    shown = {str(row.id) for row, is_hidden in rows if not is_hidden}
    kept: dict[object, Row] = {}
    for row, is_hidden in rows:
        if not (is_hidden and str(row.id) in shown):
            kept.setdefault(
                row.raw
                if row.problem
                else str((row.id, row.link, row.fields or html_document.text_of(row.raw))),
                row,
            )
    return list(kept.values())
