"""The template's tables on DynamoDB Local, and the engine over them."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from collector.app.apply import Edit, apply_edits
from collector.connectors.registry import Registry
from collector.model.report import Summary
from collector.model.source import Source
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.schedule.tick import Tick
from collector.stores.aws import clients
from collector.stores.aws.store import open_aws_store
from collector.upgrade import upgrade
from collector.wiring import real_runtime
from tools.dynamodb_local import dynamodb_local
from tools.template import create_tables


@contextmanager
def database() -> Iterator[None]:
    with dynamodb_local() as port:
        # For every service, so that none can be asked anywhere else.
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
        clients._client.cache_clear()
        yield


def new_stack() -> tuple[Runtime, dict[str, str]]:
    variables = create_tables(f"bench-{secrets.token_hex(4)}")
    upgrade(store := open_aws_store(variables))
    return real_runtime(store, Registry()), variables


def json_source(name: str, url: str, **options: Any) -> Source:
    shared = {"url": url, "records": "items", "id": "id", "allow_private": ["127.0.0.1"]}
    return Source(id=name, connector="json", options=shared | options)


def add(runtime: Runtime, *sources: Source) -> None:
    apply_edits(runtime.store, [Edit("added", source) for source in sources], runtime.clock)


def tick(runtime: Runtime, **options: Any) -> Summary:
    summary = Tick(runtime, Budget(), **options).run("bench")
    if summary.failed:
        raise SystemExit(f"A source failed: {summary.failed[0].error}")
    return summary
