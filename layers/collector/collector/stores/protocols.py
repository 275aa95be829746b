"""What the engine needs of a store. tests/stores/test_contract.py holds each store to it.

Every method is safe across threads and processes, and raises StoreError when the store fails.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from collector.model.archive import Archive
from collector.model.deadline import Deadline
from collector.model.journal import Journal
from collector.model.listing import Listing
from collector.model.source import Source
from collector.model.state import StateRow


class Slot(NamedTuple):
    """When a source is due."""

    due_at: datetime
    source_id: str


class Added(NamedTuple):
    """How many listings were stored, and how many had been already."""

    new: int
    known: int


class Succession(NamedTuple):
    """A listing's head, and the version that is to replace it."""

    old: Listing
    new: Listing


class Written(NamedTuple):
    """An entry of the change feed: the listing with this key has a version that is dated `at`."""

    key: str
    at: datetime
    # The version's number if it is in the history, and None if it is the head.
    superseded: int | None


class Arrival(NamedTuple):
    """Versions of one listing from another store, oldest first, and the head that they follow here."""

    head: Listing | None
    versions: Sequence[Listing]


class Sources(Protocol):
    """The sources' configuration."""

    def get(self, source_id: str) -> Source | None: ...

    def all(self) -> list[Source]:
        """In order of id."""

    def put(self, source: Source) -> None: ...


class States(Protocol):
    """The rows of sources, follow-ups, hosts and quotas, which change only by compare-and-swap."""

    def get(self, source_id: str) -> StateRow | None:
        """The latest write, never a stale one. One that cannot be read has `damage`, here and in `all`."""

    def all(self) -> list[StateRow]: ...

    def schedule(self, until: datetime | None = None) -> Iterator[Slot]:
        """The enabled sources, soonest due first, read in batches as they are consumed. May lag.

        Of those due after `until`, only the first is sure to come, and only if none is due by then.
        """

    def swap(self, revision: str, state: StateRow) -> bool:
        """Writes `state` if the stored revision is `revision`, which is empty when there is none.

        Repeating a swap that succeeded succeeds again, so a lost reply is harmless.
        """

    def new_lease_token(self) -> str: ...

    def is_orphaned(self, lease_token: str) -> bool:
        """Whether the token's process is known to have died."""


class Journals(Protocol):
    """The sources' journals."""

    def get(self, source_id: str) -> Journal:
        """An empty one if there is none."""

    def all(self) -> dict[str, Journal]: ...

    def put(self, source_id: str, journal: Journal) -> None: ...


class Inventories(Protocol):
    """For each source, the packed list of the listings that its last poll found stored."""

    def get(self, source_id: str) -> bytes:
        """Empty if there is none."""

    def put(self, source_id: str, data: bytes) -> None: ...


class Entries(Protocol):
    """Small values by key, for what is written one at a time. A key is a path, as "waiting/detail/acme/7"."""

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Those that are stored, as of the latest write."""

    def scan(self, prefix: str, after: str = "") -> Iterator[tuple[str, bytes]]:
        """Streams the later keys that start with `prefix`, which holds at least a path's first step."""

    def put(self, values: Mapping[str, bytes]) -> None:
        """Not in one step: a failure may leave some of them written."""

    def swap(self, key: str, seen: bytes | None, value: bytes) -> bool:
        """Writes `value` if the entry is still as it was `seen`, which is None where there was none.

        Repeating a swap that succeeded succeeds again, so a lost reply is harmless.
        """

    def delete(self, keys: Sequence[str]) -> None: ...


class Listings(Protocol):
    """A listing's current version is its head. A key is what `item_key` makes of its id."""

    def add(self, listings: Sequence[Listing], deadline: Deadline) -> Added:
        """Stores each listing whose id is not stored. They are of one source, and their ids differ.

        Stops at the deadline: the counts then add up to less than the number given.
        """

    def known(self, source_id: str, item_ids: Sequence[str], deadline: Deadline) -> set[str]:
        """Those of the ids that are stored. May miss a very recent write."""

    def heads(self, source_id: str, keys: Sequence[str], deadline: Deadline) -> list[Listing]:
        """Those of up to 100 that are stored, as of the latest write."""

    def supersede(self, successions: Sequence[Succession], deadline: Deadline) -> int:
        """Where `old` is still the head, moves it to the history and stores `new`. Says how many it did.

        Stops at the deadline.
        """

    def adopt(self, arrivals: Sequence[Arrival], deadline: Deadline) -> int:
        """Where `head` is still the head, stores the versions as they are. Says for how many it did.

        Their events have been told where they come from, so none is published. Stops at the deadline.
        """

    def scan(self, source_id: str) -> Iterator[Listing]:
        """Streams a source's heads in order of key."""

    def statuses(self, source_id: str, after: str) -> Iterator[tuple[str, bool]]:
        """Each later key in order, and whether its listing is active. May miss a very recent write."""

    def history(self, head: Listing, first: int = 1) -> Iterator[Listing]:
        """The versions before it, oldest first, starting at the number `first`."""

    def feed(self, source_id: str, since: datetime) -> Iterator[Written]:
        """An entry for each version dated at or after `since`, in order of key. It reads no others.

        An entry is only a hint. It may lag, come twice, or outlive its listing, and a version can be
        committed long after its date. `stores/feed.py` turns entries into versions.
        """

    def has_any(self, source_id: str) -> bool: ...

    def erase(self, source_id: str, item_id: str) -> bool:
        """With its history and payloads. Says whether it was there. Repeating it finishes a broken one."""

    def erase_all(self, source_id: str) -> int:
        """Says how many listings there were."""

    def scrub(self) -> bool:
        """Clears the bytes of what was erased. False if another program's open read keeps them for now."""


@dataclass(frozen=True, kw_only=True)
class Store:
    """Everything that is kept."""

    sources: Sources
    states: States
    journals: Journals
    inventories: Inventories
    entries: Entries
    listings: Listings
    archive: Archive
    close: Callable[[], None]
