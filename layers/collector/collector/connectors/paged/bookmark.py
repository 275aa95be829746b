"""Where a pass has come to in one long file. Part of the cursor."""

from typing import Literal

import msgspec

from collector.http.conditional import Validator


class Changed(Exception):
    """The file is no longer the one that the bookmark is in."""


class Copy(msgspec.Struct, frozen=True, array_like=True):
    """A working copy: the chunks from `start` up to `end`, kept in the archive."""

    name: str
    start: int
    end: int
    reaches_the_end: bool


class ChunkStart(msgspec.Struct, frozen=True, array_like=True):
    """The start of a chunk, with the checksums of all before it and of itself."""

    chunk: int = 0
    before: int = 0
    own: int | None = None
    decoder: tuple[bytes, int] | None = None


class Bookmark(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where in a file a pass goes on, and how to tell that the file is still the same."""

    # The digest of the headers and first chunk, by which a copy is known to be current.
    edition: str = ""
    charset: tuple[str, bool] = ("utf-8", True)
    # While the text has been all ASCII, its charset is open. This is then the label that it declares, if any.
    open_charset: str | None = None
    validator: Validator | None = None
    # What a range of the file would be a range of, if one can be asked for.
    ranges: Literal["text", "gzip"] | None = None
    copy: Copy | None = None
    place: ChunkStart = ChunkStart()
    # How much of the text from `place` on is done with, and the parser's state there.
    skip: int = 0
    parser: str = ""
    restarts: int = 0
    shows_its_end: bool = False
    # The chunks are then those of a file in the archive, or the pieces of a workbook's sheet.
    is_zip: bool = False

    @property
    def must_hold_on(self) -> bool:
        """Whether the pass must finish from a copy.

        A file that differs at every request could not be finished otherwise.
        """
        return self.restarts >= 2
