"""A batch of tasks from SQS as a Lambda invocation."""

from pathlib import Path
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from collector.app.stack import stack_runtime
from collector.function.invocation import emit_metrics
from collector.model.errors import QueueError
from collector.model.task import Task
from collector.runtime.budget import Budget
from collector.schedule.logs import log_tasks
from collector.schedule.tick import Tick, is_undone


def handle_tasks(event: dict[str, Any], context: LambdaContext, *, connectors: Path) -> dict[str, Any]:
    """Names the messages to deliver again: those that are not tasks, and those whose work was not done."""
    budget, logger = Budget(context.get_remaining_time_in_millis() / 1000), Logger()
    tasks: dict[str, Task] = {}
    failed: list[str] = []
    for record in event["Records"]:
        try:
            tasks[record["messageId"]] = Task.load(record["body"])
        except QueueError as error:
            logger.error("Message refused", error=str(error), message_id=record["messageId"])
            failed.append(record["messageId"])
    if batch := list(tasks.values()):
        summary = Tick(stack_runtime(connectors, budget), budget, tasks=batch).run(context.aws_request_id)
        log_tasks(logger, batch, summary)
        # Not FailedSources from here: the alarm for a stopped schedule counts that metric's reports.
        emit_metrics(NewListings=summary.totals["new"])
        failed += [message_id for message_id, task in tasks.items() if is_undone(task, summary)]
    return {"batchItemFailures": [{"itemIdentifier": message_id} for message_id in failed]}
