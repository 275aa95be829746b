"""Tries whether a store and a queue can be used, and leaves nothing in either."""

import secrets
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from collector.app.opening import QueueName, open_queue, open_store, stack_output
from collector.model.archive import work_folder
from collector.model.errors import CollectorError, StoreError
from collector.model.state import SourceState

# No source can have this name.
_PROBE = "_check"


class CheckResult(NamedTuple):
    """Whether the store or the queue works, and what was found."""

    name: str
    ok: bool
    detail: str


def check_access(location: str, queue: QueueName | None = None) -> list[CheckResult]:
    """Tries the store, and then the queue that is named or the stack's own."""
    store = _result("store", lambda: _try_store(location))
    if queue is None and store.ok and stack_output(location, "TaskQueue"):
        queue = QueueName("sqs")
    return [store, _result("queue", partial(_try_queue, queue, location))] if queue else [store]


def _result(name: str, attempt: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult(name, True, attempt())
    except CollectorError as error:
        return CheckResult(name, False, str(error))


def _try_store(location: str) -> str:
    with open_store(location) as store:
        store.sources.get(_PROBE)
        store.listings.has_any(_PROBE)
        next(store.states.schedule(), None)
        # Refused by its condition, and so proves the right to write without writing.
        store.states.swap("absent", SourceState(id=_PROBE, revision="never"))
        key = f"{work_folder(_PROBE)}/{secrets.token_hex(8)}"
        store.archive.put(key, b"probe")
        found = store.archive.get(key)
        store.archive.delete(key)
    if found != b"probe":
        raise StoreError("the archive did not return what was written to it")
    return f"{location} can be read and written"


def _try_queue(name: QueueName, location: str) -> str:
    with open_queue(name, location) as queue:
        return queue.check()
