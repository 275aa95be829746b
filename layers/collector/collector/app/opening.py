"""Opens the store and the queue that a user names."""

import math
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from typing import NamedTuple

from collector.config.secrets import look_up_secret
from collector.model.errors import ConfigError, StoreError
from collector.model.secrets import with_secrets
from collector.schedule.queues.protocols import Queue
from collector.stores.locations import exists, is_stack, open_location, stack_name
from collector.stores.protocols import Store
from collector.upgrade import upgrade


@contextmanager
def open_store(
    location: str, *, create: bool = False, writes: bool = False, patience: float = math.inf
) -> Iterator[Store]:
    """Opens a store, and upgrades it if an earlier release wrote it.

    A stack is upgraded only for a caller that `writes` to it, since a reader may not be allowed to.
    """
    if not (create or exists(location)):
        raise ConfigError(
            f"no store at {location}. Start one with collector run, or name another with --store"
        )
    with closing(open_location(location, patience=patience)) as opened:
        if create or writes:
            upgrade(opened)
        elif not is_stack(location):
            with suppress(StoreError):  # a folder that cannot be written can still be read
                upgrade(opened)
        yield opened


def open_read_only(location: str) -> Store:
    """Opens a store without upgrading it or writing anything. The caller closes it."""
    if not exists(location):
        raise ConfigError(f"no store at {location}. Start one with collector run")
    return open_location(location, read_only=True)


def stack_output(location: str, output: str) -> str | None:
    """One of a stack's outputs, if it has that one. A folder has none."""
    if (name := stack_name(location)) is None:
        return None
    from collector.stores.aws.store import stack_outputs

    return stack_outputs(name).get(output)


class QueueName(NamedTuple):
    """A queue as a user names it: sqs, sqs:NAME or kafka, with Kafka's topic and group."""

    name: str
    topic: str | None = None
    group: str | None = None


def open_queue(queue: QueueName, location: str) -> AbstractContextManager[Queue]:
    name, topic, group = queue
    kind, _, which = name.partition(":")
    if kind == "sqs":
        from collector.schedule.queues.sqs import SqsQueue

        if address := which or stack_output(location, "TaskQueue"):
            return closing(SqsQueue(address))
        raise ConfigError(
            f"{location} has no queue of its own. Name one, as --queue sqs:NAME, or deploy with FanOut=sqs"
        )
    if name != "kafka":
        raise ConfigError(f'--queue is sqs, sqs:NAME or kafka, and not "{name}"')
    try:
        from collector.schedule.queues.kafka import KafkaQueue, settings_from
    except ImportError:
        raise ConfigError("Kafka needs an extra. Install it with: pip install '.[kafka]'") from None
    settings = settings_from(os.environ, lambda value: with_secrets(value, look_up_secret))
    return closing(KafkaQueue(settings, topic, group))
