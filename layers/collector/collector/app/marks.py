"""Changes a flat's mark, without overwriting what someone else has changed in the meantime."""

from functools import partial
from typing import Any

from msgspec.structs import asdict, replace

from collector.alerts.hidden import hashed_keys
from collector.app.flats import flat_of
from collector.app.index.file import Index
from collector.matching.pairs import Advert
from collector.model.errors import CollectorError, ConfigError
from collector.model.listing import item_key
from collector.stores.absences import entry_key
from collector.stores.marks import STAGES, Mark, MarkedListing, marks_of, merged

LONGEST_NOTE = 5000


class MarkConflict(CollectorError):
    """Someone else has changed the same `fields`. The flat's mark is now `theirs`."""

    def __init__(self, fields: list[str], theirs: Mark) -> None:
        super().__init__(f"someone else has changed this flat's {' and '.join(fields)} in the meantime")
        self.fields, self.theirs = fields, theirs


def change_mark(index: Index, source_id: str, source_item_id: str, seen: Mark, wanted: Mark) -> Mark:
    """Changes the fields in which `wanted` differs from `seen`, on all of a flat's listings.

    Returns the flat's mark as it is then. The index has it after its next refresh.
    """
    seen, wanted = _checked(seen), _checked(wanted)
    if len(wanted.note) > max(LONGEST_NOTE, len(seen.note)):
        raise ConfigError(f"a note can have at most {LONGEST_NOTE:,} characters")
    if not (flat := flat_of(index, source_id, source_item_id)):
        raise ConfigError("that flat is no longer in the store")
    changes = {name: value for name, value in asdict(wanted).items() if value != getattr(seen, name)}
    entries, stored = index.store.entries, {}
    for link in flat.links:
        found = marks_of(entries, link.source_id).get([entry_key(item_key(link.source_item_id))])
        stored[link] = merged(each.mark for each in found.values())
    _refuse_a_conflict(changes, seen, merged(stored.values()))

    def changed(advert: Advert, before: Mark, now: MarkedListing | None) -> MarkedListing:
        _refuse_a_conflict(changes, before, latest := now.mark if now else Mark())
        mark, key = replace(latest, **changes), item_key(advert.source_item_id)
        return MarkedListing(
            advert.source_id, key, mark, index.clock(), hashed_keys(advert) if mark.hidden else ()
        )

    for link, before in stored.items() if changes else ():
        if own := flat_of(index, link.source_id, link.source_item_id):
            group = getattr(index.store.sources.get(link.source_id), "group", None)
            advert = Advert(link.source_id, link.source_item_id, link.url, own.facts, group)
            key = entry_key(item_key(link.source_item_id))
            marks_of(entries, link.source_id).update(key, partial(changed, advert, before))
    return replace(merged(stored.values()), **changes)


def _refuse_a_conflict(changes: dict[str, Any], seen: Mark, now: Mark) -> None:
    if fields := [name for name, x in changes.items() if getattr(now, name) not in (getattr(seen, name), x)]:
        raise MarkConflict(fields, now)


def _checked(mark: Mark) -> Mark:
    """With its note as it is stored. A browser sends each line's end as two characters."""
    if mark.stage not in (None, *STAGES):
        raise ConfigError(f"a stage is one of: {', '.join(STAGES)}")
    return replace(mark, note="\n".join(mark.note.encode("utf-8", "replace").decode().splitlines()).strip())
