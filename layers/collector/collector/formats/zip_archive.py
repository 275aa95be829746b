"""A zip archive: which of its files is meant, and that file's bytes, within the limits."""

import re
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO

from collector.http.body import CHUNK_BYTES
from collector.model import limits
from collector.model.deadline import Deadline
from collector.model.errors import SourceError
from collector.model.text import choices, clip, quoted

_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, NotImplementedError, OSError)
# Python unpacks the others with no bound on what one read gives.
_SAFE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_METHOD_NAMES = {9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "zstd", 95: "xz", 98: "PPMd"}
_HAS_A_PASSWORD = 0x1
# About 50,000 files.
_DIRECTORY_BYTES = 4 * limits.MB
# Real data packs to a fiftieth at best. A large file that does far better is not worth the wait.
# By the size above which it holds, the highest ratio. Deflate's own is about 1,000.
_MOST_RATIOS = {256 * limits.MB: 200, 16 * limits.MB: 500}
# What macOS and Office add, and what describes the data.
_NOT_DATA = re.compile(r"(^|/)(__MACOSX/|\.[^./]|~\$|(read_?me|licen[cs]e)(\.\w+)?$)", re.IGNORECASE)


class ZipArchive:
    """An open archive. Its files are only ever read, so their names lead nowhere."""

    def __init__(self, file: IO[bytes], deadline: Deadline) -> None:
        self._deadline = deadline
        with _reporting_damage():
            self._zip = zipfile.ZipFile(file)
            entries = self._zip.infolist()
            # What is left of a cut archive can end with a whole one that was inside it.
            if min((entry.header_offset for entry in entries), default=0):
                raise zipfile.BadZipFile
        names = (entry.filename.replace("\\", "/") for entry in entries)
        self.files = {name: entry for name, entry in zip(names, entries, strict=True) if name[-1:] != "/"}

    @property
    def data_files(self) -> list[str]:
        return [name for name in self.files if not _NOT_DATA.search(name)]

    def chunks(self, name: str, limit: int = limits.STREAM_BYTES) -> Iterator[bytes]:
        """A file's unpacked bytes.

        Its stated size can be checked beforehand, because no more than that is ever unpacked.
        """
        entry = self.files[name]
        _check(name, entry, limit)
        with _reporting_damage(), self._zip.open(entry) as file:
            while chunk := file.read(CHUNK_BYTES):
                self._deadline.check()
                yield chunk

    def fitting(self, suffixes: tuple[str, ...]) -> list[str]:
        """The files of one kind. Failing those, the text files, or else the only file."""
        names = self.data_files
        for ends in (suffixes, (".txt",)):
            if found := [name for name in names if name.lower().endswith(ends)]:
                return found
        return names if len(names) == 1 else []

    def choose(self, member: str | None, suffixes: tuple[str, ...]) -> str:
        """The name of the one file that is meant.

        It never picks one of several, since the listings of the others would seem to be gone.
        """
        if member in self.files:
            return str(member)
        names = self.data_files
        found = [name for name in names if _matches(name, member)] if member else self.fitting(suffixes)
        if len(found) == 1:
            return found[0]
        if found:
            which = f"that fit member = {quoted(member)}" if member else "that could be meant"
            mend = f"Name one, as member = {quoted(found[0])}"
            problem = f"has {len(found):,} files {which}: {_listed(found)}. {mend}"
        elif not names:
            problem = "is empty"
        elif member:
            problem = f"has no file at member = {quoted(member)}. {choices(member, names[:1000])}"
        else:
            problem = f"has no {suffixes[0]} file. Set member to one of: {_listed(names)}"
        raise SourceError(f"the zip archive {problem}", kind="shape")


def _matches(name: str, pattern: str) -> bool:
    """In any folder, and in any letter case."""
    name, pattern = name.lower(), pattern.lower()
    return any(each == pattern or fnmatchcase(each, pattern) for each in (name, name.rpartition("/")[2]))


def _listed(names: list[str]) -> str:
    return clip(", ".join(names[:50]), 300)


def _check(name: str, entry: zipfile.ZipInfo, limit: int) -> None:
    what, size = f"{clip(name, 100)} in the zip archive", entry.file_size
    if entry.flag_bits & _HAS_A_PASSWORD:
        raise SourceError(f"{what} has a password. Pack it without one", kind="shape")
    if entry.compress_type not in _SAFE_METHODS:
        method = _METHOD_NAMES.get(entry.compress_type, f"method {entry.compress_type}")
        raise SourceError(f"{what} is packed with {method}. Use Deflate, the usual method", kind="shape")
    if size > limit:
        raise SourceError(f"{what} unpacks to over the limit of {limits.describe_size(limit)}", kind="limit")
    for least, ratio in _MOST_RATIOS.items():
        if size > max(least, entry.compress_size * ratio):
            raise SourceError(
                f"{what} unpacks to {size // limits.MB:,} MB, which is over the limit of {ratio} times "
                "its packed size. It looks like a zip bomb",
                kind="limit",
            )


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise SourceError("the zip archive or workbook is damaged or cut short", kind="shape") from None


class _Spool(SpooledTemporaryFile[bytes]):
    """A temporary file that refuses to be read in one large piece, as `zipfile` reads a list of files."""

    def read(self, size: int = -1) -> bytes:
        if size > _DIRECTORY_BYTES:
            limit = limits.describe_size(_DIRECTORY_BYTES)
            raise SourceError(f"the zip archive's list of files is over the limit of {limit}", kind="limit")
        return super().read(size)


def spooled(chunks: Iterable[bytes], cleanup: ExitStack, stated_size: int = 0) -> IO[bytes]:
    """The chunks in a temporary file. It has no name, so not even a crash leaves it behind."""
    if stated_size > limits.MB and stated_size > (free := shutil.disk_usage(gettempdir()).free):
        raise _no_room(f"it has {stated_size // limits.MB:,} MB, and {free // limits.MB:,} MB are free")
    file = _Spool(limits.MB)
    cleanup.callback(_discard, file)
    try:
        for chunk in chunks:
            file.write(chunk)
        file.seek(0)
    except OSError as error:
        raise _no_room(str(error.strerror)) from None
    return file


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing writes what is buffered, which fails again on a full disk
        file.close()


def _no_room(reason: str) -> SourceError:
    return SourceError(f"{gettempdir()} has no room for the file: {reason}", kind="limit")
