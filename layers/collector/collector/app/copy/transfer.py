"""The steps of a copy, in the order that makes it safe to kill, to repeat, and to run beside runners.

Nothing that says how far a source has been read may be ahead of its listings. So states are read first and
written last, and files, which can say that too, are read before listings.
"""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import chain
from typing import TypeVar

from msgspec import structs

from collector.app.copy.files import copy_files
from collector.app.copy.histories import Comparison, Histories
from collector.app.copy.parallel import Workers
from collector.collect.erasure import own_entries
from collector.config.definition import settings_of
from collector.model.batches import batched
from collector.model.errors import ConfigError, StoreError
from collector.model.followup import OF_ALERTS, FollowUp, follow_up_of
from collector.model.journal import Journal
from collector.model.quota import Quota
from collector.model.source import Source, label_of
from collector.model.state import (
    AnyRow,
    FollowUpState,
    LeasedRow,
    QuotaCount,
    SourceState,
    StateRow,
    rows_by_id,
)
from collector.model.text import clip, count
from collector.model.times import Clock
from collector.outbox.items import waiting_items, wake
from collector.state import follow_up_transitions, transitions
from collector.state.lease import is_held
from collector.state.quotas import count_id, requests_in_the_period
from collector.state.rows import follow_up_state, read_row, source_states, state_of, update
from collector.state.transitions import Change
from collector.stores.absences import out_of_view
from collector.stores.invalidations import discard_indexes
from collector.stores.keyspace import BATCH
from collector.stores.marks import marks_of
from collector.stores.protocols import Store
from collector.upgrade import upgrade

T = TypeVar("T")

_RUNNER_POLL_SECONDS = 0.5


@dataclass
class SourceCopy:
    """One source as the origin had it when the copy began, and what is done with it."""

    source: Source
    state: SourceState
    journal: Journal | None
    # What the target had.
    source_there: Source | None
    state_there: SourceState
    comparison: Comparison = field(default_factory=Comparison)
    # Whether the target takes the origin's keys and state, or keeps its own because it is ahead.
    is_taken: bool = True
    epoch_at_the_pause: int = 0
    versions: int = 0

    def is_ahead_there(self) -> bool:
        """Whether the target has gone on from an earlier copy."""
        there, ran_here = self.state_there, self.state.last_run_at
        if self.source_there is None or there.damage or transitions.is_half_copied(there):
            return False
        ran_later = there.last_run_at is not None and (ran_here is None or there.last_run_at > ran_here)
        return not self.comparison.origin_went_on and (self.comparison.target_went_on or ran_later)


class Transfer:
    """One copy. It only reads the origin, and erases no listing in the target."""

    def __init__(self, origin: Store, target: Store, target_name: str, clock: Clock) -> None:
        self._origin, self._target, self._target_name, self._clock = origin, target, target_name, clock
        self._workers = Workers()
        self.progress = self._workers.progress

    def run(self) -> list[SourceCopy]:
        """Makes the copy.

        Raises ConfigError, having changed nothing, if the stores hold two histories of any source.
        """
        rows = self._origin.states.all()
        copies = self._read_the_sources(rows_by_id(rows, SourceState))
        self._step("Comparing the histories", self._compare, copies)
        self._refuse_forks(copies)
        for copy in copies:
            copy.is_taken = not copy.is_ahead_there()
        taken = [copy for copy in copies if copy.is_taken]
        self._step("Pausing the sources", self._pause, taken)
        self._step("Waiting for runs in the target to end", self._compare_again_if_run, taken)
        if any(copy.comparison.is_forked for copy in taken):
            self._step("Putting the sources back", self._put_back, taken)
            self._refuse_forks(taken)
        follow_ups = list(rows_by_id(rows, FollowUpState).values())
        other_rows = [row for row in rows if not isinstance(row, SourceState | FollowUpState)]
        self._copy_the_files(copies, taken, follow_ups)
        self._step("Copying the listings", self._fill, copies)
        self._step("Copying the sources' entries", self._copy_the_entries, taken)
        self._step("Copying the marks", self._copy_the_marks, copies)
        if self.progress.versions or self.progress.files:
            discard_indexes(self._target)  # the change feed does not lead back to versions with old dates
        self._step("Copying the states", partial(self._copy_other_row, _quotas_of(copies)), other_rows)
        if not any(map(self._has_alerted_since, follow_ups)):
            self._copy_the_alerts_work()
        self._step("Enabling the sources", partial(self._hand_over, follow_ups), taken)
        latest = list(rows_by_id(self._origin.states.all(), FollowUpState).values())
        self._step("Copying the follow-up work", self._copy_follow_up, latest)
        upgrade(self._target, self._clock, even_if_done=True)
        return copies

    def _step(self, name: str, step: Callable[[T], None], items: Sequence[T]) -> None:
        self.progress.begin(name)
        self._workers.each(step, items)

    def _read_the_sources(self, states: dict[str, SourceState]) -> list[SourceCopy]:
        """Each source as both stores have it."""
        journals, states_there = self._origin.journals.all(), source_states(self._target.states)
        sources_there = {source.id: source for source in self._target.sources.all()}
        return [
            SourceCopy(
                source,
                states.get(source.id) or SourceState(id=source.id),
                journals.get(source.id),
                sources_there.get(source.id),
                states_there.get(source.id) or SourceState(id=source.id),
            )
            for source in self._origin.sources.all()
        ]

    def _histories(self, copy: SourceCopy) -> Histories:
        return Histories(self._origin.listings, self._target.listings, copy.source.id, self._workers)

    def _compare(self, copy: SourceCopy) -> None:
        copy.comparison = self._histories(copy).compare()

    def _refuse_forks(self, copies: list[SourceCopy]) -> None:
        if not (forked := [copy for copy in copies if copy.comparison.is_forked]):
            return
        name, comparison = forked[0].source.id, forked[0].comparison
        item_id = clip(comparison.clash or comparison.only_in_target.latest, 80)
        sign = (
            f'each has its own versions of the listing "{item_id}"'
            if comparison.clash
            else f'each has collected what the other lacks, such as "{item_id}" in {self._target_name}'
        )
        others = f" That is so for {count(len(forked) - 1, 'other source')} too." if forked[1:] else ""
        raise ConfigError(
            f"{label_of(forked[0].source)} has a different history in the two stores: {sign}.{others} "
            "Nothing was copied. Copy to an empty store, or give up the target's history with: "
            f"collector purge {name} --store {shlex.quote(self._target_name)}"
        )

    def _pause(self, copy: SourceCopy) -> None:
        """Puts the source in the target, disabled, so that half a copy can be seen and purged."""
        self._change(copy, transitions.awaiting_a_copy)
        self._target.sources.put(replace(copy.source_there or copy.source, enabled=False))

    def _compare_again_if_run(self, copy: SourceCopy) -> None:
        """Waits for a run in the target to end, and compares again if one may have collected more."""
        states = self._target.states
        while is_held(states, state := state_of(states, copy.source.id), self._clock()):
            self._workers.deadline.sleep(_RUNNER_POLL_SECONDS)
        if copy.state_there.lease_token or state.epoch != copy.state_there.epoch:
            self._compare(copy)
        copy.epoch_at_the_pause = state.epoch

    def _put_back(self, copy: SourceCopy) -> None:
        if (source := copy.source_there) and not transitions.is_half_copied(copy.state_there):
            self._change(copy, lambda state: transitions.applied(state, source, self._clock()))
            self._target.sources.put(source)

    def _copy_the_files(
        self, copies: list[SourceCopy], taken: list[SourceCopy], follow_ups: list[FollowUpState]
    ) -> None:
        self.progress.begin("Copying the archive")
        names = {copy.source.id for copy in taken}
        kept = {copy.source.id for copy in copies} - names
        if any(map(self._has_alerted_since, follow_ups)):
            kept.add(OF_ALERTS)
        copy_files(self._origin.archive, self._target.archive, self._workers, names, kept)

    def _has_alerted_since(self, original: FollowUpState) -> bool:
        """Whether the target has done this work for alerts later than the origin has.

        It then keeps its own record of what was sent, or it would send that again.
        """
        follow_up = follow_up_of(original.id)
        there = read_row(self._target.states, FollowUpState, original.id)
        if not (follow_up and follow_up.kind in ("alerts", "channel") and there.last_run_at):
            return False
        return original.last_run_at is None or there.last_run_at > original.last_run_at

    def _copy_the_entries(self, copy: SourceCopy) -> None:
        absences = out_of_view(self._target.entries, copy.source.id)
        absences.clear()
        absences.put(dict(out_of_view(self._origin.entries, copy.source.id).scan()))  # so an index is told
        for prefix in own_entries(copy.source.id):
            self._put_entries(self._origin.entries.scan(prefix))

    def _copy_the_marks(self, copy: SourceCopy) -> None:
        """Where both stores have marked a listing, the later mark stays."""
        marks = marks_of(self._target.entries, copy.source.id)
        there, originals = dict(marks.scan()), marks_of(self._origin.entries, copy.source.id).scan()
        marks.put({key: mark for key, mark in originals if key not in there or there[key].at < mark.at})

    def _copy_the_alerts_work(self) -> None:
        """Copies the alerts' entries. What waits is read first, since it moves on, and is written last."""
        scan = self._origin.entries.scan
        waiting = [*scan("waiting/alerts/"), *scan("waiting/channel/")]
        self._put_entries(chain(scan("health/"), scan("sent/"), scan("ended/"), waiting))

    def _put_entries(self, entries: Iterator[tuple[str, bytes]]) -> None:
        for batch in map(dict, batched(entries, BATCH)):
            there = self._target.entries.get(list(batch))
            self._target.entries.put({key: value for key, value in batch.items() if there.get(key) != value})

    def _copy_follow_up(self, original: FollowUpState) -> None:
        """Gives the target a follow-up's work.

        This comes last, so that no tick there finds work whose listings or source are not there yet.
        """
        self._merge_row(original, lambda there: follow_up_transitions.with_work_of(there, original))
        follow_up = follow_up_of(original.id)
        if follow_up and not original.next_run_at and any(waiting_items(self._target, follow_up).scan()):
            wake(self._target, follow_up, self._clock())  # the origin has done it since it was read

    def _fill(self, copy: SourceCopy) -> None:
        if copy.is_taken:
            copy.versions = self._histories(copy).fill()
        elif copy.comparison.only_in_origin.count:  # the target has purged them, perhaps by mistake
            self._change(copy, transitions.unsettled)
            # Anything later would be a second history.
            copy.versions = self._histories(copy).fill(last_epoch=copy.comparison.shared.epoch)
            self._change(copy, transitions.unsettled)

    def _copy_other_row(self, quotas: dict[str, Quota], original: StateRow) -> None:
        """Copies a row that is neither a source's nor a follow-up's.

        The target keeps one that it has used since, and a quota's count that is the higher.
        """
        quota, now = quotas.get(original.id), self._clock()
        copied = original.released() if isinstance(original, LeasedRow) else original

        def rank(row: StateRow) -> tuple[int, float]:
            requests = requests_in_the_period(quota, row, now) if quota and isinstance(row, QuotaCount) else 0
            return requests, _latest_time_in(row)

        def further(row: StateRow) -> StateRow:
            return row if rank(row) > rank(copied) else structs.replace(copied, revision=row.revision)

        self._merge_row(original, further)

    def _merge_row(self, original: AnyRow, merge: Callable[[AnyRow], AnyRow]) -> None:
        there = read_row(self._target.states, type(original), original.id)
        if not original.damage and merge(there) != there:
            update(self._target.states, there, merge)

    def _hand_over(self, follow_ups: list[FollowUpState], copy: SourceCopy) -> None:
        """Gives the target the source and its state.

        Enabling the source is the last write, and it is what lets a tick run it.
        """
        source, latest = copy.source, state_of(self._origin.states, copy.source.id)
        original = SourceState(id=source.id) if copy.state.damage else copy.state
        if latest != original or original.lease_token or copy.comparison.only_in_target.count:
            original = transitions.with_unknown_listings(original, latest.epoch)
        pages = follow_up_state(self._origin.states, FollowUp("detail", source.id))
        if pages.is_stored and (pages.lease_token or pages not in follow_ups):
            # A page may have come after the files were copied, so the next run looks for those that lack one.
            original = transitions.with_detail(original, has_detail=False)

        def take_over(state: SourceState) -> SourceState:
            if state.epoch != copy.epoch_at_the_pause:
                raise StoreError(
                    f"{source.id} was enabled and run in {self._target_name} while it was copied"
                )
            return transitions.applied(transitions.copied(state, original), source, self._clock())

        if copy.journal:
            self._target.journals.put(source.id, copy.journal)
        self._change(copy, take_over)
        self._target.sources.put(source)

    def _change(self, copy: SourceCopy, change: Change) -> None:
        update(self._target.states, state_of(self._target.states, copy.source.id), change)


def _quotas_of(copies: list[SourceCopy]) -> dict[str, Quota]:
    """The sources' quotas, by the ids of the states that count their requests."""
    quotas = {}
    for source in (copy.source for copy in copies if "quota" in copy.source.options):
        with suppress(ConfigError):  # such a source sends nothing
            if quota := settings_of(source).calendar_quota:
                quotas[count_id(source)] = quota
    return quotas


def _latest_time_in(row: StateRow) -> float:
    return max((x.timestamp() for x in structs.astuple(row) if isinstance(x, datetime)), default=0)
