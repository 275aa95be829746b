"""A request to the web page's function URL, as a Lambda invocation."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

from apig_wsgi import make_lambda_handler
from aws_lambda_powertools.utilities.typing import LambdaContext

from collector.stores.aws.store import OUTPUT_OF_VARIABLE, open_aws_store
from collector.web.application import create_app
from collector.web.site import Site


def handle_request(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    """Answers one request. The URL's name comes from Lambda, since the template cannot hand it in."""
    parts = tuple(os.environ.get(name, "") for name in OUTPUT_OF_VARIABLE)
    return _warm_page(parts, event["requestContext"]["domainName"])(event, context)


@cache
def _warm_page(parts: tuple[str, ...], host: str) -> Callable[[dict[str, Any], Any], dict[str, Any]]:
    store = open_aws_store(dict(zip(OUTPUT_OF_VARIABLE, parts, strict=True)))
    site = Site(store=store, location=f"tables:{','.join(parts)}", hosts=(host,))
    return make_lambda_handler(create_app(site))
