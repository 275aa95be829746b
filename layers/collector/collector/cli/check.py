"""The command `check`."""

import secrets
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from collector.cli.opening import open_queue, open_store, refuse_unused_kafka_names, stack_queue
from collector.cli.output import print_json, print_table
from collector.model.archive import work_folder
from collector.model.errors import CollectorError, StoreError
from collector.model.state import SourceState

# No source can have this name.
_PROBE = "_check"


def command(args: Namespace) -> int:
    refuse_unused_kafka_names(args)
    results = [_result("store", lambda: _try_store(args.store))]
    if queue := args.queue or (results[0]["ok"] and stack_queue(args.store) and "sqs"):
        results.append(_result("queue", lambda: _try_queue(queue, args)))
    if args.json:
        print_json(results)
    else:
        rows = [(each["name"], "ok" if each["ok"] else "error", each["detail"]) for each in results]
        print_table(("check", "result", "detail"), rows, coloured={"result"})
    passed = [each["ok"] for each in results]
    return 0 if all(passed) else 1 if any(passed) else 2


def _result(name: str, attempt: Callable[[], str]) -> dict[str, Any]:
    try:
        return {"name": name, "ok": True, "detail": attempt()}
    except CollectorError as error:
        return {"name": name, "ok": False, "detail": str(error)}


def _try_store(name: str) -> str:
    with open_store(name) as store:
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
    return f"{name} can be read and written"


def _try_queue(name: str, args: Namespace) -> str:
    with open_queue(name, args.store, topic=args.topic, group=args.group) as queue:
        return queue.check()
