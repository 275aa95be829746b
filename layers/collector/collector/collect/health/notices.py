"""Tells the alerts when a source's health has turned, or it was mended."""

import json
from datetime import timedelta
from secrets import token_hex

from collector.collect.health.status import Status
from collector.model.followup import ALERTS
from collector.model.text import digest
from collector.outbox.dispatcher import Outbox
from collector.outbox.items import Item
from collector.state import transitions
from collector.state.rows import update

# A failure that ends sooner is a blip, which nobody needs to hear of.
_FAILED_POLLS, _FAILING_TIME = 3, timedelta(hours=1)


def tell_of_health(outbox: Outbox, status: Status) -> None:
    """Queues a notice, unless the alerts know already. The state notes that last, so a crash loses none."""
    state, is_unhealthy = status.state, status.health != "healthy"
    if not (state.alerts.on_health and status.health) or state.damage:
        return
    has_lasted = state.streak.polls >= _FAILED_POLLS or state.streak.seconds >= _FAILING_TIME.total_seconds()
    if is_unhealthy != state.alerts.is_told_unhealthy and (status.health != "failing" or has_lasted):
        with outbox.reporting(ALERTS):
            outbox.enqueue(ALERTS, [health_item(status)])
            update(outbox.runtime.store.states, state, lambda state: transitions.told(state, is_unhealthy))


def health_item(status: Status) -> Item:
    line, is_unhealthy = json.dumps(status.as_json()), status.health != "healthy"
    return Item(
        id=token_hex(16), source_id=status.source.id, at=status.now, status=line, is_unhealthy=is_unhealthy
    )


def tell_of_a_mend(outbox: Outbox, status: Status) -> None:
    """Its id follows from the mend, so one that a crash makes a run find again is sent only once."""
    if status.state.alerts.on_health and (mend := status.mend):
        name = digest(status.source.id, json.dumps([mend.keys, mend.id_part], sort_keys=True), length=32)
        line = json.dumps(status.as_json() | {"health": "mended"})
        outbox.enqueue(
            ALERTS, [Item(id=name, source_id=status.source.id, at=status.now, status=line, is_a_mend=True)]
        )
