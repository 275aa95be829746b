"""Which sources a tick runs, and when."""

import random
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from collector import Page, SourceError
from collector.model.errors import StoreError
from collector.model.times import parse_duration
from collector.runtime.budget import Budget
from collector.state.rows import source_states
from collector.state.slots import slot_after
from tests.support.queue import MemoryQueue
from tests.support.world import SCRIPTS, World

START = datetime(2026, 3, 2, tzinfo=UTC)
FREQUENCIES = ["30s", "1m", "5m", "15m", "30m", "1h", "6h", "12h", "1d", "1w", "7m"]


def counted(world, sources, then=lambda context: None):
    """Returns the list that each run's source and time go to."""
    runs = []

    def fetch_new(cursor, context):
        runs.append((context.source_id, context.now()))
        then(context)
        yield Page(cursor=None, last=True)

    SCRIPTS.update(dict.fromkeys(sources, fetch_new))
    http = SimpleNamespace(cookies=dict, last_reply=None)
    world.runtime = replace(world.runtime, open_http=lambda *_: nullcontext(http))
    world.define_all({name: {"connector": "scripted", **options} for name, options in sources.items()})
    return runs


def go_to(world, moment):
    world.wait(seconds=max(0, (moment - world.now()).total_seconds()))


def expected_runs(name, end, outages, reach):
    """The first, one for each slot, and one for all the slots of an outage.

    Also how many slots are so near an edge that they may fall on either side of it.
    """
    every, moments, doubtful = parse_duration(name), {START}, 0
    slot = slot_after(name, every, START + min(every / 2, timedelta(minutes=1)))
    while slot < end:
        moments.add(next((stop for start, stop in outages if start <= slot < stop), slot))
        doubtful += any(abs(slot - edge) < reach for edge in (end, *sum(outages, ())))
        slot += every
    return len(moments), doubtful


@pytest.mark.parametrize("fans_out", [False, True], ids=["in place", "by delayed tasks"])
@pytest.mark.parametrize("days", [0.05, pytest.param(7, marks=pytest.mark.integration)])
def test_every_frequency_runs_the_right_number_of_times_through_outages(local, monkeypatch, days, fans_out):
    local.stop_the_clock(START)
    runs, dice = counted(local, {name: {"every": name} for name in FREQUENCIES}), random.Random(1)
    span = timedelta(days=days)
    no_ticks, no_store = (START + span * 0.2, START + span * 0.3), (START + span * 0.5, START + span * 0.75)
    schedule, queue = local.store.states.schedule, MemoryQueue(local.now)

    def unless_down(until):
        if no_store[0] <= local.now() < no_store[1]:
            raise StoreError("down")
        return schedule(until)

    monkeypatch.setattr(local.store.states, "schedule", unless_down)
    tick_every = timedelta(seconds=60 if fans_out else 30)
    for number in range(round(span / tick_every)):
        moment = START + number * tick_every + timedelta(seconds=dice.uniform(-3, 3) if number else 0)
        while queue.waiting and (first := min(queue.waiting, key=lambda each: each[0]))[0] < moment:
            queue.waiting.remove(first)
            go_to(local, first[1].not_before)
            local.work(first[1])
        go_to(local, moment)
        if not no_ticks[0] <= moment < no_ticks[1]:
            with pytest.raises(StoreError) if no_store[0] <= local.now() < no_store[1] else nullcontext():
                local.dispatch(queue) if fans_out else local.tick()
    counts = Counter(name for name, _ in runs)
    for name in FREQUENCIES:
        # A tick that queues also covers the time to the next, and 15 s more.
        reach = tick_every + timedelta(seconds=20 if fans_out else 5)
        expected, doubtful = expected_runs(name, START + span, [no_ticks, no_store], reach)
        assert abs(counts[name] - expected) <= doubtful, name


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize("offset", range(0, 60, 4))
def test_ticks_that_come_early_and_late_by_turns_cost_no_period(local, offset):
    slot = slot_after("acme", timedelta(minutes=1), START) + timedelta(seconds=offset)
    local.stop_the_clock(slot - timedelta(minutes=2))
    runs = counted(local, {"acme": {"every": "1m"}})
    for number in range(20):
        go_to(local, slot + timedelta(minutes=number, seconds=2 if number % 2 else -2))
        local.tick()
    assert len(runs) >= 19


def test_a_source_that_has_never_run_is_due_at_once_and_one_that_is_overdue_runs_once(world):
    runs = counted(world, {"acme": {"every": "1h"}})
    for late in (timedelta(0), timedelta(days=400)):
        world.stop_the_clock(slot_after("acme", timedelta(hours=1), world.now() + late))
        world.tick(), world.tick()
    assert len(runs) == 2


def test_a_failing_source_is_retried_early_and_then_keeps_its_rhythm(local):
    def fails(context):
        raise SourceError("down")

    slot = slot_after("acme", timedelta(hours=1), START)
    local.stop_the_clock(slot)
    runs = counted(local, {"acme": {"every": "1h", "max_retries": 2}}, fails)
    for _ in range(181):
        local.tick()
        local.wait(minutes=1)
    assert [(at - slot) // timedelta(minutes=1) for _, at in runs] == [0, 1, 3, 60, 120, 180]


def test_a_tick_reads_in_batches_oldest_first_until_it_is_done_or_out_of_time(local):
    budget = Budget()
    runs = counted(
        local, {f"s{n}": {} for n in range(350)}, lambda _: len(runs) >= 20 and budget.deadline.cancel()
    )
    oldest = [slot.source_id for slot in local.store.states.schedule()][:100]
    assert [report.id for report in local.tick(budget=budget).sources] == oldest
    local.tick()
    assert len({name for name, _ in runs}) == 350


def test_a_tick_reads_nothing_of_sources_that_are_not_due(moto_store, moto):
    aws = World(moto_store)
    counted(aws, {f"s{n}": {"every": "1w"} for n in range(12)})
    aws.tick()
    aws.reset("s3")
    replies = []
    moto.forget()
    moto.intercept = lambda call, proceed: replies.append((call, reply := proceed())) or reply
    assert [report.id for report in aws.tick().sources] == ["s3"]
    index_reads = [
        reply.get_json(force=True)["Count"] for call, reply in replies if call.operation == "Query"
    ]
    assert (sum(index_reads) <= 5, "Scan" in {call.operation for call in moto.calls}) == (True, False)


def test_a_slow_hosts_backlog_holds_up_no_other_source_and_takes_no_lease(local, site):
    budget = Budget()
    slow = {"url": site.serve("/", []), "id": "id", "rate": "1/h"}
    local.define_all({f"s{n}": slow for n in range(120)})
    local.wait(seconds=1)
    local.script(lambda *_: budget.deadline.cancel() or [], "last")
    local.tick(60, budget=budget)
    assert (
        local.state("last").epoch,
        sum(state.epoch for state in source_states(local.store.states).values()),
    ) == (1, 2)
