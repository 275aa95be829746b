"""Seeded schedules of faults while links decide what a capped search no longer shows."""

import itertools
import random
import threading
from contextlib import suppress
from dataclasses import replace

import pytest

from collector.collect.listings.write import Writer
from collector.collect.removals import links
from collector.model.errors import StoreError
from collector.outbox.dispatcher import Outbox
from collector.runtime.budget import Budget
from collector.schedule.tick import Tick
from collector.wiring import real_runtime
from tests.faults.stores import FAULTS, Strike, struck
from tests.faults.story import SOAK, go_through
from tests.support.alerts import Receiver, set_alerts
from tests.support.search import ROBOT_CHECK, Search, number_of
from tests.support.site import Reply
from tests.support.world import World

SEEDS = {"sqlite": SOAK // 10 or 3, "dynamodb_local": SOAK // 200 or 2}
CAP = 6
KEYS = {
    "connector": "html",
    "records": "article.hit",
    "id": "a@href",
    "link": "a@href",
    "facts": {"title": "h2", "price": ".rent"},
    "rate": "1000/s",
    "every": "1w",
}


class LinkStory:
    """A search that shows its newest flats. Others slide out of view, come back or are let."""

    def __init__(self, store, variables, site, seed):
        self.dice, self._world, self._variables = random.Random(seed), World(store), variables
        self._search, self._hook, self._let = Search(site, CAP, cap=CAP), Receiver(site), set()
        self._world.define(url=self._search.url, **KEYS)
        set_alerts(self._world, cheap={"to": [self._hook.entry], "on": ["removed"]})
        assert (report := self._world.run()).new == CAP, report.error

    def _stored(self):
        numbers = {number_of(event) for event in self._world.events()}
        return [flat for flat in self._search.flats if flat.number in numbers]

    def let(self, flats=None):
        if flats := flats or self._stored():
            self._search.let(flat := self.dice.choice(flats))
            self._let.add(flat.number)

    def bump(self):
        flats = self._search.flats
        flats.insert(0, flats.pop(self.dice.randrange(len(flats))))

    def change(self):
        self._search.add()
        for _ in range(self.dice.randint(0, 2)):
            self.dice.choice([self._search.add, self.let, self.let, self.bump])()

    def run(self, fault=None, at=None):
        world, budget, gate = self._world, Budget(), threading.Lock()

        def overtake():
            self.change(), self.run()

        strike = Strike(fault, at, cut_short=budget.deadline.cancel, overtake=overtake)

        def one_at_a_time(call):
            with gate:  # so that a runner which sleeps does so in all its threads
                return strike(call)

        world.wait(hours=self.dice.choice([1, 7]))
        store = struck(world.store, self._variables, one_at_a_time)
        runtime = replace(real_runtime(store, world.runtime.registry), clock=world.now)
        with suppress(StoreError):
            Tick(runtime, budget, force=True).run("test")
        assert not (false := self._removed().keys() - self._let), f"a false removal: {false}"
        return strike.has_struck

    def _removed(self):
        return {number_of(x): x["event_id"] for x in self._world.events() if x["type"] == "removed"}

    def go_through_faults(self):
        gone = self._search.gone
        for _ in range(self.dice.randint(2, 5)):
            self.change()
            self._search.gone = self.dice.choice([gone, gone, gone, ROBOT_CHECK, Reply(b"", 503)])
            self.run(self.dice.choice(FAULTS), self.dice.randrange(5, 70))
        self._search.gone = gone

    def settle(self):
        self.run(), self.run()
        for _ in range(3):  # a link that has answered is asked again within a week
            self._world.wait(days=3), self._world.tick()
        removed, types = self._removed(), [event["type"] for event in self._world.events()]
        assert removed.keys() == self._let, f"lost: {self._let - removed.keys()}"
        assert (types.count("removed"), types.count("relisted")) == (len(removed), 0), "twice"
        sent = {body["event"]["event_id"] for body in self._hook.bodies}
        assert sent == set(removed.values()), "a message is lost or false"


@pytest.fixture
def story(new_store, site):
    return lambda kind, seed: LinkStory(*new_store(kind), site, seed)


@pytest.mark.parametrize("store", ["sqlite", pytest.param("dynamodb_local", marks=pytest.mark.integration)])
def test_seeded_schedules(story, store):
    go_through(story, store, range(SEEDS[store]))


def strike_every_call(story, fault):
    """Returns how many there are."""
    for at in itertools.count():
        schedule = story("sqlite", 0)
        schedule.let(), schedule.change(), schedule.change()
        has_struck = schedule.run(fault, at)
        schedule.settle()
        if not has_struck:
            break
    return at


@pytest.mark.parametrize("fault", ["crash after", "lost reply", "deadline", "wakes late"])
@pytest.mark.integration
def test_a_fault_at_every_call(story, fault):
    assert strike_every_call(story, fault) >= 50


def takes_out_of_view_for_gone(patch):
    patch.setattr(links._LinkCheck, "_is_gone", lambda *_: True)


def queues_links_after_noting_the_absence(patch):
    put_out_of_view = Writer.put_out_of_view

    def afterwards(writer, keys):
        held = []
        writer._outbox, outbox = Outbox(writer._outbox.runtime, Budget()), writer._outbox
        writer._outbox.enqueue = lambda *arguments: held.append(arguments)
        put_out_of_view(writer, keys)
        writer._outbox = outbox
        for arguments in held:
            outbox.enqueue(*arguments)

    patch.setattr(Writer, "put_out_of_view", afterwards)


@pytest.mark.parametrize(
    ("flaw", "complaint"),
    [(takes_out_of_view_for_gone, "a false removal"), (queues_links_after_noting_the_absence, "lost")],
)
@pytest.mark.integration
def test_the_faults_catch_an_engine_that(story, monkeypatch, flaw, complaint):
    flaw(monkeypatch)
    with pytest.raises(AssertionError, match=complaint):
        strike_every_call(story, "crash after")
