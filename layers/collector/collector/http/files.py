"""A local file, served as a web server would serve it, so that it resumes and is skipped in the same way."""

import io
import os
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from urllib3 import HTTPHeaderDict

from collector.http.messages import Headers
from collector.model.errors import CutShort, SourceError


class _SteadyFile(io.FileIO):
    """A file that gives no more bytes once it has been written to, since they would be another edition's."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.stat = os.fstat(self.fileno())

    def readinto(self, buffer: Any) -> int | None:
        size, now = super().readinto(buffer), os.fstat(self.fileno())
        if (now.st_mtime_ns, now.st_size) != (self.stat.st_mtime_ns, self.stat.st_size):
            raise CutShort("the file changed while it was read")
        return size


def open_file(url: str, asked: Headers, cleanup: ExitStack) -> tuple[int, Headers, "io.BufferedReader[Any]"]:
    """The status, headers and content."""
    from urllib.request import url2pathname  # it is slow to import

    path = Path(url2pathname(urlsplit(url).path))
    try:
        file = cleanup.enter_context(io.BufferedReader(raw := _SteadyFile(path)))
    except OSError as error:
        raise SourceError(f"could not read {path}: {error.strerror}", kind="request") from None
    stat = raw.stat
    headers = HTTPHeaderDict(
        {
            "ETag": f'"{stat.st_mtime_ns:x}-{stat.st_ctime_ns:x}-{stat.st_size:x}"',
            "Content-Length": str(stat.st_size),
        }
    )
    if asked.get("If-None-Match") == headers["ETag"]:
        file.seek(0, os.SEEK_END)
        return 304, headers, file
    start = re.fullmatch(r"bytes=(\d+)-", asked.get("Range", ""))
    if start and asked.get("If-Range") == headers["ETag"]:
        headers["Content-Range"] = f"bytes {file.seek(int(start[1]))}-{stat.st_size - 1}/{stat.st_size}"
        return 206, headers, file
    return 200, headers, file
