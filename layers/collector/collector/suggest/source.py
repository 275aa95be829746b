"""From a URL or a file to a sources.toml that has been checked to load."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from collector.connectors.paged.keys import PagedConnector
from collector.connectors.reso import provider_at
from collector.connectors.sitemap import is_text_sitemap
from collector.formats.blm import is_blm
from collector.formats.json_wrappers import unwrapped
from collector.formats.xml_stream import HTML_ROOTS
from collector.http import urls
from collector.model.errors import ConfigError, HttpError, SourceError
from collector.model.links import Stripper, names_a_visit, parameter_values
from collector.model.secrets import without_written_keys
from collector.model.text import clip
from collector.model.words import word_set
from collector.suggest.calls.discovery import CannotReplay, discover_in_browser, discover_in_har
from collector.suggest.calls.har import is_har
from collector.suggest.draft import Draft, NothingFound
from collector.suggest.first_page import leads_on_to, possible_first_page
from collector.suggest.from_csv import draft_blm, draft_csv
from collector.suggest.from_json import draft_json
from collector.suggest.from_page import draft_page, may_be_drawn_by_a_script
from collector.suggest.from_xml import draft_sitemap, draft_xml, root_of
from collector.suggest.paging import Envelope, describe_paging, is_socrata, may_be_newest_first
from collector.suggest.sample import Sample, is_allowed_by_robots, take_samples
from collector.suggest.trial import definition_of, rows_in, try_draft

_HTML = re.compile(rb"<(!doctype html|html|head|body|div|script)[\s>]", re.IGNORECASE)
_DOCTYPE = re.compile(rb"^<(!doctype html|html[\s>])", re.IGNORECASE | re.MULTILINE)
# A saved page can be only its body, and so start with any of these.
_HTML_ELEMENTS = HTML_ROOTS.union(
    word_set("noscript style link iframe svg img span form ul ol li h2 nav input")
)
# These also name the roots of XML documents, but there they have no class.
_STYLED = re.compile(rb"<(a|main|header|section|article|table|\w+-[\w-]+)\b.*?\sclass=", re.DOTALL)
# Not every [ starts a list: it may start a title, or the name of a column.
_JSON = re.compile(rb'\{|\[\s*([\[\]{"]|[\d.]+\s*[,\]]|$)')
# As a comment or Markdown's fence. The lines below it have commas enough to pass for a table.
_TEXT_ABOVE = re.compile(rb'((?:[^\t\n]*\n){1,10}?)\s*+(?:\[?\s*+\{\s*+"[^"]+"\s*:|<\?xml)')
_RECORD_IT = (
    "If your own browser shows them, save its network panel as a HAR file, and run: collector add FILE.har"
)
_BYTES_FOR_LINKS = 1 << 20
_KEY_PARAM = re.compile(r"(api_?|access_?)?(key|token)", re.IGNORECASE)


class Suggestion(NamedTuple):
    """A source, and a name that would suit it."""

    name: str
    draft: Draft


def suggest(target: str, *, allow_private: Sequence[str] | None = None) -> Suggestion:
    """Works out a source from a URL or a file.

    Someone at this machine's command line may name a file or a private host. For anyone else, pass the
    `allow_private` of [defaults]: nothing else that is private is then reached, and files are refused.
    """
    try:
        sample, draft = _best_of(take_samples(target, allow_private))
        _describe_access(draft, sample)
        if definition_of(draft, sample).policy.obeys_robots and not is_allowed_by_robots(sample):
            draft.doubts["url"] = "the site's robots.txt disallows this URL, so a run will refuse it."
    except (NothingFound, ValueError) as error:
        raise ConfigError(f"found no records in {urls.shown(target)}: {error}") from None
    except SourceError as error:
        needs_key = isinstance(error, HttpError) and error.kind == "auth"
        mend = ". Save a reply to a file and suggest from that, then add auth" if needs_key else ""
        raise ConfigError(f"{error}{mend}") from error
    if allow_private is not None:
        draft.options.pop("allow_private", None)  # the source inherits it
    return Suggestion(_name_for(sample.page or sample.url), draft)


def _best_of(samples: Iterable[Sample]) -> tuple[Sample, Draft]:
    """Of an archive's parts, the one that says most of homes, and of those the largest."""
    drafts: list[tuple[tuple[bool, int, int], Sample, Draft]] = []
    failure = None
    for sample in samples:
        try:
            sample, draft = _draft(sample)
        except (NothingFound, ValueError) as error:
            failure = failure or (NothingFound(f"{sample.part}: {error}") if sample.part else error)
            continue
        has_prices = "price" in draft.facts or draft.options.get("facts") == {}
        drafts.append(
            ((has_prices, min(len(draft.facts), 3), len(sample.utf8)), replace(sample, utf8=b""), draft)
        )
    if not drafts:
        raise failure or NothingFound("it is empty")
    _, sample, draft = max(drafts, key=lambda each: each[0])
    if sample.part:
        draft.summary += f" in {sample.part}"
    if others := [str(other.part) for _, other, _ in drafts if other is not sample]:
        doubt = (
            f"there are also records in: {clip(', '.join(others), 300)}. Add a source for each that you want."
        )
        draft.set("sheet" if "sheet" in sample.options else "member", None, doubt)
    for warning in sample.warnings:
        draft.set("url", None, f"{warning}.")
    return sample, draft


def _draft(sample: Sample, *, may_move: bool = True) -> tuple[Sample, Draft]:
    """The draft, and the sample that it reads, which for a page or a recording may be a call's reply."""
    sample, draft, envelope = discover_in_har(sample) if is_har(sample) else _draft_or_discover(sample)
    if draft.connector in ("json", "csv", "xml", "feed"):  # a card's link is looked at when its id is chosen
        _strip_visits(draft, sample)
    if sample.part:
        if draft.connector not in ("csv", "json", "xml", "feed") or "embedded" in draft.options:
            raise NothingFound("only tables, XML, feeds and JSON are read from a zip archive")
        return sample, draft
    is_reso = draft.options.get("records") == "value" and draft.options["id"] == "ListingKey"
    if is_reso and urls.is_web_url(sample.url):
        return sample, _draft_reso(draft, sample, envelope.reply["value"][0])
    if is_socrata(sample) and "$order" not in unquote(sample.url):
        draft.set("params", {"$order": ":id"})  # without it, Socrata's pages are in no fixed order
    if draft.connector in ("json", "csv", "html", "jsonld"):
        describe_paging(draft, sample, envelope)
    if first := may_move and _first_page(sample, draft):
        return first
    if "paging" in draft.options and may_be_newest_first(draft, sample, envelope.fields):
        draft.set("order", "newest_first")
        draft.options.pop("updated", None)  # a poll would stop at it, and a cut seldom moves a listing up
    elif "updated" in draft.options and "paging" in draft.options and "embedded" not in draft.options:
        example = 'since = { param = "updated_since" }'
        draft.set(
            "since", None, f"every poll reads every page. If the API can filter by time, add {example}."
        )
    return sample, draft


def _first_page(sample: Sample, draft: Draft) -> tuple[Sample, Draft] | None:
    """From a later page, a source would miss each new flat, and take for new those that slide onto it."""
    if url := possible_first_page(draft, sample):
        with suppress(NothingFound, SourceError, ValueError):
            start = next(take_samples(url, sample.options.get("allow_private", [])))
            first, its_draft = _draft(start, may_move=False)
            if leads_on_to(its_draft, first, {str(row.id) for row in try_draft(draft, sample).rows}):
                its_draft.set("url", None, "your address was of a later page, so this is the search's first.")
                return replace(first, options=sample.options | {"url": url}), its_draft
    return None


def _draft_or_discover(sample: Sample) -> tuple[Sample, Draft, Envelope]:
    """Opens a browser only for a live page that came with no listings."""
    try:
        draft, envelope = draft_records(sample)
    except NothingFound as nothing:
        if not may_be_drawn_by_a_script(sample):
            raise
        try:
            return discover_in_browser(sample)
        except CannotReplay:
            raise
        except NothingFound as error:
            raise NothingFound(f"{nothing}. A script may fetch them, but {error}. {_RECORD_IT}") from None
    # An empty page often embeds some other list, such as its menu.
    if "embedded" in draft.options and "price" not in draft.facts and may_be_drawn_by_a_script(sample):
        with suppress(NothingFound):
            return discover_in_browser(sample)
    return sample, draft, envelope


def draft_records(sample: Sample) -> tuple[Draft, Envelope]:
    if sample.is_a_sheet or is_blm(sample.utf8):
        return (draft_csv if sample.is_a_sheet else draft_blm)(sample), Envelope()
    if is_text_sitemap(sample.utf8):
        return draft_sitemap(len(re.findall(rb"(?<!\S)https?://", sample.utf8)), "page", sample), Envelope()
    if _JSON.match((bare := unwrapped(sample.utf8))[:4096].lstrip()):
        draft, reply = draft_json(replace(sample, utf8=bare))
        return draft, Envelope(reply)
    start = sample.utf8[:4096].lstrip()
    if not start.startswith(b"<"):
        if above := _TEXT_ABOVE.match(sample.utf8[:4096]):
            line = len(above[1].splitlines()) + 1
            raise NothingFound(f"it is JSON or XML, but has other text above line {line}. Take that out")
        # A server can print a warning ahead of its page.
        return draft_page(sample) if _DOCTYPE.search(start) else (draft_csv(sample), Envelope())
    root = root_of(sample)
    is_html = root.lower() in _HTML_ELEMENTS if root else _HTML.search(sample.utf8, 0, 100_000)
    if is_html or _STYLED.match(start):
        return draft_page(sample)
    if root is None:
        raise NothingFound("it is damaged XML")
    return draft_xml(sample, root), Envelope()


def _strip_visits(draft: Draft, sample: Sample) -> None:
    """Where ids are links, sets `strip` to their parameters that name a visit."""
    connector = definition_of(draft, sample).connector
    assert isinstance(connector, PagedConnector)
    start = replace(sample, utf8=sample.utf8[:_BYTES_FOR_LINKS])
    ids = [row.id for row in rows_in(start, connector) if isinstance(row.id, str)]
    names = filter(names_a_visit, parameter_values(ids))
    draft.set("strip", [x for x in names if len(set(map(Stripper([x]).id, ids))) == len(ids)] or None)


def _draft_reso(found: Draft, sample: Sample, record: dict[str, Any]) -> Draft:
    draft = Draft("reso", found.summary.replace("JSON", "a RESO Web API"))
    draft.set("facts", {})
    signs = {"MlgCanView": "mlsgrid", "BridgeModificationTimestamp": "bridge"}
    draft.set(
        "provider", provider_at(sample.url) or next((signs[key] for key in signs if key in record), None)
    )
    return draft


def _describe_access(draft: Draft, sample: Sample) -> None:
    draft.options |= sample.options
    if sample.charset.is_guess and sample.charset.name != "utf-8":
        draft.set("encoding", sample.charset.name, "the text is not UTF-8 and does not say what it is.")
    for name, _ in parse_qsl(urlsplit(sample.url).query):
        if _KEY_PARAM.fullmatch(name):
            example = f'auth = {{ kind = "api_key", param = "{name}", key = "env:API_KEY" }}'
            draft.doubts["url"] = f"{name} looks like a secret, and url is stored. Move it to {example}."


def _name_for(url: str) -> str:
    parts = urlsplit(without_written_keys(url, {"url": url}))
    labels = [
        label for label in (parts.hostname or "").split(".")[:-1] if label not in ("www", "api", "data")
    ]
    stem = unquote(parts.path).rstrip("/").rpartition("/")[2].partition(".")[0]
    name = labels[0] if labels and not labels[0].isdigit() else stem
    return re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-_")[:40] or "source"
