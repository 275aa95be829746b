"""The real engine over a real store, with a clock that a test can move."""

import json
import math
from dataclasses import replace
from datetime import timedelta

from collector import Connector, register
from collector.app.apply import apply_edits, plan_edits
from collector.app.erase import reset_source
from collector.collect.health.status import status_of
from collector.connectors.registry import Registry
from collector.model import rawjson
from collector.model.source import Source
from collector.model.times import utc_now
from collector.reading.rows import event_of
from collector.runtime.budget import Budget
from collector.schedule.dispatch import Dispatch
from collector.schedule.tick import Tick
from collector.wiring import real_runtime

SCRIPTS = {}
_REGISTRY = Registry()


@register("scripted")
class Scripted(Connector):
    """Runs the generator that a test gave to `World.script`."""

    url: str | None = None

    def fetch_new(self, cursor, context):
        return SCRIPTS[context.source_id](cursor, context)


def source_of(source_id, options):
    options = {"allow_private": ["127.0.0.1"], **options}
    connector, enabled = options.pop("connector", "json"), options.pop("enabled", True)
    return Source(id=source_id, connector=connector, enabled=enabled, options=options)


class World:
    def __init__(self, store):
        self.store = store
        self._ahead = timedelta()
        self._time = utc_now
        self._sources = {}
        self.runtime = replace(real_runtime(store, Registry()), clock=self.now)

    def now(self):
        return self._time() + self._ahead

    def wait(self, **duration):
        self._ahead += timedelta(**duration)

    def define(self, source_id="acme", **options):
        self.define_all({source_id: options})

    def define_all(self, sources):
        self._sources |= {source_id: source_of(source_id, options) for source_id, options in sources.items()}
        apply_edits(self.store, plan_edits(self.store, list(self._sources.values())), self.now)

    def script(self, fetch_new, source_id="acme", **options):
        SCRIPTS[source_id] = fetch_new
        self.define(source_id, connector="scripted", **options)

    def tick(self, seconds=math.inf, *, budget=None, **options):
        return Tick(self.runtime, budget or Budget(seconds), **options).run("test")

    def dispatch(self, queue, tick_every=timedelta(minutes=1), **options):
        return Dispatch(self.runtime, Budget(), queue, tick_every=tick_every, **options).run("tick-1")

    def work(self, *tasks):
        return self.tick(tasks=tasks).sources

    def stop_the_clock(self, at):
        self._time = lambda: at

    def run(self, source_id="acme", seconds=math.inf, *, budget=None):
        """Forces one source, and returns its report."""
        (report,) = self.tick(seconds, budget=budget, only=[source_id], force=True).sources
        return report

    def run_pages(self, count, source_id="acme", *, budget=None):
        """A run whose time is up once it has saved this many cursors."""
        budget, states = budget or Budget(), self.store.states
        swap, writes = states.swap, []

        def counting_swap(revision, state):
            writes.extend([state] if state.id == source_id and not (writes and state.unsettled) else [])
            if len(writes) > count:  # the first write is the claim
                budget.deadline.cancel()
            return swap(revision, state)

        states.swap = counting_swap
        try:
            return self.run(source_id, budget=budget)
        finally:
            states.swap = swap

    def run_page_by_page(self, most_runs=200):
        for runs in range(1, most_runs):
            report = self.run_pages(1)
            if report.outcome != "unfinished":
                return report, runs
        raise AssertionError("the pass never ended")

    def collect(self, site, body, **options):
        """Serves one reply to a new source, and runs it."""
        self.define(url=site.serve("/data", body), rate="1000/s", **options)
        return self.run()

    def records(self):
        return [json.loads(listing.raw) for listing in self.listings()]

    def reset(self, source_id="acme"):
        reset_source(self.store, source_id, self.now)

    def state(self, source_id="acme"):
        return self.store.states.get(source_id)

    def listings(self, source_id="acme"):
        return list(self.store.listings.scan(source_id))

    def events(self, source_id="acme"):
        listings = self.store.listings
        return [
            json.loads(rawjson.encode(event_of(version)))
            for head in listings.scan(source_id)
            for version in (*listings.history(head), head)
        ]

    def story(self, item_id, source_id="acme"):
        return [event["type"] for event in self.events(source_id) if event["source_item_id"] == str(item_id)]

    def active(self, source_id="acme"):
        return {listing.source_item_id for listing in self.listings(source_id) if listing.type != "removed"}

    def status(self, source_id="acme"):
        return status_of(self.store, self.store.sources.get(source_id), self.now())

    def ids(self, source_id="acme"):
        return {listing.source_item_id for listing in self.listings(source_id)}

    def rejects(self, report):
        """The records in the file that the report's warning names."""
        key = next(word for word in " ".join(report.warnings).split() if word.startswith("rejects/"))
        return [json.loads(line) for line in self.store.archive.get(key.rstrip(":")).splitlines()]
