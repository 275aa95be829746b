"""Splits a stream into lines, whatever their ends."""

from collections.abc import Iterable, Iterator

from collector.model import limits

_SEPARATORS = b",;|\t"


def lines_of(text: Iterable[bytes]) -> Iterator[bytes]:
    """The lines, each with its end, so that their lengths add up to an offset."""
    pending: list[bytes] = []
    size = 0
    for chunk in text:
        if b"\n" not in chunk and b"\r" not in chunk:
            pending.append(chunk)
            size = limits.held_record(size + len(chunk))
            continue
        lines = b"".join([*pending, chunk]).splitlines(keepends=True)
        # A last carriage return may be half of a line end.
        pending = [] if lines[-1].endswith(b"\n") else [lines.pop()]
        size = sum(map(len, pending))
        if lines:  # only the first can be longer than a chunk
            limits.parsable_record(lines[0], _SEPARATORS)
        yield from lines
    yield from limits.parsable_record(b"".join(pending), _SEPARATORS).splitlines(keepends=True)
