"""Batches of a stream's items."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of `size` items, and then the rest. Python 3.11 has no `itertools.batched`."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
