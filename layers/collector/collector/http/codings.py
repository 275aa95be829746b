"""Undoes a reply's Content-Encoding, a bounded piece at a time.

urllib3 does gzip and deflate. It would also do br and zstd, but it takes a br stream that is cut short for
a whole one, and lets a zstd frame ask for a window of 128 MB.
"""

import gzip
import io
import re
import sys
from typing import Any, cast

import urllib3.exceptions

from collector.http.messages import BrokenOff
from collector.model.errors import SourceError
from collector.model.text import clip, printable

_BY_THE_DRIVER = {"gzip", "x-gzip", "deflate"}
# Careless servers put these in the header of a plain body.
_NO_CODING = re.compile(r"|identity|none|binary|[78]bit|aws-chunked|utf-?8|iso-8859-\d+")
_MOST_CODINGS = 3
_READ_BYTES = 64 * 1024
# 16 MB, which is brotli's largest, and twice what RFC 9659 allows a server.
_WINDOW_BITS = 24


def decoded_content(raw: Any, header: str) -> io.BufferedReader:
    """The content of urllib3's reply. Raises SourceError for a coding that is not known."""
    written = [name.strip() for name in header.lower().split(",")]
    codings = [name for name in written if not _NO_CODING.fullmatch(name)]
    raw.decode_content, raw.auto_close = _BY_THE_DRIVER.issuperset(written), False
    content = io.BufferedReader(_Chunks(raw) if raw.chunked else raw)
    if len(codings) > _MOST_CODINGS:
        raise SourceError(f"the reply is encoded beyond the limit of {_MOST_CODINGS} times", kind="limit")
    if raw.decode_content or not codings or not content.peek(1):
        return content
    for coding in reversed(codings):
        content = io.BufferedReader(_decoder(coding, content))
    return content


def _decoder(coding: str, source: io.BufferedReader) -> Any:
    if coding == "br":
        return _Brotli(source)
    if coding == "zstd":
        return _Zstandard(source)
    if coding in ("gzip", "x-gzip"):
        return gzip.GzipFile(fileobj=source)
    raise SourceError(
        f'the reply has the Content-Encoding "{clip(printable(coding), 40)}", which cannot be decoded. '
        "Those that can are gzip, br, zstd, and deflate by itself",
        kind="shape",
    )


class _Chunks(io.RawIOBase):
    """A chunked body, a chunk at a time, since a longer read would lose what came just before a break."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._raw.read1(len(buffer))
        except urllib3.exceptions.ProtocolError:
            raise BrokenOff("the reply broke off before its last chunk", kind="network") from None
        buffer[: len(data)] = data
        return len(data)


class _Brotli(io.RawIOBase):
    """A brotli stream as a file. Raises EOFError if it is damaged or cut short."""

    def __init__(self, source: io.BufferedReader) -> None:
        import brotli  # type: ignore[import-untyped]

        self._source, self._decompressor, self._error = source, brotli.Decompressor(), brotli.error
        self._ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._ready.readinto(buffer)) and not self._decompressor.is_finished():
            packed = self._source.read1(_READ_BYTES) if self._decompressor.can_accept_more_data() else b""
            try:
                piece = self._decompressor.process(packed, output_buffer_limit=_READ_BYTES)
            except self._error:
                raise EOFError from None
            if not (packed or piece or self._decompressor.is_finished() or self._source.peek(1)):
                raise EOFError
            self._ready = io.BytesIO(piece)
        return size


class _Zstandard(io.RawIOBase):
    """A zstd stream as a file. Raises EOFError if it is damaged or cut short."""

    def __init__(self, source: io.BufferedReader) -> None:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        options = {zstd.DecompressionParameter.window_log_max: _WINDOW_BITS}
        self._file, self._error = zstd.ZstdFile(source, options=cast(Any, options)), zstd.ZstdError

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._file.readinto(buffer)
        except self._error as error:
            if "too much memory" not in str(error):
                raise EOFError from None
            limit = f"{2**_WINDOW_BITS >> 20} MB"
            raise SourceError(f"the reply's zstd window is over the limit of {limit}", kind="limit") from None
