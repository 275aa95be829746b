"""Reads an HTTP service's reply to a message: taken, refused for now, or refused for good."""

import json
import math
from collections.abc import Container
from http.client import responses
from typing import Any

from collector.alerts.channels.contract import SendError
from collector.http.messages import Response
from collector.http.retry import reset_seconds, retry_after_seconds
from collector.model.times import utc_now

GONE = 410
# The service has read the message and will not have it. Nothing was posted, so another form may be tried.
BAD_MESSAGE = (400, 413, 422)
_LONGEST_WAIT_SECONDS = 86_400


def answer_in(
    reply: Response, *, said: object = None, wait: object = None, final: Container[int] = (GONE, *BAD_MESSAGE)
) -> str:
    """Raises SendError unless the status is 2xx. `said` and `wait` are what the body gave, if anything."""
    status = f"{reply.status} {responses.get(reply.status, '')}".rstrip()
    words = said if isinstance(said, str) else reply.content.decode("utf-8", "replace").strip()
    words = words.removeprefix(f"{responses.get(reply.status)}: ")  # as Telegram repeats it
    answer = f"{status}: {words}" if words and not words.startswith("<") else status
    if 200 <= reply.status < 300:
        return answer
    if 300 <= reply.status < 400:
        answer = f"{status}: a redirect is not followed. Set url to where it leads"
    raise SendError(answer, retry=reply.status not in final, retry_after=_asked_wait(reply, wait))


def object_in(reply: Response) -> dict[str, Any]:
    """The body if it is a JSON object. A proxy in between may answer with anything."""
    try:
        body = json.loads(reply.content)
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _asked_wait(reply: Response, in_body: object) -> float | None:
    wait: float | None
    if isinstance(in_body, int | float) and 0 <= in_body < math.inf:
        wait = in_body
    elif (wait := retry_after_seconds(reply.headers, utc_now())) is None and reply.status == 429:
        wait = reset_seconds(reply.headers, utc_now())
    return None if wait is None else float(min(wait, _LONGEST_WAIT_SECONDS))
