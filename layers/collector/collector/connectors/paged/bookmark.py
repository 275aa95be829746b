"""The part of a cursor that says how far a pass has come in one long file."""

from typing import Literal

import msgspec

from collector.http.conditional import Validator

_MOST_RESTARTS = 2


class Changed(Exception):
    """The file is no longer the one that the bookmark is in."""


class ChunkStart(msgspec.Struct, frozen=True, array_like=True):
    """The start of a chunk, with the checksums of all before it and of itself."""

    chunk: int = 0
    before: int = 0
    own: int | None = None
    decoder: tuple[bytes, int] | None = None


class Bookmark(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where in a file a pass goes on, and how to tell that the file is still the same."""

    # The digest of the headers and first chunk, which is empty until the file has been opened.
    edition: str = ""
    charset: tuple[str, bool] = ("utf-8", True)
    # While the text has been all ASCII, its charset is open. This is then the label that it declares, if any.
    open_charset: str | None = None
    validator: Validator | None = None
    # What a range of the file would hold, if one can be asked for. Only one of text is of use.
    ranges: Literal["text", "gzip"] | None = None
    place: ChunkStart = ChunkStart()
    # How much of the text from `place` on is done with, and the parser's state there.
    skip: int = 0
    parser: str = ""
    restarts: int = 0
    shows_its_end: bool = False
    # The chunks are then those of a file in the archive, or of a workbook's sheet.
    is_zip: bool = False
    # Only if it `counts_rows`: how many are stored, and the checksum of their ids.
    rows: int = 0
    ids: int = 0

    @property
    def counts_rows(self) -> bool:
        """Whether the file keeps changing, so that a pass can finish only by skipping rows, not bytes."""
        return self.restarts >= _MOST_RESTARTS

    def restarted(self) -> "Bookmark":
        """The bookmark at the start of a file that has changed."""
        return Bookmark(restarts=self.restarts + 1, rows=self.rows, ids=self.ids)
