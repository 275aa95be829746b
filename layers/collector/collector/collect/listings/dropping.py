"""Keeps the fields that `drop` names out of records, rejects included. Pure."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from collector.connectors.contract import Coverage
from collector.formats.cutting import cut_json, cut_xml
from collector.formats.views import is_json, is_xml, xml_view
from collector.model import rawjson
from collector.model.errors import SourceError
from collector.model.fields import field_paths
from collector.model.listing import Listing
from collector.model.text import unmet_drop_warning

_WITHHELD = b"(not kept, since the fields that drop names could not be found in it)"


class Dropper:
    """Cuts the named fields out of records, and notes which names it has met."""

    def __init__(self, drop: Sequence[str], coverage: Coverage) -> None:
        self._paths, self._reread, self._restate = field_paths(drop), coverage.reread, coverage.restate
        # With those that the connector cuts by itself.
        self.names = (*drop, *coverage.drops)
        self.met: set[str] = set()
        self.has_read_any = False

    def from_record(self, raw: bytes, media_type: str) -> bytes:
        """Raises ValueError if the record is not what its media type says."""
        if not self._paths:
            return raw
        if not (is_json(media_type) or is_xml(media_type)):
            raise SourceError(
                f"drop works on JSON and XML, and these records are {media_type}", kind="config"
            )
        return (cut_json if is_json(media_type) else cut_xml)(raw, self._paths, self.met)

    def from_fields(self, fields: bytes | None) -> bytes | None:
        return cut_json(fields, self._paths, self.met) if fields and self._paths else fields

    def from_reject(self, raw: bytes) -> bytes:
        if not self._paths:
            return raw
        cut = {b"{": cut_json, b"<": cut_xml}.get(raw.lstrip()[:1])
        # In damaged XML a field may not be where its path leads.
        if cut and (cut is cut_json or xml_view(raw) is not None):
            with suppress(ValueError):
                return cut(raw, self._paths, self.met)
        return _WITHHELD

    def restated(self, stored: Listing) -> Listing:
        """A version as it would be stored today, without what has been dropped since."""
        raw, fields = stored.raw, self.from_fields(stored.fields)
        with suppress(ValueError, SourceError):
            raw = self.from_record(raw, stored.media_type)
        if fields is not None and self._restate:
            raw, picked = self._restate(raw, rawjson.parse(fields))
            fields = rawjson.encode(picked)
        url = None if self.covers_the_link(stored.raw, raw) else stored.url
        return replace(stored, raw=raw, fields=fields, url=url)

    def covers_the_link(self, raw: bytes, cut: bytes) -> bool:
        """Whether a record's link came from what was cut out of it, and so may not be stored either."""
        if cut == raw or self._reread is None:
            return False
        before, after = self._reread(raw), self._reread(cut)
        return before is not None and (after is None or before.link != after.link)

    @property
    def warnings(self) -> list[str]:
        """A misspelt name would otherwise store what it was meant to keep out, in silence."""
        return [unmet_drop_warning(name) for name in self.names if self.has_read_any and name not in self.met]
