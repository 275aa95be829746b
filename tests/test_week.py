"""A portal's week, watched with what `add` wrote and nothing edited. Events and messages must be exactly true."""

import random

import pytest

from tests.support.search import ROBOT_CHECK, Search
from tests.support.site import Reply

HOURS_BETWEEN_POLLS = 3
BALCONY, NO_BALCONY = "Mit Südbalkon zum Hof.", "Leider ohne Balkon."
DEAREST = 950


class Week:
    def __init__(self, world, site, hunt, seed, *, reads_pages):
        self.dice, self.world, self.reads_pages = random.Random(seed), world, reads_pages
        self.search = Search(site, 75, cap=60)
        for flat in self.search.flats:
            flat.text = self.dice.choice([BALCONY, NO_BALCONY])
        keys, filters = ({"detail": True}, {"include": ["balkon"]}) if reads_pages else ({}, {})
        self.hunter = hunt(world, self.search, keys, price={"max": DEAREST}, **filters)
        self.events, self.messages, self.health = [], [], []
        # The hour until which a flat is left alone, so that the daily full pass is sure to see what it did.
        self.hour, self.busy_until, self.was_sent = 0, {}, set()

    def _free(self, flats):
        stored = {int(item_id.rpartition("/")[2]) for item_id in self.world.active()}
        free = [x for x in flats if x.number in stored and self.busy_until.get(x.number, 0) <= self.hour]
        flat = self.dice.choice(free) if free else None
        if flat:
            self.busy_until[flat.number] = self.hour + 60
        return flat

    def _tell(self, reason, flat):
        if flat.price <= DEAREST and (flat.text == BALCONY or not self.reads_pages):
            self.messages.append((reason, flat.number))
            self.was_sent.update([flat.number] if reason == "new" else ())

    def arrival(self):
        flat = self.search.add(text=self.dice.choice([BALCONY, NO_BALCONY]))
        self.events.append(("new", flat.number))
        self._tell("new", flat)

    def bump(self):
        if flat := self._free(self.search.flats):
            self.search.flats.remove(flat)
            self.search.flats.insert(0, flat)

    def cut(self):
        if flat := self._free(self.search.flats[:38]):
            flat.price -= 60
            self.events.append(("changed", flat.number))
            self._tell("price_cut", flat)

    def edit(self):
        if flat := self._free(self.search.flats[:38]):
            flat.title += " mit Keller"
            self.events.append(("changed", flat.number))

    def let(self, flats=None):
        if flat := self._free(self.search.flats if flats is None else flats):
            self.search.let(flat)
            self.events.append(("removed", flat.number))
        return flat

    def repost(self):
        if old := self.let([flat for flat in self.search.flats if flat.number in self.was_sent]):
            flat = self.search.add(price=old.price, title=old.title, text=old.text, house=old.house)
            self.events.append(("new", flat.number))

    def play(self):
        dice, search = self.dice, self.search
        long_outage = dice.randrange(10, 45)
        for poll in range(7 * 24 // HOURS_BETWEEN_POLLS):
            self.hour = poll * HOURS_BETWEEN_POLLS
            for _ in range(dice.randint(0, 2)):
                dice.choice(
                    [self.arrival, self.arrival, self.bump, self.cut, self.edit, self.let, self.repost]
                )()
            stored = self.world.active()
            known = [flat for flat in search.flats if any(x.endswith(f"/{flat.number}") for x in stored)]
            search.promoted = dice.sample(known, 2)
            if poll == long_outage:
                self._outage(polls=4)
                self.health += ["failing", "healthy"]
            elif dice.random() < 0.12:
                self._outage(polls=1)
            self.hunter.poll(hours=HOURS_BETWEEN_POLLS)
        search.promoted = []
        for _ in range(9):  # a link that has answered is not asked again at once
            self.arrival(), self.hunter.poll(days=1)

    def _outage(self, polls):
        if self.dice.random() < 0.5:
            self.search.outage = self.dice.choice([ROBOT_CHECK, Reply(b"", 403), Reply(ROBOT_CHECK.body)])
        else:
            self.search.broken = {2: ROBOT_CHECK}
        self.hunter.poll(polls, minutes=1)
        self.search.outage, self.search.broken = None, {}


@pytest.mark.integration
@pytest.mark.parametrize("seed", [*range(4), 26, 35])
def test_a_week_gives_exactly_the_true_events_and_messages(either, site, hunt, seed):
    week = Week(either, site, hunt, seed, reads_pages=seed % 2 == 0)
    week.play()
    assert week.hunter.events == sorted(week.events)
    assert week.hunter.sent == sorted(week.messages)
    assert week.hunter.health == week.health
    assert {kind for kind, _ in week.events} == {"new", "changed", "removed"}
