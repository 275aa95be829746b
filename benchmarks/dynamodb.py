"""Collector beside a plain loop of boto3 conditional puts: listings a second, and the bill for a poll."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from statistics import median
from typing import Any, NamedTuple

import boto3
import requests
import time_machine

from benchmarks import stack
from benchmarks.listings import listing, repetitive_listing
from benchmarks.meter import Meter, Units
from benchmarks.portals import portal
from benchmarks.server import PAGE
from benchmarks.support import listing_server, print_table, print_verdicts, verdict
from collector.model.times import utc_now
from collector.stores.aws.clients import client

_LISTINGS = 2000
_DELAY_SECONDS = 0.005
_PAGING = {"kind": "next_url", "path": "next"}
_NEVER = 10**6


class _Poll(NamedTuple):
    """A poll of 100 listings, and the share of the loop's bill that it may cost."""

    name: str
    share: float
    has_a_new_one: bool = True
    keys: dict[str, Any] = {}  # noqa: RUF012 - it is only read
    record: Callable[[int], bytes] = listing


_POLLS = (
    _Poll("One is new", 20),
    _Poll("One is new, and it compresses to under 1 KB", 20, record=repetitive_listing),
    _Poll("One is new, with track_changes", 15, keys={"track_changes": True}),
    _Poll("None is, and there is no ETag", 32.7, has_a_new_one=False),
)


def plain_loop(dynamodb: Any, table: str, url: str | None) -> None:
    with requests.Session() as session:
        while url:
            page = session.get(url, timeout=30).json()
            for record in page["items"]:
                item = {"source_id": "loop", "source_item_id": str(record["id"]), "raw": json.dumps(record)}
                with suppress(dynamodb.exceptions.ConditionalCheckFailedException):
                    dynamodb.put_item(
                        TableName=table,
                        Item={name: {"S": value} for name, value in item.items()},
                        ConditionExpression="attribute_not_exists(source_id)",
                    )
            url = page.get("next")


def main(rounds: int) -> None:
    with stack.database():
        plain = boto3.client("dynamodb")
        meter = Meter(plain, client("dynamodb"), delay_seconds=_DELAY_SECONDS)
        bills = list(_poll_bills(plain, meter))
        meter.stop_counting()
        rates = _rates(plain, rounds)
    rows = [(case, rates[case, "Collector"], rates[case, "loop"]) for case in ("All new", "All known")]
    print_table(
        f"Listings a second: medians of {rounds}",
        ("", "Collector", "The loop"),
        [(c, round(a), round(b)) for c, a, b in rows],
    )
    print_table(
        "The bill for a poll of 100 listings",
        ("", "Write units", "Read units", "The loop's write units"),
        [
            (poll.name, f"{ours.writes:g}", f"{ours.reads:g}", f"{loop.writes:g}")
            for poll, ours, loop in bills
        ],
    )
    print_verdicts(
        [
            *(
                verdict(f"Listings a second, {case.lower()}", ours / loop, least=least)
                for (case, ours, loop), least in zip(rows, (3, 20), strict=True)
            ),
            *(
                verdict(
                    f"The loop's bill, to ours: {poll.name}", loop.dollars / ours.dollars, least=poll.share
                )
                for poll, ours, loop in bills
            ),
        ]
    )


def _rates(plain: Any, rounds: int) -> dict[tuple[str, str], float]:
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    with listing_server(_LISTINGS) as url:
        for _ in range(rounds + 1):  # the first only warms Java up
            runtime, variables = stack.new_stack()
            stack.add(runtime, stack.json_source("acme", url, paging=_PAGING))
            for case in ("All new", "All known"):
                began = time.perf_counter()
                stack.tick(runtime, force=True)
                between = time.perf_counter()
                plain_loop(plain, variables["LISTINGS_TABLE"], url)
                seconds[case, "Collector"].append(between - began)
                seconds[case, "loop"].append(time.perf_counter() - between)
            if _count(plain, variables["LISTINGS_TABLE"]) != 2 * _LISTINGS:
                raise SystemExit("Not every listing was stored once by each.")
    return {key: _LISTINGS / median(times[1:]) for key, times in seconds.items()}


def _count(plain: Any, table: str) -> int:
    """Of the listings, and not of the entries that share their table."""
    pages = plain.get_paginator("scan").paginate(TableName=table, ProjectionExpression="source_id")
    return sum(item["source_id"]["S"] in ("acme", "loop") for page in pages for item in page["Items"])


def _poll_bills(plain: Any, meter: Meter) -> Iterator[tuple[_Poll, Units, Units]]:
    """Collector's and the loop's. Each poll comes at its slot, so the index and the tick count too."""
    for poll in _POLLS:
        runtime, variables = stack.new_stack()
        with portal(polls_to_a_new_one=_NEVER) as host, time_machine.travel(utc_now()) as traveller:
            host.record = poll.record
            stack.add(runtime, stack.json_source("acme", url := f"{host.url}/json/acme", **poll.keys))
            plain_loop(plain, variables["LISTINGS_TABLE"], url)
            # Ten polls first, so that the journal has its full size.
            for is_measured in [False] * 10 + [True]:
                host.requests["/json/acme"] += _NEVER * (is_measured and poll.has_a_new_one)
                meter.take()
                totals = stack.tick(runtime).totals
                traveller.shift(timedelta(minutes=32))
            if (totals["fetched"], totals["new"]) != (PAGE, poll.has_a_new_one):
                raise SystemExit("The poll did not find what it was meant to.")
            ours = meter.take()
            plain_loop(plain, variables["LISTINGS_TABLE"], url)
            yield poll, ours, meter.take()
