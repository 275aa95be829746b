"""Finds a source's paths again after a redesign. Guesses only propose, and the stored listings decide."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, get_args
from urllib.parse import urlsplit

from collector.collect.listings.prepare import id_if_any
from collector.config.definition import Definition, define
from collector.config.fact_keys import fact_reader_of
from collector.connectors.paged.keys import PagedConnector
from collector.connectors.registry import Registry
from collector.facts.reader import Facts
from collector.formats.rows import ParsedReply, Row
from collector.http import urls
from collector.http.messages import Response
from collector.model.errors import CollectorError
from collector.model.links import IdPart, Stripper, part_of_id, up_to_the_path
from collector.model.listing import Listing, item_key
from collector.model.mend import Diagnosis, Mend, Witnesses, toml_lines, value_at, with_keys
from collector.suggest.candidates import card_selectors_in, columns_in
from collector.suggest.columns import Column
from collector.suggest.draft import Draft
from collector.suggest.mending.facts import NEARLY_ALL, FactPaths, Unmendable, agrees
from collector.suggest.paging import stated_paging
from collector.suggest.sample import Sample
from collector.suggest.source import draft_records

# The keys that say where a reply's records are.
_PLACE_KEYS = ("records", "building", "embedded")
_MOST_ROWS, _MOST_MISSING, _MOST_CARD_LISTS = 120, 300, 3
# So many of a reply's listings must be known, in number and as a share.
_FEWEST_KNOWN, _LEAST_KNOWN = 4, 0.25
# Agreement on one of these shows that the listings have come back as themselves.
_TELLING_FACTS = ("price", "title", "address")
_TAG_OR_KEY = re.compile(rb'<[\w:-]+(?:[^<>]*? class="[^"]*")?|"[^"]+"\s*:')
_PIECE = re.compile(r"[^\W\d]+|\d+|\W")


@dataclass(frozen=True)
class _Match:
    """Keys that find a reply's rows, with the stored listings that those rows are."""

    keys: dict[str, Any]
    id_part: IdPart | None
    rows: list[Row]
    # By the key of the stored listing.
    known: dict[str, Row]


def diagnose(definition: Definition, reply: Response, witnesses: Witnesses) -> Diagnosis:
    """What a reply says of the source's paths. It makes no request, and writes nothing."""
    search = _Search(definition, reply, witnesses)
    try:
        match = search.best_match()
        mend = search.mend_from(match) if match else None
        search.check_that_the_rest_are_new(match, mend)
    except Unmendable as problem:
        return Diagnosis(proposal=search.lines(search.guessed_keys), problem=str(problem))
    if mend:
        return Diagnosis(mend, search.lines(mend.keys))
    return Diagnosis(
        proposal="" if match and not search.changes(match.keys) else search.lines(search.guessed_keys)
    )


class _Search:
    """The search for a mend in one reply."""

    def __init__(self, definition: Definition, reply: Response, witnesses: Witnesses) -> None:
        self._source, self._reply, self._witnesses = definition.source, reply, witnesses
        self._options, self._stripper = definition.source.options, Stripper(definition.rules.strip)
        assert isinstance(definition.connector, PagedConnector)
        self._media_type = definition.connector.parser.media_type
        self._id_parts = list(dict.fromkeys((witnesses.id_part, *get_args(IdPart))))
        self._stored_ids: dict[IdPart | None, dict[str, str]] = {}
        # Most steps ask for the keys of the step before. Only those are kept, since a page's tree is large.
        self._last_parsed: tuple[dict[str, Any], ParsedReply] = {}, ParsedReply()

    def lines(self, keys: dict[str, Any]) -> str:
        return ", ".join(toml_lines({key: x for key, x in keys.items() if x is not None}, self._options))

    @cached_property
    def guessed_keys(self) -> dict[str, Any]:
        """The paths that `suggest` would write for this reply."""
        if not (draft := self._draft):
            return {}
        paths = {key: draft.options.get(key) for key in (*_PLACE_KEYS, "id", "link")}
        named = self._options["facts"]
        return paths | {f"facts.{fact}": entry for fact, entry in draft.facts.items() if fact in named}

    def best_match(self) -> _Match | None:
        """The keys that bring back most known listings. The present ones do if they bring back enough."""
        enough = filter(self._has_enough, self._matches({}, [self._options.get("id")]))
        if present := next(enough, None):
            return present
        matches = chain.from_iterable(self._matches(keys, self._id_paths(keys)) for keys in self._places())
        return max(filter(self._has_enough, matches), key=lambda match: len(match.known), default=None)

    def mend_from(self, match: _Match) -> Mend | None:
        """None if the present keys are right, or the rows only share their ids with stored listings."""
        heads = self._witnesses.read(list(match.known)[:_MOST_ROWS])
        rows = [match.known[item_key(head.source_item_id)] for head in heads]
        fetched = [row.raw for row in rows] + [row.raw for row in match.rows[:_MOST_ROWS] if row not in rows]
        facts = FactPaths(
            self._source, [x.raw for x in heads], fetched, self._media_type, lambda: self.guessed_keys
        )
        reshaped = sum(_shape(x.raw) != _shape(row.raw) for x, row in zip(heads, rows, strict=True))
        is_rebuilt = reshaped * 3 > len(rows)
        fact_keys = facts.mended(has_moved=bool(self.changes(match.keys)), is_rebuilt=is_rebuilt)
        if not facts.confirmed.intersection(_TELLING_FACTS):
            return None
        keys = match.keys | fact_keys | self._field_keys(heads, rows, facts.columns)
        keys |= self._link_key(match, heads, facts.columns) | self._time_key(match)
        keys = self.changes(keys | self._paging_key(match))
        moves = self._moves(match, keys, heads)
        unconfirmed = facts.unconfirmed([(x.url, row.link) for x, row in zip(heads, rows, strict=True)])
        in_force = self._source.mend
        is_respelt = is_rebuilt and set(unconfirmed).difference(in_force.unconfirmed if in_force else ())
        if not (keys or moves or is_respelt or match.id_part != self._witnesses.id_part):
            return None
        return Mend(
            at=self._witnesses.now,
            keys=keys,
            replaced={key: [value_at(self._options, key)] for key in keys},
            unconfirmed=unconfirmed,
            id_part=match.id_part,
            moves=moves,
        )

    def check_that_the_rest_are_new(self, match: _Match | None, mend: Mend | None) -> None:
        """Raises Unmendable if most rows with unknown ids are stored listings in other markup."""
        options = with_keys(self._options, mend.keys) if mend else self._options
        reader, known = fact_reader_of(replace(self._source, options=options)), match.known if match else {}
        assert reader
        rows = [row for row in (match.rows if match else self._parsed({}).rows) if row not in known.values()]
        missing = [key for key in self._witnesses.keys if key not in known][-_MOST_MISSING:]
        heads = self._witnesses.read(missing) if len(rows) >= _FEWEST_KNOWN and missing else []
        shapes = {_essentials(reader.read(x.raw, x.media_type)): _shape(x.raw) for x in heads}
        essentials = [_essentials(reader.read(row.raw, self._media_type)) for row in rows]
        twins = sum(
            x is not None and shapes.get(x, _shape(row.raw)) != _shape(row.raw)
            for x, row in zip(essentials, rows, strict=True)
        )
        if twins * 2 > len(rows):
            raise Unmendable("its listings have other ids")

    @cached_property
    def _sample(self) -> Sample:
        reply = self._reply
        return Sample(reply.url, reply.decoded(self._options.get("encoding")).utf8, reply.headers)

    @cached_property
    def _draft(self) -> Draft | None:
        with suppress(CollectorError, ValueError):
            draft, envelope = draft_records(self._sample)
            draft.set("paging", stated_paging(self._sample, envelope.reply))
            return draft if draft.connector == self._source.connector else None
        return None

    def _places(self) -> Iterator[dict[str, Any]]:
        yield {}
        if self._draft:
            yield {key: self._draft.options.get(key) for key in _PLACE_KEYS}
        if self._source.connector == "html":
            selectors = card_selectors_in(self._sample.utf8, self._options.get("country"))
            yield from ({"records": css} for css in islice(selectors, _MOST_CARD_LISTS))

    def _parsed(self, keys: dict[str, Any]) -> ParsedReply:
        """The reply as these keys read it. It has no rows if they fail."""
        self._witnesses.deadline.check()
        if (options := with_keys(self._options, keys)) != self._last_parsed[0]:
            self._last_parsed = options, ParsedReply()
            with suppress(CollectorError):
                connector = define(replace(self._source, options=options), Registry()).connector
                assert isinstance(connector, PagedConnector)
                self._last_parsed = options, connector.parser.parse_reply(self._sample.utf8, self._reply)
        return self._last_parsed[1]

    def _id_paths(self, keys: dict[str, Any]) -> list[Any]:
        """The present and the guessed path, and those of the columns that hold most stored ids."""
        raws = [row.raw for row in self._parsed(keys).rows[:_MOST_ROWS]]
        columns = columns_in(raws, self._media_type) if raws else []

        def hits(column: Column) -> int:
            return max(len(self._known(column.values, part)) for part in self._id_parts)

        best = [column.path for column in sorted(columns, key=hits, reverse=True)[:2] if hits(column)]
        return [self._options.get("id"), self.guessed_keys.get("id"), *best] if raws else []

    def _matches(self, keys: dict[str, Any], id_paths: list[Any]) -> Iterator[_Match]:
        for path in filter(None, id_paths):
            rows = [row for row in self._parsed(keys | {"id": path}).rows if not row.problem]
            ids = [id_if_any(row.id) or "" for row in rows]
            for part in self._id_parts:
                if len({self._name(x, part) for x in ids}) == len(set(ids)):  # or two flats would be one
                    known = {key: rows[at] for key, at in self._known(ids, part).items()}
                    yield _Match(keys | {"id": path}, part, rows, known)

    def _has_enough(self, match: _Match) -> bool:
        return len(match.known) >= max(_FEWEST_KNOWN, len(match.rows) * _LEAST_KNOWN)

    def _name(self, item_id: str, part: IdPart | None) -> str:
        return part_of_id(self._stripper.stored_id(item_id), part)

    def _known(self, ids: Sequence[Any], part: IdPart | None) -> dict[str, int]:
        """The keys of the stored listings that have these ids, each with its place among them."""
        if part not in self._stored_ids:
            self._stored_ids[part] = {self._name(key, part): key for key in self._witnesses.keys}
        stored = self._stored_ids[part]
        names = (self._name(id_if_any(given) or "", part) for given in ids)
        return {stored[name]: at for at, name in enumerate(names) if name in stored}

    def changes(self, keys: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in keys.items() if value != value_at(self._options, key)}

    def _field_keys(
        self, heads: list[Listing], rows: list[Row], columns: Callable[[], list[Column]]
    ) -> dict[str, Any]:
        """A card's `fields` are stored as they were picked, so each needs only a path for today's cards."""
        keys = {}
        stored = [json.loads(head.fields or b"{}") for head in heads]
        for name in self._options.get("fields", {}):
            wanted = [fields.get(name) for fields in stored]
            if not agrees(wanted, [(row.fields or {}).get(name) for row in rows]):
                if not (found := [x for x in columns() if agrees(wanted, x.values[: len(rows)])]):
                    raise Unmendable(f"nothing holds the values of fields.{name}")
                keys[f"fields.{name}"] = min(found, key=lambda column: column.cost).path
        return keys

    def _links(self, match: _Match, keys: dict[str, Any], heads: list[Listing]) -> list[tuple[str, str]]:
        """For each known listing that had a link: that link, and the one that these keys give it."""
        rows = {id_if_any(row.id): row for row in self._parsed(match.keys | keys).rows}
        ids = (id_if_any(match.known[item_key(head.source_item_id)].id) for head in heads)
        pairs = zip(map(self._witnesses.link_of, heads), map(rows.get, ids), strict=True)
        links = ((old, row and urls.absolute(self._reply.url, row.link)) for old, row in pairs)
        return [(old, self._stripper.link(new or "")) for old, new in links if old]

    def _link_key(
        self, match: _Match, heads: list[Listing], columns: Callable[[], list[Column]]
    ) -> dict[str, Any]:
        """A path whose links lead to the known listings' pages, on the sites that they were on."""
        if not ("link" in self._options and any(head.url for head in heads)):
            return {}

        def paths() -> Iterator[Any]:
            yield self._options["link"]
            yield from (self.guessed_keys.get("link"), match.keys["id"])
            yield from (x.path for x in columns() if x.path.endswith("@href"))

        for path in filter(None, paths()):
            pairs = self._links(match, {"link": path}, heads)
            if sum(_is_one_page(old, new) for old, new in pairs) >= len(pairs) * NEARLY_ALL:
                return {"link": path}
        raise Unmendable("no link leads to the listings' own pages")

    def _moves(
        self, match: _Match, keys: dict[str, Any], heads: list[Listing]
    ) -> tuple[tuple[str, str] | None, ...]:
        """How the links have moved, if most have."""
        pairs = [(up_to_the_path(x), up_to_the_path(y)) for x, y in self._links(match, keys, heads) if y]
        if len(moved := [(old, new) for old, new in pairs if old != new]) * 2 <= len(pairs):
            return ()
        rule, times = Counter(_differing_starts(old, new) for old, new in moved).most_common(1)[0]
        return (rule if times >= len(moved) * NEARLY_ALL else None,)

    def _time_key(self, match: _Match) -> dict[str, Any]:
        if "updated" not in self._options or any(row.updated for row in match.rows):
            return {}
        if not (self._draft and "updated" in self._draft.options):
            raise Unmendable("nothing holds the times of updated")
        return {"updated": self._draft.options["updated"]}

    def _paging_key(self, match: _Match) -> dict[str, Any]:
        """The path of the next link, if that has moved. It must still lead to the same search."""
        paging, parsed = self._options.get("paging", {}), self._parsed(match.keys)
        find = parsed.find_link or parsed.find
        if paging.get("kind") != "next_url" or find(paging["path"]) or not self._draft:
            return {}
        guessed = self._draft.options.get("paging", {})
        link = guessed.get("kind") == "next_url" and find(guessed["path"])
        if not (
            isinstance(link, str) and _is_one_search(self._reply.url, urls.joined(self._reply.url, link))
        ):
            return {}
        return {"paging": paging | {"path": guessed["path"]}}


def _shape(raw: bytes) -> list[bytes]:
    """A record's tags with their classes, or its keys, without its values."""
    return [re.sub(rb" .*?(?=class=)", b" ", part) for part in _TAG_OR_KEY.findall(raw)]


def _essentials(facts: Facts) -> tuple[object, ...] | None:
    """None if they are too few to know a listing by."""
    others = (facts.title, facts.area, facts.rooms, facts.bedrooms)
    return (facts.price, *others) if facts.price and any(others) else None


def _is_one_page(old: str, new: str) -> bool:
    is_on_the_site = urlsplit(old).hostname == urlsplit(new).hostname
    return is_on_the_site and any(part_of_id(old, x) == part_of_id(new, x) for x in get_args(IdPart))


def _differing_starts(old: str, new: str) -> tuple[str, str]:
    """What is left of two links without the end that they share."""
    olds, news = _PIECE.findall(old), _PIECE.findall(new)
    while olds and news and olds[-1] == news[-1]:
        olds.pop()
        news.pop()
    return "".join(olds), "".join(news)


def _is_one_search(url: str, link: str) -> bool:
    """Whether a next link stays within the search, whose path may end in a page's number or name."""
    folder = urlsplit(url).path.rstrip("/").rpartition("/")[0]
    path, own = urlsplit(link).path, urlsplit(url).path.rstrip("/").partition(".")[0]
    return urls.same_origin(url, link) and path.startswith(folder or own)
