"""A runner's own view of a store, in which a fault strikes at one call."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from collector.model.errors import StoreError
from collector.stores.aws.entries import DynamoEntries
from collector.stores.aws.listings import DynamoListings
from collector.stores.aws.sources import DynamoInventories, DynamoJournals, DynamoSources, DynamoStates
from collector.stores.aws.table import Table

FAULTS = (
    "crash before",
    "crash after",
    "lost reply",
    "retried after a lost reply",
    "throttled",
    "deadline",
    "wakes late",
)


class Strike:
    """A crashed runner is one whose calls no longer do anything."""

    def __init__(self, fault, at, *, cut_short, overtake):
        self._fault, self._at = fault, at
        self._cut_short, self._overtake = cut_short, overtake
        self._numbers = itertools.count()
        self._is_dead = False
        self.has_struck = False

    def __call__(self, call):
        if self._is_dead:
            raise StoreError("crashed")
        if next(self._numbers) != self._at:
            return call()
        self.has_struck, self._is_dead = True, self._fault.startswith("crash")
        if self._fault in ("crash after", "lost reply", "retried after a lost reply"):
            call()
        if self._fault == "deadline":
            self._cut_short()
        elif self._fault == "wakes late":
            self._overtake()
        elif self._fault != "retried after a lost reply":
            raise StoreError(self._fault)
        return call()


class Struck:
    def __init__(self, part, strike):
        self._part, self._strike = part, strike

    def __getattr__(self, name):
        def method(*arguments):
            def call():
                result = getattr(self._part, name)(*arguments)
                return iter(list(result)) if isinstance(result, Iterator) else result

            return self._strike(call)

        return getattr(self._part, name) if name in ("new_lease_token", "is_orphaned") else method


class StruckTable(Table):
    def __init__(self, name, strike):
        super().__init__(name)
        self._strike = strike

    def _call(self, operation, **request):
        return self._strike(lambda: Table._call(self, operation, **request))


def struck(store, variables, strike):
    """DynamoDB is struck at each request, which is finer than its store's methods. SQLite's are transactions."""
    archive = Struck(store.archive, strike)
    if variables is None:
        parts = {
            name: Struck(getattr(store, name), strike)
            for name in ("sources", "states", "journals", "inventories", "entries", "listings")
        }
        return replace(store, archive=archive, **parts)
    sources, states, listings = (
        StruckTable(variables[f"{name}_TABLE"], strike) for name in ("SOURCES", "STATE", "LISTINGS")
    )
    return replace(
        store,
        archive=archive,
        sources=DynamoSources(sources),
        states=DynamoStates(states),
        journals=DynamoJournals(states),
        inventories=DynamoInventories(states),
        entries=DynamoEntries(listings),
        listings=DynamoListings(listings, archive),
    )
