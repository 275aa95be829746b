"""Opens what --config, --store and --queue name."""

import math
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from collector.config.secrets import look_up_secret
from collector.connectors.registry import Registry
from collector.model.errors import ConfigError, StoreError
from collector.model.secrets import with_secrets
from collector.schedule.queues.protocols import Queue
from collector.stores.locations import exists, folder_of, is_stack, open_location, stack_name
from collector.stores.protocols import Store
from collector.upgrade import upgrade

__all__ = [
    "exists",
    "folder_of",
    "is_stack",
    "open_queue",
    "open_store",
    "refuse_unused_kafka_names",
    "registry_for",
    "stack_queue",
]

_CONNECTORS = Path("collector_fn/connectors")


@contextmanager
def open_store(
    store: str, *, create: bool = False, writes: bool = False, patience: float = math.inf
) -> Iterator[Store]:
    """A stack is upgraded only for a command that `writes` to it, since a reader may not be allowed to."""
    if not (create or exists(store)):
        raise ConfigError(f"no store at {store}. Start one with collector run, or name another with --store")
    with closing(open_location(store, patience=patience)) as opened:
        if create or writes:
            upgrade(opened)
        elif not is_stack(store):
            with suppress(StoreError):  # a folder that cannot be written can still be read
                upgrade(opened)
        yield opened


def stack_queue(store: str) -> str | None:
    """The URL of a stack's own queue, if it fans out."""
    if (name := stack_name(store)) is None:
        return None
    from collector.stores.aws.store import stack_outputs

    return stack_outputs(name).get("TaskQueue")


def open_queue(
    name: str, store: str, *, topic: str | None = None, group: str | None = None
) -> AbstractContextManager[Queue]:
    kind, _, which = name.partition(":")
    if kind == "sqs":
        from collector.schedule.queues.sqs import SqsQueue

        if address := which or stack_queue(store):
            return closing(SqsQueue(address))
        raise ConfigError(
            f"{store} has no queue of its own. Name one, as --queue sqs:NAME, or deploy with FanOut=sqs"
        )
    if name != "kafka":
        raise ConfigError(f'--queue is sqs, sqs:NAME or kafka, and not "{name}"')
    try:
        from collector.schedule.queues.kafka import KafkaQueue, settings_from
    except ImportError:
        raise ConfigError("Kafka needs an extra. Install it with: pip install '.[kafka]'") from None
    settings = settings_from(os.environ, lambda value: with_secrets(value, look_up_secret))
    return closing(KafkaQueue(settings, topic, group))


def refuse_unused_kafka_names(args: Namespace) -> None:
    if args.queue != "kafka" and (args.topic, args.group) != (None, None):
        raise ConfigError("--topic and --group are Kafka's names. Add --queue kafka, or leave them out")


def registry_for(config: Path) -> Registry:
    """The user's connectors are beside the file, or else under the working folder."""
    beside = config.parent / _CONNECTORS
    return Registry([beside if beside.is_dir() else _CONNECTORS])
