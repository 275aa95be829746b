"""The state and health of a store's sources."""

from collections.abc import Sequence
from typing import Any

from collector.collect.health.replies import load_reply
from collector.collect.health.status import Status, every_status, progress_of_each, status_of
from collector.config.names import named_sources
from collector.model.times import utc_now
from collector.stores.protocols import Store


def statuses_of(store: Store, names: Sequence[str] = ()) -> list[Status]:
    """The status of each named source, or of all if none is named."""
    now = utc_now()
    if not names:
        return every_status(store, now)
    return [status_of(store, source, now) for source in named_sources(store, names)]


def status_documents(store: Store, statuses: list[Status], *, in_full: bool) -> list[dict[str, Any]]:
    """What `collector status --json` prints. `in_full` adds the last runs, warnings and rejects."""
    pages = progress_of_each(store, [status.source for status in statuses])
    return [
        status.as_json()
        | ({"detail": pages[status.source.id]} if pages.get(status.source.id) else {})
        | (status.details(store.archive) if in_full else {})
        for status in statuses
    ]


def last_failed_reply(store: Store, name: str) -> dict[str, Any] | None:
    """The latest reply that failed a source, or any source of a group."""
    replies = (load_reply(store.archive, source.id) for source in named_sources(store, [name]))
    return max(filter(None, replies), key=lambda reply: reply["at"], default=None)
