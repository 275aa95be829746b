"""Seeded schedules of faults in delivery. `make soak` runs more of them. A failure names its seed."""

import itertools
import json
import random
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest

from collector.alerts.memory import SentMemory
from collector.collect.listings import write
from collector.model.errors import StoreError
from collector.model.followup import ALERTS
from collector.outbox.items import waiting_items
from collector.runtime.budget import Budget
from collector.schedule.tick import Tick
from collector.wiring import real_runtime
from tests.faults.stores import FAULTS, Strike, struck
from tests.faults.story import SOAK, go_through
from tests.support.alerts import Portal, Receiver, standing, watch
from tests.support.search import web_page
from tests.support.site import Reply, in_turn
from tests.support.world import World

SEEDS = {"sqlite": SOAK // 10 or 6, "dynamodb_local": SOAK // 200 or 2}
# These can come between a send and its record.
MAY_REPEAT_ONE = ("crash before", "crash after", "throttled", "wakes late")


class AlertStory:
    """Two portals that list the same flats, and two channels that fail now and then."""

    def __init__(self, store, variables, site, seed):
        self.dice, self._world, self._variables = random.Random(seed), World(store), variables
        self._portals = [Portal(site, name) for name in ("north", "south")]
        self._hooks = [Receiver(site, path) for path in ("/one", "/two")]
        self._prices, self._news, self._repeats_allowed = {}, [], 0
        self._failures = [0, 0]
        for number, hook in enumerate(self._hooks):
            hook.trouble = lambda request, number=number: self._trouble(number)
        self._site, self._has_pages = site, seed % 2 == 1
        keys, filters = ({"detail": True}, {"include": ["balcony"]}) if self._has_pages else ({}, {})
        for portal in self._portals if self._has_pages else ():
            portal.link = f"{site.url}/{portal.name}/"
        self._put(1, 1000)
        watch(self._world, *self._portals, to=self._hooks, source_keys={"every": "1w", **keys}, **filters)

    def _trouble(self, number):
        self._failures[number] -= 1
        return self._failures[number] >= 0 and Reply(b"", 503)

    def _put(self, number, price):
        is_new, self._prices[number] = number not in self._prices, price
        for portal in self._portals:
            if is_new and self._has_pages:
                self._site.serve(f"/{portal.name}/{number}", self._page(number))
            portal.put(number, price=price)

    def _page(self, number):
        """It may be late, or never come, and then `unknown` lets the flat through."""
        page = web_page("With a balcony" if self._is_wanted(number) else "No balcony")
        failures = self.dice.choice([0, 0, 1, 2, 9] if self._is_wanted(number) else [0, 1])
        return in_turn(*[Reply(b"", 404)] * failures, page)

    def _is_wanted(self, number):
        return not self._has_pages or number % 3 != 0

    def change(self):
        """A flat is cut only when both portals' prices are stored, so that what must be sent is known."""
        number = len(self._prices) + 1
        self._put(number, 1000)
        self._news.append(("new", str(number), 1000))
        number = self.dice.randrange(1, number)
        stored = [
            json.loads(head.raw)["price"]
            for portal in self._portals
            for head in self._world.listings(portal.name)
            if head.source_item_id == str(number)
        ]
        is_judged = not waiting_items(self._world.store, ALERTS).get(x["event_id"] for x in self._events())
        if stored == [self._prices[number]] * 2 and (is_judged or not self._has_pages):
            self._put(number, self._prices[number] - 100)
            self._news.append(("price_cut", str(number), self._prices[number]))

    def _events(self):
        return [event for portal in self._portals for event in self._world.events(portal.name)]

    def run(self, fault=None, at=None):
        world, budget, gate = self._world, Budget(), threading.Lock()
        strike = Strike(fault, at, cut_short=budget.deadline.cancel, overtake=self.run)

        def one_at_a_time(call):
            with gate:  # so that a runner which sleeps does so in all its threads
                return strike(call)

        world.wait(minutes=16)  # so that any lease has lapsed
        store = struck(world.store, self._variables, one_at_a_time)
        runtime = replace(
            real_runtime(store, world.runtime.registry), clock=world.now
        )  # a process of its own
        with suppress(StoreError):
            Tick(runtime, budget, force=True).run("test")
        self._repeats_allowed += strike.has_struck and fault in MAY_REPEAT_ONE
        return strike.has_struck

    def go_through_faults(self):
        for _ in range(self.dice.randint(2, 4)):
            self.change()
            self._failures = [self.dice.choice([0, 0, 1, 3]) for _ in self._hooks]
            self.run(self.dice.choice(FAULTS), self.dice.randrange(5, 110))

    def settle(self):
        self._failures = [0, 0]
        self.run()
        quiet_hours = 0
        while quiet_hours < 5:  # a page is tried four times
            self._world.wait(hours=1)
            quiet_hours = 0 if self._world.tick().sources else quiet_hours + 1
        for number, hook in enumerate(self._hooks):
            ids = [request.headers["webhook-id"] for request in hook.taken]
            told = Counter(
                (body["reason"], body["event"]["source_item_id"], body["event"]["facts"]["price"])
                for body in dict(zip(ids, hook.bodies, strict=True)).values()
            )
            wanted = Counter(news for news in self._news if self._is_wanted(int(news[1])))
            assert not (lost := wanted - told), f"lost: {lost}"
            assert not (extra := told - wanted), f"twice or false: {extra}"
            assert len(ids) - len(set(ids)) <= self._repeats_allowed, "twice: with one id"
            assert not standing(self._world, number=number).waiting
        due = {slot.source_id for slot in self._world.store.states.schedule()}
        assert due == {"north", "south"}, f"never at rest: {due}"


@pytest.fixture
def story(new_store, site):
    return lambda kind, seed: AlertStory(*new_store(kind), site, seed)


@pytest.mark.parametrize("store", ["sqlite", pytest.param("dynamodb_local", marks=pytest.mark.integration)])
def test_seeded_schedules(story, store):
    go_through(story, store, range(SEEDS[store]))


@pytest.mark.parametrize("fault", ["crash after", "lost reply", "wakes late"])
@pytest.mark.integration
def test_a_fault_at_one_call_after_another(story, fault):
    for at in itertools.count(step=1 if SOAK else 7):
        schedule = story("sqlite", 0)
        schedule.change()
        if not schedule.run(fault, at):
            break
        schedule.settle()
    assert at >= 50


@pytest.mark.parametrize(
    ("owner", "method", "complaint"), [(write, "announce", "lost"), (SentMemory, "save", "twice")]
)
@pytest.mark.integration
def test_the_schedules_catch_an_engine_without(story, monkeypatch, owner, method, complaint):
    monkeypatch.setattr(owner, method, lambda *_: None)
    with pytest.raises(AssertionError, match=rf"seed \d+: {complaint}"):
        go_through(story, "sqlite", range(200))
