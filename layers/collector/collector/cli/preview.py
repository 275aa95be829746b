"""The command `preview`."""

from argparse import Namespace
from typing import Any

from collector.app.configuration import registry_for
from collector.app.preview import configured_source, preview_source
from collector.cli.output import note, print_json, say
from collector.cli.table import print_table
from collector.connectors.registry import Registry
from collector.model.errors import SourceError
from collector.model.source import Source, names_of
from collector.model.text import clip, count

_SHOWN = 20
_CELL_BYTES = 32


def command(args: Namespace) -> int:
    registry = registry_for(args.config)
    source = configured_source(args.config, registry, args.source)
    if args.source not in names_of(source):
        note(f"{args.source} is a group. This is the first of its sources, {source.id}.")
    return 0 if show_preview(args.source, source, registry, args.store, as_json=args.json) else 2


def show_preview(name: str, source: Source, registry: Registry, location: str, *, as_json: bool) -> bool:
    """Prints a source's preview, or its failure. Says whether it works."""
    try:
        document = preview_source(source, registry, location)
    except SourceError as error:
        note(f"{name}: {error}")
        return False
    if as_json:
        print_json(document)
    else:
        _print(document)
    return bool(document["listings"] or not document["rejects"])


def _print_listings(listings: list[dict[str, Any]], found: dict[str, dict[str, int]]) -> None:
    columns = [(kind, name) for kind, counts in found.items() for name in counts]
    titles = [f"fields.{name}" if kind == "fields" and "facts" in found else name for kind, name in columns]
    rows = [
        (
            *(clip(x["id"], 80), "new" if x["new"] else "known", x["updated"], x["url"]),
            *(_cell(x[kind].get(name)) for kind, name in columns),
        )
        for x in listings[:_SHOWN]
    ]
    print_table(("id", "would be", "updated", "link", *titles), rows)
    if len(listings) > _SHOWN:
        say(f"... and {len(listings) - _SHOWN:,} more. --json lists them all.")
    for kind, counts in found.items():
        if shares := ", ".join(f"{name} {n:,}/{len(listings):,}" for name, n in counts.items()):
            say(f"{kind.capitalize()} found: {shares}")


def _cell(value: Any) -> str:
    return "-" if value is None else clip(str(value), _CELL_BYTES)


def _print(document: dict[str, Any]) -> None:
    listings, rejects = document["listings"], document["rejects"]
    if listings:
        _print_listings(listings, document.get("found", {}))
    if detail := document.get("detail"):
        say(f"First detail page: {detail['url']}, of which {count(detail['bytes'], 'byte')} would be kept")
        for name, value in detail["facts"].items():
            say(f"detail.facts.{name}: {'-' if value is None else clip(str(value), 80)}")
    for reject in rejects[:_SHOWN]:
        say(f"rejected: {reject['reason']}: {clip(reject['raw'], 100)}")
    new = sum(listing["new"] for listing in listings)
    say(
        f"{count(len(listings), 'listing')} on this page, {new:,} new, "
        f"{len(rejects):,} rejected. Nothing was stored."
    )
    otherwise = (
        "none: the rest is in the same reply" if document["has_more"] else "none: this is the last page"
    )
    say(f"Next request: {document['next_request'] or otherwise}")
    for warning in document["warnings"]:
        note(f"{document['id']}: warning: {warning}")
