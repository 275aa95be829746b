"""Fetches a source's first page and says what a run would store, with no secret in it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from collector.app.opening import open_store
from collector.collect.ids.aliases import Aliases
from collector.collect.ids.check import has_moved_to_the_link
from collector.collect.preview import Preview, preview
from collector.config.definition import Definition, define
from collector.config.file import load_sources
from collector.config.secrets import look_up_secret
from collector.connectors.registry import Registry
from collector.http.hosts import Hosts
from collector.model import rawjson
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError, SourceError
from collector.model.secrets import Secrets
from collector.model.source import Source, names_of
from collector.model.text import choices
from collector.model.times import format_time, utc_now
from collector.reading.redaction import Redactor
from collector.runtime.clients import open_http
from collector.runtime.failures import safe_message
from collector.state import transitions
from collector.state.quotas import QuotaCounter
from collector.state.rows import state_of
from collector.stores.locations import exists
from collector.stores.mends import with_mends
from collector.stores.protocols import Store


def configured_source(config: Path, registry: Registry, name: str) -> Source:
    """The source of this name in the file.

    A group goes by its first, as the others differ only in a value.
    """
    sources = {each: x for x in reversed(load_sources(config, registry)) for each in (*names_of(x), x.table)}
    if name not in sources:
        raise ConfigError(f'{config}: no source is named "{name}". {choices(name, sources)}')
    return sources[name]


def preview_source(source: Source, registry: Registry, location: str) -> dict[str, Any]:
    """The document that `collector preview --json` prints. Raises SourceError if the source fails."""
    if exists(location):
        with open_store(location) as store:
            (source,) = with_mends(store.entries, [source])
    definition, secrets = define(source, registry), Secrets(look_up_secret)
    seen = first_page(definition, secrets, location)
    known: set[str] = set()
    if exists(location):
        with open_store(location) as store:
            known = _known_ids(store, definition, list(seen.page.accepted))
    document = _document(source.id, seen, known, secrets)
    _add_facts(document, definition, seen, secrets)
    _add_fields(document, definition, seen, secrets)
    _add_detail(document, definition, seen)
    return Redactor(source, secrets.resolve).redacted(document)


def first_page(definition: Definition, secrets: Secrets, location: str) -> Preview:
    """Fetches it, and counts that against any quota, in a store that is made for that if need be."""
    if definition.settings.quota is None:
        return preview(definition, open_http, secrets, lambda: None)
    with open_store(location, create=True) as store:
        counter = QuotaCounter(store.states, definition, utc_now, Hosts(), Deadline())
        return preview(definition, open_http, secrets, counter.count_request)


def _known_ids(store: Store, definition: Definition, item_ids: list[str]) -> set[str]:
    """The ids that are stored, or that would continue a stored listing."""
    source, state = definition.source, state_of(store.states, definition.source.id)
    stored = store.sources.get(source.id)
    is_id_edited = state.ids.check or (stored and stored.options.get("id") != source.options.get("id"))
    if is_id_edited and has_moved_to_the_link(definition, store.listings):
        state = transitions.with_ids_moved(state)
    aliases = Aliases(store, definition, state, Deadline())
    aliases.find()
    known = store.listings.known(source.id, list(map(aliases.stored_id, item_ids)), Deadline())
    return {item_id for item_id in item_ids if aliases.stored_id(item_id) in known}


def _document(source_id: str, seen: Preview, known: set[str], secrets: Secrets) -> dict[str, Any]:
    return {
        "id": source_id,
        "listings": [
            {
                "id": item_id,
                "new": item_id not in known,
                "updated": record.updated and format_time(record.updated),
                "url": record.url and secrets.redact_query(record.url),
            }
            for item_id, record in seen.page.accepted.items()
        ],
        "rejects": [
            {
                "reason": safe_message(reason, secrets),
                "raw": safe_message(raw.decode("utf-8", "replace"), secrets),
            }
            for raw, reason, *_ in seen.page.rejects
        ],
        "warnings": [safe_message(warning, secrets) for warning in dict.fromkeys(seen.page.warnings)],
        "has_more": seen.has_more,
        "next_request": seen.next_request,
    }


def _add_facts(document: dict[str, Any], definition: Definition, seen: Preview, secrets: Secrets) -> None:
    """Counts each fact that the table names, and any other that a record has."""
    if (reader := definition.facts) is None:
        return
    records = seen.page.accepted.values()
    facts = [reader.read(each.raw, each.media_type, each.fields, each.url).as_dict() for each in records]
    found = _add_columns(document, "facts", reader.columns, facts, secrets)
    document["found"]["facts"] = {name: n for name, n in found.items() if n or name in reader.named}
    if records and not document["found"]["facts"]:
        document["warnings"].append('no fact was found. Say where they are, as facts = { price = "rent" }')
    unsettled = {name for x in records for name in reader.settled_by_country(x.raw, x.media_type, x.fields)}
    if names := ", ".join(name for name in reader.columns if name in unsettled):
        document["warnings"].append(
            f'without a country, some records leave these facts unclear: {names}. Set one, as country = "US"'
        )


def _add_fields(document: dict[str, Any], definition: Definition, seen: Preview, secrets: Secrets) -> None:
    if "fields" in definition.source.options:
        fields = [rawjson.parse(record.fields or b"{}") for record in seen.page.accepted.values()]
        fields = [each if isinstance(each, dict) else {} for each in fields]
        if names := dict.fromkeys(name for each in fields for name in each):
            _add_columns(document, "fields", names, fields, secrets)


def _add_detail(document: dict[str, Any], definition: Definition, seen: Preview) -> None:
    if (rules := definition.detail) is None:
        return
    document["detail"], warnings = None, document["warnings"]
    if isinstance(seen.detail, SourceError):
        warnings.append(f"the first detail page could not be had: {seen.detail}")
    elif seen.detail:
        (page, drops_met), reader = seen.detail, rules.facts
        facts = reader.read(page.raw, page.media_type, None, page.base).as_dict() if reader else {}
        shown = {name: x for name, x in facts.items() if x is not None or (reader and name in reader.named)}
        document["detail"] = {"url": page.url, "bytes": len(page.raw), "facts": shown}
        warnings += [
            f'detail.drop = "{path}" matches nothing in the first detail page. Check its spelling'
            for path in rules.drop
            if path not in drops_met
        ]
    elif document["listings"]:
        warnings.append("no listing has a link, so detail has nothing to fetch")


def _add_columns(
    document: dict[str, Any], kind: str, names: Iterable[str], rows: list[dict[str, Any]], secrets: Secrets
) -> dict[str, int]:
    """Gives each listing its row, and returns how many have each value."""
    for listing, row in zip(document["listings"], rows, strict=True):
        listing[kind] = {name: secrets.redact_data(x) if isinstance(x, str) else x for name, x in row.items()}
    found = {name: sum(row.get(name) is not None for row in rows) for name in names}
    document.setdefault("found", {})[kind] = found
    return found
