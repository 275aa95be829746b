"""The requests for one file: from its start, or from an offset."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from http import HTTPStatus
from itertools import islice

from collector.connectors.contract import Context
from collector.connectors.paged.bookmark import Changed
from collector.connectors.paged.keys import PageRequest
from collector.http import urls
from collector.http.body import CHUNK_BYTES, unpacked
from collector.http.conditional import Validator, conditional_headers, refuse_unasked_304, validator_of
from collector.http.messages import BrokenOff, Headers, Stream
from collector.model.archive import PACKED_FOLDER, work_folder
from collector.model.errors import HttpError
from collector.model.text import digest

_CHUNKS_IN_A_STRETCH = 8


class RemoteFile:
    """A file on a server or on disk. It has one reply open at a time."""

    def __init__(self, request: PageRequest, context: Context) -> None:
        self._request = request
        self._context = context
        self._reply = ExitStack()
        # Where it was found, after redirects.
        self.url = request.url

    @property
    def needs_working_files(self) -> bool:
        is_timed = math.isfinite(self._context.deadline.remaining())
        return is_timed and self._context.may_keep_copies and not urls.is_file_url(self.url)

    def close(self) -> None:
        self._reply.close()

    def open(
        self, unless: Validator | None = None, whole_if: Callable[[bytes], bool] | None = None
    ) -> Stream:
        headers = conditional_headers(unless, digest(self._request.url))
        try:
            stream = self._open(headers, whole_if=whole_if)
        except BrokenOff as broken:
            if not (start := broken.start).content:
                raise
            self.url = start.url
            stream = Stream(start.status, start.url, start.headers, _up_to(broken), broken.is_gzip_file)
        refuse_unasked_304(stream.status, headers)
        return stream

    def validator(self, stream: Stream) -> Validator | None:
        if self._request.method != "GET":
            return None
        return validator_of(digest(self._request.url), stream.headers, self._context.now())

    def open_from(self, start: int, validator: Validator) -> Stream | None:
        """The bytes as they are on the server, or None if it has no ranges or another edition."""
        headers = {"Range": f"bytes={start}-", "If-Range": validator.value, "Accept-Encoding": "identity"}
        try:
            stream = self._open(headers, unpack=False)
        except HttpError as error:
            if error.kind != "request":
                raise
            return None
        # Some servers honour Range and ignore If-Range.
        is_same = stream.status == HTTPStatus.PARTIAL_CONTENT and self.validator(stream) in (validator, None)
        begins_right = stream.headers.get("Content-Range", "").startswith(f"bytes {start}-")
        return stream if is_same and begins_right and "Content-Encoding" not in stream.headers else None

    def unpacked_from_start(self, validator: Validator) -> Iterator[bytes] | None:
        """A gzip file's unpacked bytes, or None if `open_from` cannot have it.

        It can be unpacked only from its start, so what has come of it is kept in the archive.
        """
        if self.open_from(0, validator) is None:
            return None
        self.close()
        return unpacked(self._packed(validator))

    def _packed(self, validator: Validator) -> Iterator[bytes]:
        archive, number = self._context.archive, 0
        folder = f"{work_folder(self._context.source_id)}/{PACKED_FOLDER}/{digest(validator.value)}"
        while kept := archive.get(f"{folder}/{number}"):
            yield kept
            number += 1
        stream = self.open_from(number * _CHUNKS_IN_A_STRETCH * CHUNK_BYTES, validator)
        if stream is None:
            raise Changed
        stretch = b"".join(islice(stream.chunks, _CHUNKS_IN_A_STRETCH))
        # The last is never kept, since a range that starts at the very end would be refused.
        for following in stream.chunks:
            archive.put(f"{folder}/{number}", stretch)
            yield stretch
            stretch, number = (
                b"".join([following, *islice(stream.chunks, _CHUNKS_IN_A_STRETCH - 1)]),
                number + 1,
            )
        yield stretch

    def _open(
        self, headers: Headers, *, whole_if: Callable[[bytes], bool] | None = None, unpack: bool = True
    ) -> Stream:
        self.close()
        request = self._request
        opened = self._context.http.stream(
            request.url,
            method=request.method,
            body=request.body,
            headers=headers,
            whole_if=whole_if,
            unpack=unpack,
        )
        stream = self._reply.enter_context(opened)
        self.url = stream.url
        return stream


def _up_to(broken: BrokenOff) -> Iterator[bytes]:
    """The chunks of a reply that broke off at each attempt, as they would have been had it done so later."""
    yield broken.start.content
    raise broken
