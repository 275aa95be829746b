"""Opens the queue that a user names."""

import os
from contextlib import AbstractContextManager, closing
from typing import NamedTuple

from collector.app.opening import stack_output
from collector.config.secrets import look_up_secret
from collector.model.errors import ConfigError
from collector.model.secrets import with_secrets
from collector.schedule.queues.protocols import Queue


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
