"""What the engine needs of a queue. Delivery may be late, repeated, out of order, or not at all.

Every method raises QueueError when the queue fails.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from collector.model.task import Task


class Outgoing(NamedTuple):
    """A task to send, and how long to hold it back."""

    task: Task
    delay_seconds: int


class Delivery(NamedTuple):
    """A message that has been received."""

    body: bytes
    # What the queue knows it by.
    receipt: Any


class Queue(Protocol):
    """A queue of tasks."""

    # How long a task can be held back. With 0, it is sent only once it is due.
    longest_delay_seconds: int

    @property
    def advice_on_sharing(self) -> str:
        """What to tell a user whose worker has received another store's task."""

    def check(self) -> str:
        """Says what it reached. Any thread may call it."""

    def send(self, tasks: Sequence[Outgoing]) -> dict[str, str]:
        """Returns the reason for each task id that the queue did not confirm."""

    def receive(self, most: int, wait_seconds: int) -> list[Delivery]:
        """A worker that has no room goes on calling it, with a `most` of 0, to keep its place."""

    def acknowledge(self, deliveries: Sequence[Delivery]) -> None:
        """After the work. Deliveries may be acknowledged in any order."""

    def reject(self, delivery: Delivery) -> None:
        """For a message that no worker will be able to read."""

    def close(self) -> None:
        """Takes a moment at most, even if the queue is silent."""
