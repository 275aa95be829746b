"""What the next version of a listing is, if there is to be one. Pure."""

from collections.abc import Collection
from datetime import datetime
from secrets import token_hex
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from collector.collect.listings.dropping import Dropper
from collector.config.definition import Definition
from collector.formats.views import view_of
from collector.model import rawjson
from collector.model.diff import diff
from collector.model.fields import field_paths, pruned
from collector.model.links import Stripper
from collector.model.listing import Listing
from collector.model.times import CLOCK_SKEW


class Versions:
    """Compares a stored record with a fetched one, whole, so editing `ignore` or `drop` is no change."""

    def __init__(self, definition: Definition, *, is_full_pass: bool) -> None:
        # A full pass believes a record whose time has gone back, or one that really has would never count.
        self._reread = None if is_full_pass else definition.coverage.reread
        self._facts, self._mend = definition.facts, definition.source.mend
        self._tracks_changes = definition.rules.track_changes
        self._goes_by_facts = "track_changes" in definition.defaulted
        self._ignored = field_paths(definition.rules.ignore)
        self._dropper = Dropper(definition.rules.drop, definition.coverage)
        self._stripper = Stripper(definition.rules.strip) if definition.rules.strip else None

    def after_seeing(self, head: Listing, seen: Listing, dead_fields: Collection[str] = ()) -> Listing | None:
        """`seen` is the record as it would be stored if it were new. A redesign is no change."""
        is_back = head.type == "removed"
        if not is_back and (not self._tracks_changes or head.raw == seen.raw):
            return None
        is_from_before_a_mend = self._mend is not None and head.at < self._mend.at
        if self._mend and is_from_before_a_mend:
            dead_fields = [*dead_fields, *(f"facts.{name}" for name in self._mend.unconfirmed)]
        is_by_facts = is_from_before_a_mend or self._goes_by_facts or self._is_a_bare_card(seen)
        if not is_back and is_by_facts and not self._have_facts_changed(head, seen, dead_fields):
            return None
        changes = self._changes(self._dropper.restated(head), seen, dead_fields)
        if not (changes or is_back) or self._is_stale(seen, head):
            return None
        return _following(
            head, replace(seen, type="relisted" if is_back else "changed", diff=rawjson.encode(changes))
        )

    def after_missing(self, head: Listing, now: datetime, epoch: int, *, is_backfill: bool) -> Listing:
        gone = replace(self._dropper.restated(head), type="removed", diff=None, event_id=token_hex(16))
        return _following(head, replace(gone, at=now, epoch=max(epoch, head.epoch), backfill=is_backfill))

    def _have_facts_changed(self, old: Listing, new: Listing, dead_fields: Collection[str]) -> bool:
        changes = diff(self._comparable_facts(old), self._comparable_facts(new))
        return any(f"facts.{name}" not in _with_dependants(dead_fields) for name in changes)

    def _comparable_facts(self, version: Listing) -> dict[str, Any]:
        """Less what is derived, a bump's date and a picture's token, which change while the flat does not."""
        assert self._facts
        facts = self._facts.read(version.raw, version.media_type, version.fields, version.url).as_dict()
        picture = facts["image"] and urlsplit(facts["image"]).path
        return facts | dict.fromkeys(["monthly_price", "price_per_area", "listed_at"]) | {"image": picture}

    def _is_a_bare_card(self, version: Listing) -> bool:
        has_facts = self._facts and self._facts.named_by_path
        return bool(has_facts) and version.media_type == "text/html" and version.fields in (None, b"{}")

    def _is_stale(self, seen: Listing, head: Listing) -> bool:
        """Whether the record says that it is older than the stored one, as a cache's copy would."""
        rows = [self._reread(listing.raw) for listing in (seen, head)] if self._reread else []
        times = [row.time for row in rows if row and row.time]
        return len(times) == 2 and times[0] < times[1] <= seen.at + CLOCK_SKEW

    def _changes(self, old: Listing, new: Listing, dead_fields: Collection[str]) -> dict[str, Any]:
        """A card with facts and no fields is compared by its facts, so that "3 hours ago" is no change."""
        if (reader := self._facts) and self._is_a_bare_card(new):
            facts = (reader.read(each.raw, each.media_type, None, each.url).as_dict() for each in (old, new))
            derived, dead_fields = (
                dict.fromkeys(["monthly_price", "price_per_area"]),
                _with_dependants(dead_fields),
            )
            kind, views = "facts", [pruned(each | derived, self._ignored) for each in facts]
        else:
            kind, views = (
                "fields",
                [view_of(x.raw, x.media_type, x.fields, without=self._ignored) for x in (old, new)],
            )
        if self._stripper:
            views = self._stripper.values(views)
        return {name: change for name, change in diff(*views).items() if f"{kind}.{name}" not in dead_fields}


def _with_dependants(dead_fields: Collection[str]) -> set[str]:
    """Also the facts that are read from the text of a dead one."""
    dependants = {"facts.price": ("currency", "period", "total_price"), "facts.address": ("postcode", "city")}
    return {*dead_fields, *(f"facts.{name}" for dead in dead_fields for name in dependants.get(dead, ()))}


def _following(head: Listing, version: Listing) -> Listing:
    # Not before the last, which `changes --since` relies on; unless that was dated by a clock far ahead.
    at = head.at if version.at < head.at <= version.at + CLOCK_SKEW else version.at
    return replace(version, version=head.version + 1, first_seen_at=head.first_seen_at, at=at)
