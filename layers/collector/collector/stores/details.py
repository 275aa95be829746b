"""Detail pages, which both stores keep in their archives: one file for each listing.

A file costs less than a table's item of that size, and writing it is no event.
"""

import hashlib
import zlib
from datetime import datetime

import msgspec

from collector.model.archive import Archive, VersionedFile, read_file, update_file
from collector.model.errors import StoreError
from collector.model.listing import Listing, id_bytes
from collector.model.times import format_time

# A listing that changes at every poll must not grow without end.
MOST_PAGES = 10


class DetailPage(msgspec.Struct, frozen=True, kw_only=True):
    """What was kept of a listing's own page."""

    # The number of the version that it was fetched for.
    version: int
    url: str
    # What its relative links start from, after any redirects.
    base: str
    fetched_at: datetime
    media_type: str
    raw_zlib: bytes

    @property
    def raw(self) -> bytes:
        try:
            return zlib.decompress(self.raw_zlib)
        except zlib.error:
            raise StoreError(f"the stored detail page of {self.url} is damaged. Purge its listing") from None


class _DetailFile(VersionedFile):
    """A listing's pages, oldest first."""

    # It keeps them apart from any left of an erased listing with the same id.
    first_seen_at: str
    pages: list[DetailPage]


def details_folder(source_id: str) -> str:
    return f"details/{source_id}"


def details_key(source_id: str, item_id: str) -> str:
    return f"{details_folder(source_id)}/{hashlib.sha256(id_bytes(item_id)).hexdigest()}"


def load_pages(archive: Archive, listing: Listing) -> list[DetailPage]:
    """Those of all its versions, oldest first."""
    return _pages_in(archive.get(details_key(listing.source_id, listing.source_item_id)), listing)


def page_at(pages: list[DetailPage], version: Listing) -> DetailPage | None:
    """The version's own page, or else the latest from before it."""
    return next((page for page in reversed(pages) if page.version <= version.version), None)


def keep_page(archive: Archive, listing: Listing, page: DetailPage) -> None:
    """Stores a page.

    Does nothing if the listing has a page for that version or a later one, whatever runs at once.
    """

    def with_the_page(data: bytes | None) -> bytes | None:
        pages = _pages_in(data, listing)
        if pages and pages[-1].version >= page.version:
            return None
        file = _DetailFile(format_time(listing.first_seen_at), [*pages, page][-MOST_PAGES:])
        return msgspec.msgpack.encode(file)

    update_file(archive, details_key(listing.source_id, listing.source_item_id), with_the_page)


def _pages_in(data: bytes | None, listing: Listing) -> list[DetailPage]:
    """The listing's pages in a file.

    A damaged file has none, so the listing stays readable, and its next page replaces the file.
    """
    file = read_file(data, _DetailFile)
    return file.pages if file and file.first_seen_at == format_time(listing.first_seen_at) else []
