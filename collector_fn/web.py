"""The function that serves the web page at its URL. It is deployed only on request."""

from typing import Any

from collector.startup import importing

with importing():
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from collector.function.web import handle_request


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    return handle_request(event, context)
