"""Tasks in a Kafka topic, keyed by source."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from collector.model.deadline import Deadline
from collector.model.errors import ConfigError, OutOfTime, QueueError
from collector.schedule.queues.protocols import Delivery, Outgoing

TOPIC = "scraping-tasks"
GROUP = "collector-workers"
_TOPIC_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")
_PATIENCE_SECONDS = 10
_SECONDS_TO_LEAVE = 2
# A signal's handler cannot run during a poll.
_LONGEST_POLL_SECONDS = 0.5
# Each is read from KAFKA_ and its name in capitals, with underscores.
_SETTINGS = (
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
)
# These pass by themselves, when the group has settled.
_REBALANCING = (
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError._ASSIGNMENT_LOST,
)
# These say more than the broken connections that follow them.
_REFUSALS = (KafkaError._AUTHENTICATION, KafkaError._SSL)


def settings_from(variables: Mapping[str, str], resolve: Callable[[str], str]) -> dict[str, Any]:
    if not variables.get("KAFKA_BROKERS", "").strip():
        raise ConfigError("--queue kafka needs KAFKA_BROKERS, as KAFKA_BROKERS=kafka:9092")
    given = {name: variables.get(f"KAFKA_{name.upper().replace('.', '_')}") for name in _SETTINGS}
    settings = {name: resolve(value) for name, value in given.items() if value}
    if "sasl.username" in settings and not settings.get("security.protocol", "").upper().startswith("SASL"):
        raise ConfigError("KAFKA_SASL_USERNAME would go unused. Set KAFKA_SECURITY_PROTOCOL=SASL_SSL")
    if settings.get("security.protocol", "").upper().startswith("SASL") and "sasl.mechanism" not in settings:
        raise ConfigError("SASL needs KAFKA_SASL_MECHANISM: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
    return {"bootstrap.servers": variables["KAFKA_BROKERS"], **settings}


class KafkaQueue:
    """A producer and a consumer of one topic. No call waits for a silent broker without a limit."""

    longest_delay_seconds = 0

    def __init__(self, settings: dict[str, Any], topic: str | None = None, group: str | None = None) -> None:
        self._topic, self._group = TOPIC if topic is None else topic, GROUP if group is None else group
        if not _TOPIC_NAME.fullmatch(self._topic):
            raise ConfigError("--topic takes up to 249 ASCII letters, digits, dots, dashes and underscores")
        if not (self._group.strip() and self._group.isprintable()):
            raise ConfigError(f"--group needs a name, such as {GROUP}")
        self._brokers = settings["bootstrap.servers"]
        # librdkafka would write its own lines, in no JSON, for each attempt to reconnect.
        silent = logging.Logger("kafka")
        silent.addHandler(logging.NullHandler())
        self._settings = settings | {
            "logger": silent,
            "error_cb": self._note_error,
            "allow.auto.create.topics": False,
            "socket.timeout.ms": _PATIENCE_SECONDS * 1000,
            # So that a broker which is back is found within one attempt.
            "reconnect.backoff.max.ms": 2000,
        }
        # Why a connection last failed, which says more than the timeout that a call then meets.
        self._cause: KafkaError | None = None
        # The client also complains of what it mends by itself, so only a check tells of an outage.
        self._needs_a_check = True
        # A failure of the consumer that has not been raised yet.
        self._failure: KafkaError | None = None
        self._is_paused = False
        # For each partition, the offsets that were handed out, and whether their work is done.
        self._offsets: dict[int, dict[int, bool]] = defaultdict(dict)
        try:
            self._producer = Producer(
                self._settings | {"acks": "all", "message.timeout.ms": _PATIENCE_SECONDS * 1000}
            )
        except KafkaException as error:
            raise ConfigError(f"the KAFKA_ variables are wrong: {error.args[0].str()}") from None

    @property
    def advice_on_sharing(self) -> str:
        return (
            f"another store seems to use the topic {self._topic}, and loses this task if its workers are in "
            f"the group {self._group} too. Give each store its own --topic and --group"
        )

    def check(self) -> str:
        # Of all topics: asking for one by name can make a broker create it.
        with self._errors():
            topic = self._producer.list_topics(timeout=_PATIENCE_SECONDS).topics.get(self._topic)
        self._producer.poll(0)  # or old complaints would be taken for the cause of the next failure
        self._cause = None
        if topic is None or topic.error:
            raise QueueError(
                f"Kafka at {self._brokers} has no topic {self._topic} that this user may see. "
                "Create it, with a partition or more for each worker"
            )
        return f"{self._topic} at {self._brokers}, with {len(topic.partitions)} partitions"

    def send(self, tasks: Sequence[Outgoing]) -> dict[str, str]:
        self.check()
        unsent = {task.id: "Kafka did not confirm the task in time" for task, _ in tasks}

        def on_delivery(task_id: str, error: KafkaError | None, message: object) -> None:
            if error is None:
                del unsent[task_id]
            elif error.code() != KafkaError._MSG_TIMED_OUT:
                unsent[task_id] = f"Kafka refused the task: {error.str()}"

        with self._errors():
            for task, _ in tasks:
                self._producer.produce(
                    self._topic, task.dump(), task.url_id, on_delivery=partial(on_delivery, task.id)
                )
            self._producer.flush(_PATIENCE_SECONDS + 1)
        return dict(unsent)

    def receive(self, most: int, wait_seconds: int) -> list[Delivery]:
        """Receives up to `most` tasks.

        With no room it polls all the same, since a rebalance waits for every member of the group.
        """
        if self._needs_a_check:
            Deadline().call(self.check)  # in another thread, so that this one can take a signal
            self._needs_a_check, self._failure = False, None
        deliveries: list[Delivery] = []
        with self._errors():
            self._set_paused(not most)
            seconds = min(wait_seconds, _LONGEST_POLL_SECONDS)
            while not self._failure and (message := self._consumer.poll(seconds)) is not None:
                if message.error():
                    self._failure = message.error()
                    break
                self._offsets[message.partition()][message.offset()] = False
                deliveries.append(Delivery(message.value() or b"", (message.partition(), message.offset())))
                if len(deliveries) >= most:
                    break
                seconds = 0
            if self._failure and not deliveries:
                self._needs_a_check = True
                raise KafkaException(self._failure)
        return deliveries

    def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        """Marks tasks as done.

        An offset speaks for all before it, so it is committed only when they are done too.

        Waiting for a commit would be waiting without a limit, so `receive` raises its failure.
        """
        ends: dict[int, int] = {}
        for partition, offset in (delivery.receipt for delivery in deliveries):
            offsets = self._offsets[partition]
            if offset in offsets:  # or the partition has gone to another worker
                offsets[offset] = True
            while offsets and offsets[first := min(offsets)]:
                del offsets[first]
                ends[partition] = first + 1
        if ends:
            with self._errors():
                self._consumer.commit(
                    offsets=[TopicPartition(self._topic, *end) for end in ends.items()], asynchronous=True
                )

    def reject(self, delivery: Delivery) -> None:
        """Kafka has no dead letters, and the topic keeps the message."""
        self.acknowledge([delivery])

    def close(self) -> None:
        """Finishes the commits and leaves the group. A broker that is silent drops this member later."""
        if "_consumer" in vars(self):
            with suppress(KafkaException, OutOfTime):
                Deadline(_SECONDS_TO_LEAVE).call(self._consumer.close)

    @cached_property
    def _consumer(self) -> Any:
        consumer = Consumer(
            self._settings
            | {
                "group.id": self._group,
                "enable.auto.commit": False,
                "on_commit": self._note_commit,
                "auto.offset.reset": "earliest",
                "session.timeout.ms": _PATIENCE_SECONDS * 1000,
            }
        )
        consumer.subscribe([self._topic], on_assign=self._take, on_revoke=self._give_up, on_lost=self._lose)
        return consumer

    def _set_paused(self, is_paused: bool) -> None:
        if is_paused != self._is_paused:
            (self._consumer.pause if is_paused else self._consumer.resume)(self._consumer.assignment())
            self._is_paused = is_paused

    def _take(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        if self._is_paused:
            consumer.assign(partitions)  # only then can they be paused
            consumer.pause(partitions)

    def _give_up(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        for each in partitions:
            self._offsets.pop(each.partition, None)
        if self._is_paused:  # or one that comes back later would still be paused, for good
            with suppress(KafkaException, RuntimeError):  # the latter while the consumer closes
                consumer.resume(partitions)

    def _lose(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        """The first sign of a broker that is silent."""
        self._needs_a_check = True
        self._give_up(consumer, partitions)

    def _note_commit(self, error: KafkaError | None, partitions: list[TopicPartition]) -> None:
        errors = filter(None, [error, *(each.error for each in partitions)])
        self._failure = next((each for each in errors if each.code() not in _REBALANCING), self._failure)

    def _note_error(self, error: KafkaError) -> None:
        if error.code() in (KafkaError._ALL_BROKERS_DOWN, *_REFUSALS):
            self._needs_a_check = True
        is_outranked = self._cause and self._cause.code() in _REFUSALS
        # Its count of brokers is wrong, as in "0/2 brokers are down", and it names no cause.
        if error.code() != KafkaError._ALL_BROKERS_DOWN and not is_outranked:
            self._cause = error

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            self._producer.poll(0)
            cause = error.args[0]
            if cause.code() in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError._ALL_BROKERS_DOWN):
                why = self._cause.str() if self._cause else f"no answer in {_PATIENCE_SECONDS} s"
            else:
                why = cause.str()
            raise QueueError(f"could not use Kafka at {self._brokers}: {why}") from error
