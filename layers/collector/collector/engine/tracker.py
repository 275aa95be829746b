"""Writes listings for a source that tracks changes or removals: read the heads, decide, fence, write."""

from collections.abc import Sequence

from collector.config.definition import Definition
from collector.engine.runtime import Runtime
from collector.engine.turn import Turn
from collector.engine.versions import Versions
from collector.model.deadline import Deadline
from collector.model.listing import Listing, item_key
from collector.stores.protocols import Succession

BATCH = 100


class Tracker:
    """The lease is proved between reading a head and replacing it, so a later epoch's version stays."""

    def __init__(self, runtime: Runtime, definition: Definition, turn: Turn, deadline: Deadline) -> None:
        self._listings = runtime.store.listings
        self._clock = runtime.clock
        self._versions = Versions(definition)
        self._turn = turn
        self._report = turn.report
        self._deadline = deadline

    def store(self, seen: Sequence[Listing]) -> None:
        """Counts each as new, changed or duplicate. Raises OutOfTime."""
        for start in range(0, len(seen), BATCH):
            batch = seen[start : start + BATCH]
            written_before = self._report.new + self._report.changed
            while not self._try_to_store(batch):
                pass
            written = self._report.new + self._report.changed - written_before
            self._report.duplicate += max(0, len(batch) - written)

    def remove(self, keys: Sequence[str]) -> None:
        """Up to a batch. Raises OutOfTime."""
        while active := [head for head in self._heads(keys) if head.type != "removed"]:
            now, epoch = self._clock(), self._turn.state.epoch
            self._turn.unsettle()
            removals = [Succession(head, self._versions.after_missing(head, now, epoch)) for head in active]
            removed = self._listings.supersede(removals, self._deadline)
            self._report.removed += removed
            if removed == len(removals):
                return

    def _try_to_store(self, batch: Sequence[Listing]) -> bool:
        """False if a write was refused or not reached, so that the heads must be read again."""
        heads = {
            head.source_item_id: head for head in self._heads([item_key(x.source_item_id) for x in batch])
        }
        unknown = [listing for listing in batch if listing.source_item_id not in heads]
        successions = [
            Succession(head, version)
            for listing in batch
            if (head := heads.get(listing.source_item_id))
            and (version := self._versions.after_seeing(head, listing))
        ]
        if not (unknown or successions):
            return True
        self._turn.unsettle()
        new = self._listings.add(unknown, self._deadline).new
        self._report.new += new
        changed = self._listings.supersede(successions, self._deadline)
        self._report.changed += changed
        return new + changed == len(unknown) + len(successions)

    def _heads(self, keys: Sequence[str]) -> list[Listing]:
        return self._listings.heads(self._report.id, keys, self._deadline)
