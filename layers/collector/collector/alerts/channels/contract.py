"""What every kind of channel offers, what it is given to send with, and how its service's reply is read."""

import json
import math
from abc import abstractmethod
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Protocol
from urllib.parse import urlsplit

from pydantic import AfterValidator

from collector.alerts.channels.wording import MessageLayout
from collector.alerts.message import Digest, EventMessage, Message
from collector.http import urls
from collector.http.auth import REFERENCE_FORMS
from collector.http.messages import Headers, Response
from collector.http.retry import reset_seconds, retry_after_seconds, status_line
from collector.model.errors import CollectorError
from collector.model.options import Options
from collector.model.secrets import Secrets, is_reference
from collector.model.text import digest
from collector.model.times import utc_now

# More parts would be the flood that a digest is there to prevent.
MOST_DIGEST_PARTS = 5
BLOCKED_PORT = 25
PORT_IS_BLOCKED = "AWS blocks port 25 from Lambda. Use port 587 or 465"
GONE = 410
# The service has read the message and will not have it. Nothing was posted, so another form may be tried.
BAD_MESSAGE = (400, 413, 422)
_LONGEST_WAIT_SECONDS = 86_400


class SendError(CollectorError):
    """A message was not sent, or the answer was lost. The text holds no secret."""

    def __init__(self, message: str, *, retry: bool = True, retry_after: float | None = None) -> None:
        super().__init__(message)
        # False if this message will never be taken. A wrong token is worth retrying: it can be mended.
        self.retry = retry
        # The seconds for which the service wants nothing more on this channel, if it said.
        self.retry_after = retry_after


@dataclass(frozen=True)
class Mail:
    """An e-mail, with its envelope and the server that takes it."""

    host: str
    port: int
    # With None, STARTTLS is required unless the server is private and there is no login.
    tls: Literal["starttls", "implicit"] | None
    login: tuple[str, str] | None
    sender: str
    recipients: tuple[str, ...]
    content: bytes


class Sender(Protocol):
    """What a channel sends with. It keeps to the address guard and the deadline, and never retries."""

    secrets: Secrets

    def post(self, url: str, body: object, headers: Headers | None = None) -> Response:
        """The reply, whatever its status."""

    def mail(self, mail: Mail) -> str:
        """The server's answer."""


class BaseChannel(Options):
    """An entry of an alert's `to`. It holds references to its secrets, so it may be stored."""

    kind: str

    # People get a digest in place of a flood. A program gets each event, and never a digest.
    is_for_people: ClassVar[bool] = True
    # The seconds that the service wants between two messages. Whoever sends several keeps to it.
    gap: ClassVar[float] = 0.0
    # How a channel for people writes a message, and how much one holds.
    layout: ClassVar[MessageLayout]

    @property
    def key(self) -> str:
        """Names the channel in a store. It follows the destination, and survives a secret's new value."""
        return f"{self.kind}-{digest(*self._destination(), length=12)}"

    @property
    @abstractmethod
    def label(self) -> str:
        """Names the channel to people, as "telegram 42"."""

    def check(self) -> None:
        """Raises ValueError for a mistake that sources.toml may not have, but a stored alert may."""

    @abstractmethod
    def deliver(self, message: Message, sender: Sender) -> str:
        """Gives the message this channel's form and hands it over. Call it through `sending.send`."""

    def digests(self, events: Sequence[EventMessage]) -> list[Digest]:
        """One alert's events, each in one digest. Send and record each digest by itself."""
        parts: list[Digest] = []
        rest = tuple(events)
        while rest:
            is_last = len(parts) + 1 == MOST_DIGEST_PARTS
            listed = self.layout.room_for(rest)
            taken = rest if is_last else rest[:listed]
            parts.append(Digest(rest[0].alert, taken, len(taken) - listed, len(parts) + 1))
            rest = rest[len(taken) :]
        return [replace(part, parts=len(parts)) for part in parts]

    @abstractmethod
    def _destination(self) -> tuple[str, ...]:
        """The keys that say where messages go."""


class UrlChannel(BaseChannel):
    """A channel whose destination is one URL."""

    url: str

    @property
    def label(self) -> str:
        """Whoever knows a hook's path or a topic's name can post there, so neither is shown."""
        return f"{self.kind} {self.url if is_reference(self.url) else urlsplit(self.url).netloc}"

    def _destination(self) -> tuple[str, ...]:
        return (self.url,)


def _url_or_reference(value: str) -> str:
    if is_reference(value):
        return value
    if not urls.is_web_url(value):
        raise ValueError(f"must be an http or https URL, or a reference to one: {REFERENCE_FORMS}")
    if "@" in urlsplit(value).netloc:
        raise ValueError(f"it holds a password, which would be stored. Write {REFERENCE_FORMS}")
    return value


UrlOrReference = Annotated[str, AfterValidator(_url_or_reference)]


def value_of(written: str, secrets: Secrets) -> str:
    """For a key that may be a reference or the value itself."""
    return secrets.resolve(written) if is_reference(written) else written


def url_of(written: str, secrets: Secrets) -> str:
    if not urls.is_web_url(url := value_of(written, secrets)):
        raise SendError(f"the secret {written} is not an http or https URL")
    return url


def answer_in(
    reply: Response, *, said: object = None, wait: object = None, final: Container[int] = (GONE, *BAD_MESSAGE)
) -> str:
    """Raises SendError unless the status is 2xx. `said` and `wait` are what the body gave, if anything."""
    status = status_line(reply.status)
    words = said if isinstance(said, str) else reply.content.decode("utf-8", "replace").strip()
    words = words.removeprefix(f"{status.partition(' ')[2]}: ")  # as Telegram repeats it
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
