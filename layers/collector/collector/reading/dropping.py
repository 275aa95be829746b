"""Holds a source's `drop` on reading, for what was stored before the key was set."""

import zlib
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from collector.collect.listings.dropping import Dropper
from collector.config.definition import define
from collector.config.fact_keys import detail_rules_of
from collector.connectors.contract import Coverage
from collector.connectors.registry import Registry
from collector.formats.views import view_of
from collector.model import rawjson
from collector.model.diff import diff
from collector.model.errors import ConfigError
from collector.model.listing import Listing
from collector.model.source import Source
from collector.stores.details import DetailPage

if TYPE_CHECKING:
    from collector.facts.reader import Facts


def dropper_of(source: Source) -> Dropper | None:
    """None if the source drops nothing. A reader may lack a user's connector, whose records it still cuts."""
    if not (drop := source.options.get("drop")):
        return None
    with suppress(ConfigError):
        definition = define(source, Registry())
        return Dropper(definition.rules.drop, definition.coverage)
    with suppress(ValueError, TypeError):  # the key is then that connector's own
        return Dropper(tuple(drop), Coverage())
    return None


def with_diff_redone(version: Listing, before: Listing | None, *facts: "Facts | None") -> Listing:
    """The version with those of its changes that are left, now that both records have been cut.

    `facts` are those of `before` and of `version`, by which a card with no fields was compared.
    """
    changes = diff(*(view_of(x.raw, x.media_type, x.fields) for x in (before or version, version)))
    if version.media_type == "text/html" and version.fields in (None, b"{}"):
        changes |= diff(*(each.as_dict() if each else {} for each in facts))
    names = rawjson.parse(version.diff or b"{}")
    return replace(version, diff=rawjson.encode({name: changes[name] for name in names if name in changes}))


def without_dropped(page: DetailPage, source: Source) -> DetailPage:
    rules = detail_rules_of(source)
    if not (rules and rules.drop and page.media_type == "text/html"):
        return page
    from collector.formats.html_document import cut, markup_of, parse_parts

    parts = parse_parts(page.raw)
    if not [path for path in rules.drop if cut(parts, path)]:
        return page
    return replace(page, raw_zlib=zlib.compress(markup_of(parts)))
