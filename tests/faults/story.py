"""One source that adds, edits and removes listings, a store that follows it, and what must hold."""

import itertools
import json
import os
import random
import re
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import pairwise

from collector.app.apply import Edit, apply_edits
from collector.formats.views import view_of
from collector.model.errors import StoreError
from collector.runtime.budget import Budget
from collector.schedule.tick import Tick
from tests.faults.stores import FAULTS, Strike, struck
from tests.support.api import OLDEST_FIRST, Api, stamp
from tests.support.editions import KEYS, reply_of, written
from tests.support.site import Reply
from tests.support.world import World, source_of

SOAK = int(os.environ.get("SOAK_SCHEDULES", 0))
# None has a periodic full pass, which would hide a loss by mending it.
KINDS = {
    "incremental": {"paging": "offset", **OLDEST_FIRST, "lookback": "0s"},
    "in pages": {"paging": "offset", "track_removals": True},
    "one reply with an ETag": {"track_removals": True},
}
# These also have faults of their own. Their replies have ETags, and no stated length.
FORMATS = {"a streamed table": "csv", "streamed XML": "xml", "a result page": "html", "result pages": "html"}
SOURCE_FAULTS = ("cut", "cut", "stale", "half")
_CARDS_ON_A_PAGE = 5
# Three for a mass removal, and as many to finish an open pass and clear a stall.
_RUNS_TO_SETTLE = 6
_names = itertools.count()


class Story:
    def __init__(self, store, variables, site, seed, kind=None):
        self.dice = random.Random(seed)
        self._kind = kind or self.dice.choice([*KINDS, *FORMATS])
        self._world, self._variables = World(store), variables
        self._name, self._ticks = f"s{next(_names)}", itertools.count(1)
        self._api = Api(site, [], size=4)
        self._gone, self._served, self._events, self._settled = [], set(), {}, set()
        # Each listing's rents so far, with None while it was gone; and each whole edition of the source.
        self._truth, self._editions = defaultdict(list), []
        self._source_fault, self._source_faults_left = None, list(SOURCE_FAULTS)
        options = self._options() | {"track_changes": True, "full_every": "never"}
        site.requests.clear()
        apply_edits(store, [Edit("added", source_of(self._name, options))], self._world.now)
        for _ in range(12 if self._kind in FORMATS else 6):
            self.add()

    def _options(self):
        if self._kind in FORMATS:
            self._api.before = self._in_its_format
            paging = (
                {"paging": {"kind": "next_url", "path": "a.next"}} if self._kind == "result pages" else {}
            )
            return {"url": self._api.url, "track_removals": True, **KEYS[FORMATS[self._kind]], **paging}
        options = self._api.source(**KINDS[self._kind])
        if self._kind == "one reply with an ETag":
            del options["paging"]
            self._api.before = self._whole_with_an_etag
        return options

    def _in_its_format(self, request):
        fault, number = self._source_fault, len(self._editions) - 1
        number = self._stale_edition if fault == "stale" else number
        rows = self._editions[number]
        # The engine doubts a reply only if it lacks at least five listings that are stored.
        stored = [row["id"] for row in rows if row["id"] in self._settled]
        rows = [row for row in rows if row["id"] < stored[-6]] if fault == "half" and stored[6:] else rows
        link = b""
        if self._kind == "result pages":
            rows = [row for row in rows if row["id"] > int(request.query.get("after", 0))]
            rows, rest = rows[:_CARDS_ON_A_PAGE], rows[_CARDS_ON_A_PAGE:]
            link = b'<a class="next" href="?after=%d">Next</a>' % rows[-1]["id"] if rest else b""
        body = written(FORMATS[self._kind], rows).replace(b"</main>", link + b"</main>")
        # In the middle of a record, and not at the very end of one, where nothing could show it.
        cuts = [found.start() + 2 for found in re.finditer(rb"900|850", body)][1:]
        end = self.dice.choice(cuts) if fault == "cut" and cuts else None
        headers = {
            "Last-Modified": format_datetime(datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=number))
        }
        return reply_of(request, body[:end], edition=body, has_length=False, headers=headers)

    def _whole_with_an_etag(self, request):
        body = json.dumps({"items": self._api.rows}).encode()
        etag = f'"{zlib.crc32(body)}"'
        return (
            Reply(status=304)
            if request.headers["If-None-Match"] == etag
            else Reply(body, headers={"ETag": etag})
        )

    def _put(self, row):
        """Where there are no times, an edit can be undone to the byte."""
        rows = self._api.rows
        if self._kind == "incremental":
            row, rows = (
                row | {"updated_at": stamp(next(self._ticks))},
                [r for r in rows if r["id"] != row["id"]],
            )
            self._api.rows = [*rows, row]
        else:
            self._api.rows = sorted([row, *(r for r in rows if r["id"] != row["id"])], key=lambda r: r["id"])
        self._served.add(json.dumps(row, sort_keys=True))
        self._note(row["id"], row["rent"])

    def _note(self, item_id, rent):
        self._truth[str(item_id)].append(rent)
        self._editions.append(list(self._api.rows))

    def add(self):
        self._put({"id": next(self._ticks), "rent": 900, "updated_at": ""})

    def edit(self):
        if self._api.rows:
            row = self.dice.choice(self._api.rows[:2])
            self._put(row | {"rent": 1750 - row["rent"]})

    def remove(self):
        if self._api.rows and self._kind != "incremental":
            self._gone.append(self._api.rows.pop(self.dice.randrange(len(self._api.rows))))
            self._note(self._gone[-1]["id"], None)

    def relist(self):
        if self._gone:
            self._put(self._gone.pop())

    def change(self):
        for _ in range(self.dice.randint(0, 3)):
            self.dice.choice([self.add, self.edit, self.edit, self.remove, self.relist])()

    def run(self, fault=None, at=None):
        """Says whether the fault struck, which it does not past the run's last call."""
        world, budget, overtaken = self._world, Budget(), []

        def overtake():
            self._source_fault = None
            for _ in range(self.dice.randint(1, 2)):
                self.change()
                self.run()
            overtaken.append(world.state(self._name))

        world.wait(minutes=16)  # so that any lease has lapsed
        strike = Strike(fault, at, cut_short=budget.deadline.cancel, overtake=overtake)
        runtime = replace(world.runtime, store=struck(world.store, self._variables, strike))
        with suppress(StoreError):
            for report in Tick(runtime, budget, only=[self._name], force=True).run("test").sources:
                assert not report.error or report.error.kind in ("store", "stalled"), report.error
        for left in overtaken:
            state = world.state(self._name)
            assert state.epoch > left.epoch or state.cursor == left.cursor, "a late runner saved its cursor"
        self._check_events()
        return strike.has_struck

    def go_through_faults(self):
        for _ in range(self.dice.randint(2, 5)):
            self.change()
            if self._kind in FORMATS and self._source_faults_left and self.dice.random() < 0.6:
                self._begin_a_fault_of_the_source()
            self.run(self.dice.choice(FAULTS), self.dice.randrange(3, 24))
            self._source_fault = None

    def _begin_a_fault_of_the_source(self):
        """Such a reply is known only by comparison with good ones, so the store first catches up."""
        fault = self._source_faults_left.pop(self.dice.randrange(len(self._source_faults_left)))
        if fault == "stale" and self._kind == "result pages":  # pages have no one date
            return
        self._stale_edition = len(self._editions) - 1
        self.add(), self.edit()
        self.settle(), self.run()
        self._settled = {row["id"] for row in self._api.rows}
        if fault != "stale":
            self.change()
        self._source_fault = fault

    def settle(self):
        """Once the faults stop, the store comes to equal the source."""
        wanted = {str(row["id"]): self._of_the_row(row) for row in self._api.rows}
        for _ in range(_RUNS_TO_SETTLE):
            self.run()
            heads = self._world.listings(self._name)
            stored = {
                head.source_item_id: self._of_the_listing(head) for head in heads if head.type != "removed"
            }
            if stored == wanted:
                return
        raise AssertionError(f"the store has {stored}, and the source {wanted}")

    def _of_the_row(self, row):
        return row["rent"] if self._kind in FORMATS else row

    def _of_the_listing(self, listing):
        return _rent_in(listing) if self._kind in FORMATS else json.loads(listing.raw)

    def _check_events(self):
        """Each version is one event, tells of something that really happened, and never changes or goes."""
        listings, events = self._world.store.listings, {}
        for head in listings.scan(self._name):
            versions = [*listings.history(head), head]
            assert [version.version for version in versions] == list(range(1, head.version + 1))
            assert [version.type == "new" for version in versions] == [True] + [False] * (head.version - 1)
            for old, new in pairwise(versions):
                assert old.epoch <= new.epoch, "a late runner replaced a newer version"
                assert (old.type == "removed") == (new.type == "relisted")
                assert new.type != "changed" or new.raw != old.raw, "an event was doubled"
            for version in versions:
                assert (
                    self._kind in FORMATS
                    or json.dumps(json.loads(version.raw), sort_keys=True) in self._served
                )
                assert events.setdefault(version.event_id, version) is version
            told = [None if version.type == "removed" else _rent_in(version) for version in versions]
            truth = iter(self._truth[head.source_item_id])
            is_true = all(rent in truth for rent, _ in itertools.groupby(told))
            assert is_true, f"a false event: {told} of {self._truth[head.source_item_id]}"
        assert self._events.items() <= events.items(), "an event was changed or lost"
        self._events = events


def _rent_in(listing):
    view = view_of(listing.raw, listing.media_type, listing.fields)
    return int(view["rent"])


def go_through(story, store, seeds):
    """Reports every seed that fails, since a soak takes too long to repeat for each."""
    failures = []
    for seed in seeds:
        try:
            schedule = story(store, seed)
            schedule.go_through_faults()
            schedule.settle()
        except AssertionError as error:
            failures.append(f"seed {seed}: {error}")
            if not SOAK:
                raise AssertionError(failures[0]) from error
    assert not failures, "\n".join(failures)
