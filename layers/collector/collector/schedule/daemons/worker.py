"""Works tasks off a queue, many at once. Only the calling thread receives and acknowledges them."""

import uuid
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from aws_lambda_powertools import Logger

from collector.model.errors import QueueError, StoreError
from collector.model.task import Task
from collector.runtime.budget import Budget, Stop
from collector.runtime.environment import Runtime
from collector.schedule.daemons.heartbeat import Heartbeat
from collector.schedule.logs import log_tasks
from collector.schedule.queues.protocols import Delivery, Queue
from collector.schedule.tick import WORKERS, Tick, is_undone

# Short, since finished work is acknowledged and a stop noticed only between two polls.
_BUSY_POLL_SECONDS, _IDLE_POLL_SECONDS = 1, 3


class Worker:
    """The worker daemon's loop."""

    def __init__(
        self, runtime: Runtime, queue: Queue, timeout: float, stop: Stop, logger: Logger, heartbeat: Heartbeat
    ) -> None:
        self._runtime, self._queue, self._stop, self._logger = runtime, queue, stop, logger
        self._timeout, self._heartbeat = timeout, heartbeat
        self._queue_outage, self._store_outage = heartbeat.new_outage(), heartbeat.new_outage()
        self._running: dict[Future[bool], Delivery] = {}

    def run(self) -> None:
        with ThreadPoolExecutor(WORKERS, "collector-task") as pool:
            while self._running or not self._stop.asked.cancelled:
                self._heartbeat.beat()
                try:
                    self._acknowledge_what_is_done()
                    self._take_more(pool)
                except QueueError as error:
                    self._queue_outage.wait(error)
                    if self._stop.asked.cancelled:  # each further try would hold up the end
                        return

    def _take_more(self, pool: ThreadPoolExecutor) -> None:
        """Receives tasks and starts them. With no room it asks for none, so the queue still hears from it."""
        room = 0 if self._stop.asked.cancelled else max(0, WORKERS - len(self._running))
        if room:
            deliveries = self._queue.receive(
                room, _BUSY_POLL_SECONDS if self._running else _IDLE_POLL_SECONDS
            )
        elif self._running and not wait(self._running, _BUSY_POLL_SECONDS, FIRST_COMPLETED).done:
            deliveries = self._queue.receive(0, 0)
        else:  # Kafka drops what it has fetched when it is paused, which is not worth it for a moment
            return
        self._queue_outage.end()
        for delivery in deliveries:
            try:
                task = Task.load(delivery.body)
            except QueueError as error:
                self._logger.error("Message refused", error=str(error))
                self._queue.reject(delivery)
            else:
                self._running[pool.submit(self._do, task)] = delivery

    def _acknowledge_what_is_done(self) -> None:
        """One that cannot be acknowledged comes again, and then does nothing."""
        ended = {future: self._running.pop(future) for future in list(self._running) if future.done()}
        self._queue.acknowledge([delivery for future, delivery in ended.items() if future.result()])

    def _do(self, task: Task) -> bool:
        """Keeps the task through an outage of the store. False if the worker stopped first."""
        while not self._stop.asked.cancelled:
            run_id = str(uuid.uuid4())
            try:
                summary = Tick(self._runtime, Budget(self._timeout, self._stop), tasks=[task]).run(run_id)
            except StoreError as error:
                self._heartbeat.note_tick(run_id, None)
                self._store_outage.wait(error, source_id=task.url_id)
                continue
            self._heartbeat.note_tick(run_id, summary)
            if summary.outage:
                self._store_outage.wait(summary.outage.message, source_id=task.url_id)
                continue
            self._store_outage.end()
            log_tasks(self._logger, [task], summary, if_foreign=self._queue.advice_on_sharing)
            if not is_undone(task, summary):
                return True
        return False
