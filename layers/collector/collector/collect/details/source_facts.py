"""The facts of a source's listings: those of each record, with its detail page's filled in."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from collector.config.fact_keys import detail_rules_of, fact_reader_of
from collector.model.archive import Archive
from collector.model.listing import Listing
from collector.model.source import Source
from collector.stores.details import DetailPage, load_pages, page_at

if TYPE_CHECKING:
    from collector.facts.filling import Readings
    from collector.facts.reader import Facts


class SourceFacts:
    """Reads the facts of one stored source. Raises a Mistake if its `facts` or `detail` cannot be read.

    The methods give None if it has no facts. They read a listing's `pages` unless they are handed them.
    """

    def __init__(self, source: Source, archive: Archive) -> None:
        self._archive, self._of_records, rules = archive, fact_reader_of(source), detail_rules_of(source)
        self._of_pages = rules.facts if rules else None
        self.has_detail = rules is not None
        self.needs_pages = self._of_pages is not None
        self.on_pages = self._of_pages.obtainable if self._of_pages else ()
        self.has_facts = self.needs_pages or self._of_records is not None

    def pages(self, listing: Listing) -> list[DetailPage]:
        return load_pages(self._archive, listing) if self.has_detail else []

    def of(self, version: Listing, pages: list[DetailPage] | None = None) -> "Facts | None":
        if not self.needs_pages:
            return self._of_the_record(version)
        from collector.facts.filling import filled

        return filled(*self._readings([version], pages))

    def of_step(
        self, before: Listing, version: Listing, pages: list[DetailPage] | None = None
    ) -> "tuple[Facts | None, Facts | None]":
        """Those of an earlier version and of a later one, in that order, with prices that can be compared."""
        if not self.needs_pages:
            return self._of_the_record(before), self._of_the_record(version)
        from collector.facts.filling import filled_beside

        return filled_beside(*self._readings([before, version], pages))

    def _of_the_record(self, version: Listing) -> "Facts | None":
        reader = self._of_records
        return reader.read(version.raw, version.media_type, version.fields, version.url) if reader else None

    def _readings(self, versions: Iterable[Listing], pages: list[DetailPage] | None) -> "list[Readings]":
        from collector.facts.filling import Readings
        from collector.facts.reader import Facts

        readings = []
        for version in versions:
            pages = self.pages(version) if pages is None else pages
            page, reader = page_at(pages, version), self._of_pages
            stated = reader.read(page.raw, page.media_type, None, page.base) if page and reader else None
            readings.append(Readings(self._of_the_record(version) or Facts(), stated))
        return readings
