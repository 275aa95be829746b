"""Tasks in an SQS standard queue."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from collector.model.errors import ConfigError, QueueError
from collector.schedule.queues.protocols import Delivery, Outgoing
from collector.stores.aws.clients import client, reason

_BATCH = 10


class SqsQueue:
    """A standard queue, by name or URL."""

    longest_delay_seconds = 900

    def __init__(self, name_or_url: str) -> None:
        if name_or_url.endswith(".fifo"):
            raise ConfigError("a FIFO queue cannot delay one message and not another. Use a standard queue")
        self._name = name_or_url

    @cached_property
    def _url(self) -> str:
        if "://" in self._name:
            return self._name
        return str(self._call("get_queue_url", QueueName=self._name)["QueueUrl"])

    @property
    def advice_on_sharing(self) -> str:
        return f"another store seems to use the queue {self._name}, and loses this task. Give each its own"

    def check(self) -> str:
        waiting = "ApproximateNumberOfMessages"
        reply = self._call("get_queue_attributes", QueueUrl=self._url, AttributeNames=[waiting])
        return f"{self._url}, with about {reply['Attributes'][waiting]} waiting"

    def send(self, tasks: Sequence[Outgoing]) -> dict[str, str]:
        unsent: dict[str, str] = {}
        for start in range(0, len(tasks), _BATCH):
            entries = [
                {"Id": task.id, "MessageBody": task.dump().decode(), "DelaySeconds": delay}
                for task, delay in tasks[start : start + _BATCH]
            ]
            try:
                reply = self._call("send_message_batch", QueueUrl=self._url, Entries=entries)
            except QueueError as error:
                return unsent | {task.id: str(error) for task, _ in tasks[start:]}
            # Entries fail one by one, under status 200.
            for failure in reply.get("Failed", ()):
                unsent[failure["Id"]] = (
                    f"the queue refused the task: {failure.get('Message') or failure['Code']}"
                )
        return unsent

    def receive(self, most: int, wait_seconds: int) -> list[Delivery]:
        if not most:
            return []
        reply = self._call(
            "receive_message",
            QueueUrl=self._url,
            MaxNumberOfMessages=min(most, _BATCH),
            WaitTimeSeconds=wait_seconds,
        )
        return [Delivery(each["Body"].encode(), each["ReceiptHandle"]) for each in reply.get("Messages", ())]

    def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        for delivery in deliveries:
            self._call("delete_message", QueueUrl=self._url, ReceiptHandle=delivery.receipt)

    def reject(self, delivery: Delivery) -> None:
        """Left alone, it comes back until the queue's own policy moves it to the dead letters."""

    def close(self) -> None:
        """The client belongs to the process."""

    def _call(self, operation: str, **request: Any) -> Any:
        try:
            return getattr(client("sqs"), operation)(**request)
        except (BotoCoreError, ClientError) as error:
            raise QueueError(f"could not use the queue {self._name}: {reason(error)}") from error
