"""What the next version of a listing is, if there is to be one. Pure."""

from dataclasses import replace
from datetime import datetime
from secrets import token_hex

from collector.config.keeping import Keeping
from collector.connectors.formats.views import view_of
from collector.engine.dropping import Dropper
from collector.model import rawjson
from collector.model.diff import diff
from collector.model.errors import SourceError
from collector.model.fields import field_paths
from collector.model.listing import Listing


class Versions:
    """Compares whole records and no stored digest, so an edit to `ignore` or `drop` makes no false change."""

    def __init__(self, keeping: Keeping) -> None:
        self._tracks_changes = keeping.track_changes
        self._ignored = field_paths([*keeping.ignore, *keeping.drop])
        self._dropper = Dropper(keeping.drop)

    def after_seeing(self, head: Listing, seen: Listing) -> Listing | None:
        """`seen` is the record as it would be stored if it were new."""
        is_back = head.type == "removed"
        if not is_back and (not self._tracks_changes or head.raw == seen.raw):
            return None
        changes = diff(
            *(view_of(one.raw, one.media_type, one.fields, without=self._ignored) for one in (head, seen))
        )
        if not (changes or is_back):
            return None
        return _following(
            head, replace(seen, type="relisted" if is_back else "changed", diff=rawjson.encode(changes))
        )

    def after_missing(self, head: Listing, now: datetime, epoch: int) -> Listing:
        """It keeps the last record, less what has been dropped since."""
        try:
            raw, fields = (
                self._dropper.from_record(head.raw, head.media_type),
                self._dropper.from_fields(head.fields),
            )
        except (ValueError, SourceError):
            raw, fields = head.raw, head.fields
        gone = replace(head, type="removed", raw=raw, fields=fields, diff=None)
        return _following(head, replace(gone, at=now, epoch=epoch, event_id=token_hex(16)))


def _following(head: Listing, version: Listing) -> Listing:
    # Never before the last, whatever the runners' clocks say: `changes --since` relies on that.
    at = max(version.at, head.at)
    return replace(version, version=head.version + 1, first_seen_at=head.first_seen_at, at=at, backfill=False)
