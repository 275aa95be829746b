"""Counts what DynamoDB would bill for a client's calls, by AWS's rules, and delays each call."""

import math
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Item = dict[str, dict[str, Any]]

DOLLARS_A_WRITE_UNIT, DOLLARS_A_READ_UNIT = 0.625e-6, 0.125e-6
# The attributes that put an item in each index. An entry is one write to add, and one to take away.
_INDEXES = (("due_shard", "next_run_at"), ("at",))


@dataclass
class Units:
    writes: float = 0
    reads: float = 0

    @property
    def dollars(self) -> float:
        return self.writes * DOLLARS_A_WRITE_UNIT + self.reads * DOLLARS_A_READ_UNIT


class Meter:
    """Remembers each item written, since a read or a refused put is billed on what is stored."""

    def __init__(self, *clients: Any, delay_seconds: float = 0.0) -> None:
        self._items: dict[tuple[str, ...], Item] = {}
        self._units = Units()
        self._lock = threading.Lock()
        self._clients = clients
        for client in clients:
            client.meta.events.register("before-parameter-build.dynamodb", _remember_request)
            client.meta.events.register("before-send.dynamodb", lambda **_: time.sleep(delay_seconds))
            client.meta.events.register("after-call.dynamodb", self._count)

    def stop_counting(self) -> None:
        """It takes time, which a timed run must not be charged."""
        for client in self._clients:
            client.meta.events.unregister("after-call.dynamodb", self._count)

    def take(self) -> Units:
        """What was used since the last call."""
        units, self._units = self._units, Units()
        return units

    def _count(self, model: Any, parsed: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
        request = context["request"]
        with self._lock:
            if model.name == "PutItem":
                self._put(request["TableName"], request["Item"], is_refused="Error" in parsed)
            elif model.name == "DeleteItem":
                gone = self._items.pop(_key(request["TableName"], request["Key"]), {})
                self._units.writes += max(1, math.ceil(_size(gone) / 1024))
            elif model.name == "GetItem":
                self._read([self._items.get(_key(request["TableName"], request["Key"]), {})], request)
            elif model.name == "BatchGetItem":
                for table, wanted in request["RequestItems"].items():
                    left = parsed.get("UnprocessedKeys", {}).get(table, {}).get("Keys", ())
                    for key in (key for key in wanted["Keys"] if key not in left):
                        self._read([self._items.get(_key(table, key), {})], wanted)
            elif model.name == "Scan" or "IndexName" in request:
                self._read(parsed["Items"], request)
            elif model.name == "Query":  # billed on whole items, whatever it picks from them
                source = request["ExpressionAttributeValues"][":source"]
                keys = (_key(request["TableName"], {"source_id": source} | item) for item in parsed["Items"])
                self._read([self._items.get(key, {}) for key in keys], request)
            elif model.name not in ("CreateTable", "DescribeTable"):
                raise NotImplementedError(f"{model.name} is not metered")

    def _put(self, table: str, item: Item, *, is_refused: bool) -> None:
        old = self._items.get(_key(table, item), {})
        self._units.writes += math.ceil(max(_size(old), _size(item)) / 1024)
        if not is_refused:
            self._items[_key(table, item)] = item
            for keys in _INDEXES:
                before, after = ([each.get(name) for name in keys] for each in (old, item))
                self._units.writes += 0 if before == after else all(before) + all(after)

    def _read(self, items: Iterable[Item], request: dict[str, Any]) -> None:
        blocks = max(1, math.ceil(sum(map(_size, items)) / 4096))
        self._units.reads += blocks if request.get("ConsistentRead") else blocks / 2


def _remember_request(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    context["request"] = params


def _key(table: str, item: Item) -> tuple[str, ...]:
    return table, *(item[name]["S"] for name in ("source_id", "source_item_id") if name in item)


def _size(item: Item) -> int:
    def bytes_of(kind: str, value: Any) -> int:
        if kind in ("S", "B"):
            return len(value.encode() if kind == "S" else value)
        return math.ceil(len(value) / 2) + 1 if kind == "N" else 1

    return sum(len(name) + bytes_of(*typed) for name, value in item.items() for typed in value.items())
