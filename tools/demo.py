"""make run, where there is no sources.toml: collects from the demo site into a store of its own."""

import json
import re
import sys
from contextlib import closing, suppress
from pathlib import Path

from collector.cli.main import main as collector
from collector.model.listing import Listing
from collector.model.times import utc_now
from collector.stores.local.store import is_local_store, open_local_store
from tools.demo_site import demo_site, demo_sources

STORE = Path(".collector-demo")
CONFIG = STORE / "sources.toml"

_NEXT = f"""
Next:
  make run    # polls again: a new listing, a price cut and a removal
  .venv/bin/collector status --store {STORE}
  .venv/bin/collector changes old-town-lets --store {STORE} | head -n 5
  .venv/bin/collector export --store {STORE} | head -n 1
  cat {CONFIG}    # then write your own ./sources.toml"""


def main() -> int:
    # Each run is a day later on the site.
    day, began = sum(listing.type == "removed" for listing in _stored()) + is_local_store(STORE), utc_now()
    # The same port as last time, since a new URL would drop the cursors.
    last_port = re.search(r"127\.0\.0\.1:(\d+)", CONFIG.read_text()) if CONFIG.exists() else None
    with demo_site(int(last_port[1]) if last_port else 0, day) as port:
        STORE.mkdir(exist_ok=True)
        CONFIG.write_text(demo_sources("127.0.0.1", port))
        action = (
            "Polling the demo site a day later"
            if day
            else "No sources.toml here: collecting from a demo site"
        )
        print(f"{action}, at http://127.0.0.1:{port}\n")
        if code := collector(["run", "--force", "--config", str(CONFIG), "--store", str(STORE)]):
            return code
    listings = _stored()
    twice = len(listings) - len({listing.url for listing in listings})
    print(f"\n{STORE} holds {len(listings)} listings, {twice} of them stored twice. The latest events:")
    for listing in [listing for listing in listings if listing.at >= began][-3:]:
        print(_described(listing))
    print(_NEXT)
    return 0


def _stored() -> list[Listing]:
    if not is_local_store(STORE):
        return []
    with closing(open_local_store(STORE)) as store:
        return [listing for source in store.sources.all() for listing in store.listings.scan(source.id)]


def _described(listing: Listing) -> str:
    record, cut = json.loads(listing.raw), json.loads(listing.diff or "{}").get("rent")
    was = f", was {cut['old']:,}" if cut else ""
    return f"  {listing.type:<8} {record['id']}  {record['title']}, {record['rent']:,} a month{was}"


if __name__ == "__main__":
    with suppress(BrokenPipeError):  # as under `make run | head`
        sys.exit(main())
