"""Sets of listings at eight bytes each, so that a million fit in a small function."""

import hashlib
import struct
import sys
from array import array
from bisect import bisect_left

_MARK = struct.Struct(">Q")


def mark_of(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()[: _MARK.size]


def count_marks(marks: bytes | bytearray) -> int:
    return len(marks) // _MARK.size


class MarkSet:
    """Sorted a bucket at a time, since a Python int takes several times the room."""

    def __init__(self, *runs: bytes | bytearray) -> None:
        buckets = [array("Q") for _ in range(256)]
        for marks in runs:
            for (number,) in _MARK.iter_unpack(marks):
                buckets[number >> 56].append(number)
        self._numbers = array("Q")
        for bucket in buckets:
            self._numbers.extend(sorted(set(bucket)))

    def __contains__(self, mark: bytes) -> bool:
        (number,) = _MARK.unpack(mark)
        index = bisect_left(self._numbers, number)
        return index < len(self._numbers) and self._numbers[index] == number

    def __len__(self) -> int:
        return len(self._numbers)

    def __bytes__(self) -> bytes:
        numbers = array("Q", self._numbers)
        if sys.byteorder == "little":
            numbers.byteswap()
        return numbers.tobytes()

    @property
    def digest(self) -> str:
        return hashlib.sha256(self._numbers).hexdigest()[:16]
