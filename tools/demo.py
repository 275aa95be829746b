"""make run and make serve, where there is no sources.toml: the demo site, with a store of its own."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from collector.app.apply import apply_sources_of
from collector.app.configuration import read_configuration
from collector.cli.main import main as collector
from collector.cli.output import warn
from collector.facts.positions import Postcodes
from collector.model.listing import Listing
from collector.model.times import utc_now
from collector.reading.history import Reading
from collector.reading.rows import event_of
from collector.runtime.budget import Budget
from collector.schedule.tick import Tick
from collector.stores.local.store import open_local_store
from collector.wiring import real_runtime
from tools.demo_site import DemoSite, demo_site, demo_sources
from tools.demo_town import HISTORY_DAYS

STORE = Path(".collector-demo")
CONFIG = STORE / "sources.toml"

# The site's port, which the stored links hold, and the day that it has reached.
_SITE = STORE / "site.json"
_OPTIONS = ("--config", str(CONFIG), "--store", str(STORE))
_DAYS_POLLED = (*range(0, HISTORY_DAYS - 5, 3), *range(HISTORY_DAYS - 4, HISTORY_DAYS + 1))
_PORTAL = "portal"
_NEXT = f"""
Next:
  make run    # polls again: a new flat, a price cut and a removal, and sends two alerts
  .venv/bin/collector list --store {STORE}
  .venv/bin/collector alerts flats --store {STORE}
  .venv/bin/collector status --store {STORE}
  .venv/bin/collector changes {_PORTAL} --store {STORE} | head -n 1
  .venv/bin/collector export {_PORTAL} --store {STORE} --format csv > flats.csv
  cat {CONFIG}    # then write your own ./sources.toml

To see the flats in the web page, with their pictures, a map and charts:
  make serve"""


def main() -> int:
    """Polls the site a day later than last time, and prints what was found."""
    with _running_site() as site:
        site.day, began = site.day + 1, utc_now()
        _remember(site)
        print(f"Polling the demo site a day later, at {site.url}\n")
        if code := collector(["run", "--force", *_OPTIONS]):
            return code
    listings = _stored()
    twice = len(listings) - len({listing.url for listing in listings})
    print(f"\n{STORE} holds {len(listings)} listings, {twice} of them stored twice.")
    print("The portal's news, with the facts that were read from its result pages:")
    for event in _portal_events(began):
        print(_described(event))
    print("\nThe alerts that the demo's webhook has received:")
    for alert in sorted(site.alerts, key=lambda alert: alert["reason"]):
        print(_described(alert["event"] | {"type": alert["reason"]}))
    print(_NEXT)
    return 0


def serve(options: list[str]) -> int:
    """Runs `collector serve` beside the site, from which the pictures come and which it goes on polling."""
    with _running_site():
        return collector(["serve", *_OPTIONS, *options])


@contextmanager
def _running_site() -> Iterator[DemoSite]:
    """Starts the site where it left off. The first time, it also collects the site's history."""
    last = json.loads(_SITE.read_text()) if _SITE.exists() else {}
    with ExitStack() as running:
        try:
            site = running.enter_context(demo_site(**last))
        except OSError as error:
            raise SystemExit(
                f"The demo site cannot listen on its port: {error.strerror}. "
                f"Stop make serve if it is running, or delete {STORE} to begin again."
            ) from None
        if not last:
            print(f"No sources.toml here: collecting {HISTORY_DAYS // 7} weeks of a demo site's history.")
            shutil.rmtree(STORE, ignore_errors=True)  # what an interrupted demo has left
            STORE.mkdir()
            CONFIG.write_text(demo_sources("127.0.0.1", site.server_port))
            _collect_history(site)
            _remember(site)
        yield site


def _collect_history(site: DemoSite) -> None:
    """Polls the past with the real engine, under a clock that runs fast. No alert is applied yet."""
    configuration, yesterday = read_configuration(CONFIG), utc_now() - timedelta(days=1)

    def clock() -> datetime:
        return yesterday - timedelta(days=HISTORY_DAYS - site.day)

    with closing(open_local_store(STORE)) as store:
        # The store keeps the invented postcodes, so no later command asks GeoNames.
        os.environ["COLLECTOR_POSTCODES"] = f"{site.url}/postcodes"
        Postcodes(store.archive, warn).centres("DE")
        runtime, site.day = replace(real_runtime(store, configuration.registry), clock=clock), 0
        apply_sources_of(configuration, store, warn, clock=clock)
        for site.day in _DAYS_POLLED:
            if failed := Tick(runtime, Budget()).run("demo").failed:
                raise SystemExit(f"The demo's source {failed[0].id} failed: {failed[0].error}")


def _remember(site: DemoSite) -> None:
    _SITE.write_text(json.dumps({"port": site.server_port, "day": site.day}))


def _stored() -> list[Listing]:
    with closing(open_local_store(STORE)) as store:
        return [listing for source in store.sources.all() for listing in store.listings.scan(source.id)]


def _portal_events(since: datetime) -> list[dict[str, Any]]:
    with closing(open_local_store(STORE)) as store:
        portal = store.sources.get(_PORTAL)
        found = [event_of(*each) for each in Reading(store, [portal] if portal else []).events(since)]
    return sorted(found, key=lambda event: event["type"])


def _described(event: dict[str, Any]) -> str:
    facts, before = event["facts"], event.get("previous_facts")
    rooms = f"{facts['rooms']} room" + ("" if facts["rooms"] == 1 else "s")
    price = f"{facts['price']:>5,} {facts['currency']} a {facts['period']}"
    was = f", was {before['price']:,}" if before else ""
    return f"  {event['type']:<9} {facts['title']:<32} {rooms:<7} {facts['area']:>5} m²  {price}{was}"


if __name__ == "__main__":
    with suppress(BrokenPipeError):  # as under `make run | head`
        sys.exit(serve(sys.argv[2:]) if sys.argv[1:2] == ["serve"] else main())
