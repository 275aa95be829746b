"""The function that the listings table's stream invokes."""

from typing import Any

from collector.function.publisher import handle_stream


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    return handle_stream(event)
