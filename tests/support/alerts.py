"""Portals whose flats a test can change, alerts on them, and a receiver that keeps what it is sent."""

import json
import threading
from pathlib import Path

from collector.alerts.applying import apply_alerts
from collector.alerts.checking import checked_alerts
from collector.alerts.standing import standings_of
from collector.alerts.stored import stored_alerts
from tests.support.site import Reply

FACTS = {name: name for name in ("title", "address", "price", "area", "rooms")} | {
    "period": {"value": "month"}
}
KEYS = {"records": "items", "id": "id", "link": "link", "rate": "1000/s", "country": "DE", "facts": FACTS}


def a_flat(number, **fields):
    """Two portals that list the same number list the same flat."""
    address = f"Kastanienallee {number}, 10435 Berlin"
    return {"title": f"Flat {number}", "address": address, "price": 1000, "area": 50, "rooms": 2} | fields


class Portal:
    def __init__(self, site, name, host=None):
        self.name, self.rows, self.status = name, {}, 200
        self.link = f"https://{host or name}.example/flat/"
        self.url = site.serve(
            f"/{name}", lambda request: Reply({"items": [*self.rows.values()]}, self.status)
        )
        self.keys = {"url": self.url, **KEYS, "track_changes": True}

    def put(self, *numbers, item_id=None, **fields):
        for number in numbers:
            own = item_id or number
            self.rows[own] = {"id": own, "link": f"{self.link}{own}"} | a_flat(number, **fields)


class Receiver:
    """A webhook, or with `kind` an ntfy topic. It answers with `trouble`, a reply or a route, while there is one."""

    def __init__(self, site, path="/hook", kind="webhook"):
        self.taken, self.tries, self.trouble = [], 0, None
        self.entry = {"kind": kind, "url": site.serve(path, self._answer)}
        self._lock = threading.Lock()

    def _answer(self, request):
        with self._lock:
            self.tries += 1
        if reply := self.trouble(request) if callable(self.trouble) else self.trouble:
            return reply
        self.taken.append(request)
        return Reply(b"ok")

    @property
    def bodies(self):
        return [json.loads(request.body) for request in self.taken]

    @property
    def told(self):
        return [(body["reason"], body["event"]["source_item_id"]) for body in self.bodies]


def set_alerts(world, **tables):
    tables = {name: {"allow_private": ["127.0.0.1"], **table} for name, table in tables.items()}
    wanted = checked_alerts(Path("sources.toml"), tables, world.store.sources.all())
    return apply_alerts(world.store, wanted, world.now())


def standing(world, name="cheap", number=0):
    return standings_of(world.store, stored_alerts(world.store.archive)[name])[number]


def watch(world, *portals, to, source_keys=(), **keys):
    """Makes the alert `cheap`, and runs each portal's first pass."""
    world.define_all({portal.name: portal.keys | dict(source_keys) for portal in portals})
    set_alerts(world, cheap={"to": [receiver.entry for receiver in to], **keys})
    return poll(world)


def poll(world, seconds=float("inf")):
    world.wait(seconds=1)
    return world.tick(seconds, force=True)
