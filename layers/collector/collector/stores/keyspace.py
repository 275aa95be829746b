"""Typed access to the entries under one prefix. docs/storage.md lists the prefixes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from secrets import token_hex
from typing import Generic, TypeVar

import msgspec

from collector.model.batches import batched
from collector.stores.protocols import Entries

T = TypeVar("T")
BATCH = 500


class Keyspace(Generic[T]):
    """Values of one type as JSON, by the rest of their keys. One that cannot be read counts as absent."""

    def __init__(self, entries: Entries, path: str, kind: type[T]) -> None:
        self._entries, self._prefix, self._kind = entries, f"{path}/", kind

    def get(self, keys: Iterable[str]) -> dict[str, T]:
        return dict(self._decoded(self._entries.get([self._prefix + key for key in keys]).items()))

    def scan(self, prefix: str = "", after: str = "") -> Iterator[tuple[str, T]]:
        """In order of key."""
        return self._decoded(self._entries.scan(self._prefix + prefix, self._prefix + after))

    def put(self, values: Mapping[str, T]) -> None:
        if values:
            self._entries.put({self._prefix + key: msgspec.json.encode(x) for key, x in values.items()})

    def update(self, key: str, change: Callable[[T | None], T]) -> None:
        """Replaces a value by compare-and-swap, so `change` may be called more than once."""
        while True:
            seen = self._entries.get([name := self._prefix + key])
            value = change(dict(self._decoded(seen.items())).get(key))
            if self._entries.swap(name, seen.get(name), msgspec.json.encode(value)):
                return

    def delete(self, keys: Iterable[str]) -> None:
        for batch in batched((self._prefix + key for key in keys), BATCH):
            self._entries.delete(batch)

    def delete_where(self, is_unwanted: Callable[[T], bool]) -> None:
        self.delete(key for key, value in self.scan() if is_unwanted(value))

    def thin_out(self, is_expired: Callable[[T], bool], added: int) -> None:
        """Deletes the expired among some values, so that the cost follows how many were `added`.

        The keys must be random, and in hexadecimal, since it looks from a random one on.
        """
        sample = islice(self.scan(after=token_hex(4)), 4 * added)
        self.delete([key for key, value in sample if is_expired(value)])

    def clear(self) -> None:
        self.delete(key.removeprefix(self._prefix) for key, _ in self._entries.scan(self._prefix))

    def _decoded(self, entries: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, T]]:
        for key, data in entries:
            with suppress(msgspec.DecodeError):
                yield key.removeprefix(self._prefix), msgspec.json.decode(data, type=self._kind)
