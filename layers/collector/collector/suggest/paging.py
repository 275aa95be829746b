"""Works out a source's paging, and whether its newest listings come first, so that a poll can stop early."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, pairwise
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote_plus, urlsplit

from collector.collect.preview import trial
from collector.config.secrets import look_up_secret
from collector.connectors.paged.keys import BODY_PREFIX
from collector.connectors.paged.paging import next_in_link_header
from collector.formats.json_hints import next_pointers, shallow_items
from collector.formats.json_paths import path_to
from collector.http import urls
from collector.model.errors import SourceError
from collector.model.secrets import Secrets
from collector.model.words import Terms
from collector.runtime.clients import open_http
from collector.suggest.draft import Draft
from collector.suggest.sample import Sample
from collector.suggest.trial import definition_of, try_draft
from collector.suggest.vocabulary import FACT_NAMES, SORTING

Paging = dict[str, Any]

_OFFSET_PARAMS = ("offset", "$offset", "skip", "$skip", "start", "from", "resultOffset", "startIndex")
_TOKEN_PARAMS = ("cursor", "after", "page_token", "pageToken", "token")
# These match the end of a field's name, which may be "body.variables.page" or "page[number]".
_OFFSET_FIELD = re.compile(
    r"(^|\W)(offset|skip|start|from|result_?offset|start_?(index|row))]?$", re.IGNORECASE
)
_PAGE_FIELD = re.compile(
    r"(^|\W)(_?(current_?)?page(d|[\W_]?(number|num|no|nr|index|current))?|p|pg|seite|pagina)]?$",
    re.IGNORECASE,
)
_TOKEN_FIELD = re.compile(r"(^|\W)(after|\w*cursor|(page|next|continuation)_?token)]?$", re.IGNORECASE)
# Within a table, these are more often the lower end of a range, unless they are 0.
_RANGE_FIELD = re.compile(r"[.\[](from|start)]?$")
_HAS_MORE = re.compile(r"(has|is)_?(more|next(_?page)?)|more|exceededTransferLimit", re.IGNORECASE)
_TOTAL = re.compile(r"total.*|count|.*pages?|offset|limit|per_?page|page_?size", re.IGNORECASE)
_TOKEN_HEADER = re.compile(r"x-(next|cursor|continuation)", re.IGNORECASE)
_PREFIXES = (f"{BODY_PREFIX}variables.", BODY_PREFIX)
_MOST_TRIES = 6
# As in data.viewer.search.pageInfo.endCursor.
_GRAPHQL_LEVELS = 5
_NO_SECOND_PAGE = "no second page was found. If the source can have more, add paging."
_ONE_PAGE = "no second page was found, so this is assumed to hold a link when there is one."
_SAYS_NEXT = re.compile(rb"""\brel=["']?[\w ]*next""", re.IGNORECASE)
_OTHER_ORDERS = Terms(
    "asc, ascend*, aufsteigend, oldest, älteste*, cheap*, lowest, highest, distance, entfernung, distancia",
    "nearest, relevan*, popular*, alpha*, name, title, random",
    *(term for fact in ("price", "area", "rooms", "bedrooms") for term in FACT_NAMES[fact].terms),
)
_FEWEST_STEPS = 4


class Envelope(NamedTuple):
    """What is around the records, and may say how to get more."""

    reply: Any = None
    # For JSON in a web page, the parameter by which the page's own links count pages.
    page_param: str | None = None
    # For a script's call, what its query and its body ask for, by the names that `paging` uses.
    fields: Mapping[str, Any] = {}


def is_a_position(field: str) -> bool:
    """Whether a request's field is named like the place of its page among the others."""
    return any(pattern.search(field) for pattern in (_OFFSET_FIELD, _PAGE_FIELD, _TOKEN_FIELD))


def has_a_token(fields: Mapping[str, Any]) -> bool:
    """Whether a request goes on from an earlier reply, and so is of no use as a first one."""
    return any(_TOKEN_FIELD.search(name) and len(str(value)) > len("start") for name, value in fields.items())


def describe_paging(draft: Draft, sample: Sample, envelope: Envelope) -> None:
    """Sets the draft's `paging`. A guess counts only if it gives a second page of other listings."""
    reply, page_param, fields = envelope
    works = partial(_has_a_second_page, draft, sample)
    by_links = [{"kind": "page", "param": page_param}] if page_param else []
    if urls.is_file_url(sample.url):
        # A saved page's links lead to the live site, or nowhere.
        for paging in filter(None, [draft.options.pop("paging", None), *by_links]):
            draft.offers["paging"] = paging
            draft.set("paging", None, "a file is only one page. Once url is the site's, use the next line.")
        return
    if draft.connector in ("html", "jsonld") and ("paging" in draft.options or not sample.page):
        _check_page_links(draft, sample)
        return
    flags = [
        keys
        for keys, value in shallow_items(reply, levels=3 if "embedded" in draft.options else _GRAPHQL_LEVELS)
        if isinstance(value, bool) and _HAS_MORE.fullmatch(keys[-1])
    ]
    ending = {"has_more": path_to(*min(flags, key=len))} if flags else {}
    if (stated := stated_paging(sample, reply)) and not (sample.page and not works(stated | ending)):
        draft.set("paging", stated | ending)
        return
    guesses = [guess | ending for guess in (*by_links, *_guesses(sample, reply, fields))]
    for guess in guesses[:_MOST_TRIES]:
        if works(guess):
            draft.set("paging", guess)
            return
    empty_links = [keys for keys, value in next_pointers(reply) if not value and not _is_token_key(keys[-1])]
    if empty_links:
        draft.set("paging", {"kind": "next_url", "path": path_to(*empty_links[0])} | ending, _ONE_PAGE)
    elif heeded := next(filter(partial(_has_an_empty_second_page, draft, sample), guesses[:2]), None):
        draft.set("paging", heeded)
    elif reply is not None or guesses:
        draft.set("paging", None, _NO_SECOND_PAGE)


def _check_page_links(draft: Draft, sample: Sample) -> None:
    """Checks a web page's `paging`. A link that it calls the next is believed, and a parameter is tried."""
    paging = draft.options.get("paging")
    if paging and paging["kind"] == "page" and not _has_a_second_page(draft, sample, paging):
        del draft.options["paging"]
    if "paging" in draft.options or draft.is_one_listing:
        return
    if draft.connector == "html" and not _SAYS_NEXT.search(sample.utf8):
        # A narrow search may outgrow its page. If its link is then written another way, a mend finds it.
        draft.set("paging", {"kind": "next_url", "path": "[rel~=next]@href"}, _ONE_PAGE)
    else:
        draft.set("paging", None, _NO_SECOND_PAGE)


def ids_by_page(draft: Draft, sample: Sample, most: int, **changes: Any) -> Iterator[set[str]]:
    """Fetches the draft's first pages with the real connector. It ends at one that fails."""
    definition = definition_of(draft, sample, **changes)
    with suppress(SourceError), trial(definition, open_http, Secrets(look_up_secret)) as (pages, _):
        yield from ({str(candidate.id) for candidate in page.candidates} for page in islice(pages, most))


def _has_a_second_page(draft: Draft, sample: Sample, paging: Paging) -> bool:
    ids = list(ids_by_page(draft, sample, 2, paging=paging))
    return len(ids) == 2 and bool(ids[1] - ids[0])


def _has_an_empty_second_page(draft: Draft, sample: Sample, paging: Paging) -> bool:
    """Whether the parameter is heeded, though all fits one page today. One that is not repeats that page."""
    if paging["kind"] not in ("page", "offset") or paging["param"].startswith(BODY_PREFIX):
        return False
    place = paging.get("start", 1) + 1 if paging["kind"] == "page" else try_draft(draft, sample).listings
    url = urls.with_params(sample.url, {paging["param"]: place})
    is_empty = list(ids_by_page(draft, sample, 1, url=url)) == [set()]
    # An API may take any unknown parameter for a filter, which would empty the first page too.
    return is_empty and any(ids_by_page(draft, sample, 1, paging=paging))


def stated_paging(sample: Sample, reply: Any) -> Paging | None:
    for keys, value in next_pointers(reply):
        if isinstance(value, str) and re.match(r"https?://|/.*\?|/\w+/|\?|[\w./-]+\?\S+=", value):
            return {"kind": "next_url", "path": path_to(*keys)}
    return {"kind": "link_header"} if next_in_link_header(sample.headers) else None


def _guesses(sample: Sample, reply: Any, fields: Mapping[str, Any]) -> Iterator[Paging]:
    """The ways of paging to try, the likeliest first."""
    query = dict(parse_qsl(urlsplit(sample.url).query)) | dict(fields)
    keys = [keys[-1] for keys, value in shallow_items(reply, levels=6) if not isinstance(value, dict | list)]
    offsets = [name for name in query if _OFFSET_FIELD.search(name)]
    offsets = [name for name in offsets if not _RANGE_FIELD.search(name) or query[name] in (0, "0")]
    offsets.sort(key=lambda name: name.endswith(("from", "start")))
    offsets += (
        ["$offset"] if is_socrata(sample) else ["resultOffset"] if "exceededTransferLimit" in keys else []
    )
    yield from ({"kind": "offset", "param": name} for name in offsets)
    for name in filter(_PAGE_FIELD.search, query):
        yield {"kind": "page", "param": name, "start": int(query[name] not in (0, "0"))}
    # A field that the first request leaves out belongs with the others.
    prefix = next((x for x in _PREFIXES if any(name.startswith(x) for name in fields)), "")
    yield from _token_guesses(sample, reply, list(filter(_TOKEN_FIELD.search, query)), prefix)

    is_round = isinstance(reply, list) and len(reply) >= 10 and (len(reply) % 5 == 0 or len(reply) % 12 == 0)
    is_counted = any(_TOTAL.fullmatch(key) or _HAS_MORE.fullmatch(key) for key in (*keys, *query))
    if is_round or is_counted:
        by_offset = {"kind": "offset", "param": next((x for x in _OFFSET_PARAMS if x in keys), "offset")}
        by_page = {"kind": "page", "param": "page", "start": 1}
        speaks_of_pages = any("page" in key.lower() for key in keys)
        for place in dict.fromkeys((prefix, "")):
            for guess in (by_page, by_offset) if speaks_of_pages else (by_offset, by_page):
                yield guess | {"param": f"{place}{guess['param']}"}


def _token_guesses(sample: Sample, reply: Any, asked: list[str], prefix: str) -> Iterator[Paging]:
    """The ways of paging by a token. The parameter is often the token's own name, less its "next"."""
    places = [({"path": path_to(*keys)}, keys[-1]) for keys, _ in _tokens(reply)]
    places += [({"header": name}, name[2:].lower()) for name in sample.headers if _TOKEN_HEADER.match(name)]
    for place, key in places[:1]:
        bare = re.sub(r"^(next|end)[_-]?", "", key).replace("-", "_")
        usual = [prefix + name for name in (bare[:1].lower() + bare[1:], *_TOKEN_PARAMS) if name]
        for name in dict.fromkeys([*asked, *usual]):
            yield {"kind": "token", **place, "param": name}


def _tokens(reply: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    yield from (
        (keys, value) for keys, value in next_pointers(reply) if value and not isinstance(value, bool)
    )
    for keys, value in shallow_items(reply, levels=_GRAPHQL_LEVELS):
        names = ("endCursor", "nextCursor", *(("after", "offset", "token") if len(keys) <= 3 else ()))
        if keys[-1] in names and isinstance(value, str) and value:
            yield keys, value


def _is_token_key(key: str) -> bool:
    return bool(re.search(r"cursor|token|continuation|offset|page$", key, re.IGNORECASE))


def is_socrata(sample: Sample) -> bool:
    return "X-SODA2-Fields" in sample.headers or bool(
        re.search(r"/resource/\w{4}-\w{4}\.(json|csv)", sample.url)
    )


def may_be_newest_first(draft: Draft, sample: Sample, fields: Mapping[str, Any]) -> bool:
    """True unless the request or the listings show another order. A run notices if it is wrong."""
    parts = urlsplit(sample.url)
    settings = [*map(unquote_plus, (*parts.path.split("/"), *parts.query.split("&")))]
    settings += [f"{name}={value}" for name, value in fields.items() if value and "{" not in str(value)]
    if "$order" in draft.options.get("params", {}) or any(
        SORTING.are_in(setting) and _OTHER_ORDERS.are_in(setting) for setting in settings
    ):
        return False
    found = try_draft(draft, sample)
    columns: list[Sequence[Any]] = [
        [facts.monthly_price or facts.price for facts in found.facts],
        [facts.area for facts in found.facts],
        [row.time for row in found.rows],
        [int(str(row.id)[:18]) for row in found.rows if str(row.id).isdecimal()],
    ]
    return not any(map(_ascends, columns))


def _ascends(values: Sequence[Any]) -> bool:
    """Whether the values rise nearly throughout. A few promoted listings may stand out of turn."""
    rises = [a < b for a, b in pairwise(filter(None, values)) if a != b]
    return len(rises) >= _FEWEST_STEPS and sum(rises) >= len(rises) * 0.85
