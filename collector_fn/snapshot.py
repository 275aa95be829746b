"""The function that builds Toastmasters snapshots. It is deployed only on request."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from collector.function.snapshot import handle_snapshot


def handler(event: object, context: LambdaContext) -> dict[str, Any]:
    return handle_snapshot(event, context)
