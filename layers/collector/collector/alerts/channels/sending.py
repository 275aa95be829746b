"""Sends one message to one channel, once. Trying again, and keeping a channel's `gap`, is the caller's."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from functools import cache
from urllib.parse import urlsplit

from collector.alerts.channels.contract import BaseChannel, Mail, SendError
from collector.alerts.message import Digest, EventMessage, HealthMessage, Message
from collector.http import urls
from collector.http.client import Client
from collector.http.guard import Guard
from collector.http.hosts import Hosts
from collector.http.messages import Headers, Response
from collector.http.settings import ClientPolicy, HttpSettings
from collector.model.deadline import Deadline
from collector.model.errors import SourceError
from collector.model.secrets import Secrets
from collector.model.source import Source
from collector.model.text import clip, printable
from collector.reading.redaction import Redactor

# For one request or one mail. A send is two requests when its picture is refused.
TIMEOUT_SECONDS = 15.0
_ANSWER_BYTES = 300
# A shorter piece of a URL is a word such as "api", and masking it would garble the answer.
_SHORTEST_SECRET_PIECE = 12
# But a secret URL ends in its token or topic, which its owner may have made short.
_SHORTEST_LAST_PIECE = 4


def send(
    channel: BaseChannel,
    message: Message,
    *,
    source_of: Callable[[str], Source | None],
    secrets: Secrets,
    deadline: Deadline,
    allow_private: Iterable[str] = (),
) -> str:
    """Returns the channel's answer, or raises SendError. Either is one short line with no secret in it.

    No secret of a source gets out through it. `source_of` finds a stored source by its id.

    It never sleeps. If `deadline` comes first it raises OutOfTime, and the message may have arrived.
    """
    sender = _NetworkSender(secrets, deadline, tuple(allow_private))
    message = _redacted(message, cache(lambda source_id: Redactor(source_of(source_id), secrets.resolve)))
    try:
        return sender.fit_to_show(channel.deliver(message, sender))
    except SendError as error:
        problem = sender.fit_to_show(str(error))
        raise SendError(problem, retry=error.retry, retry_after=error.retry_after) from None
    except SourceError as error:  # the network, the guard, or a secret that is not set
        raise SendError(_short_line(secrets.redact(str(error)))) from None


def _redacted(message: Message, redactor_of: Callable[[str], Redactor]) -> Message:
    def of_event(each: EventMessage) -> EventMessage:
        return replace(each, event=redactor_of(each.event["source_id"]).redacted(each.event))

    if isinstance(message, Digest):
        return replace(message, events=tuple(map(of_event, message.events)))
    if isinstance(message, HealthMessage):
        source, *others = (
            redactor_of(each["id"]).redacted(each) for each in (message.source, *message.others)
        )
        return replace(message, source=source, others=tuple(others))
    return of_event(message)


class _NetworkSender:
    """The sender of one send. Its connection is new, since one kept alive can die with a request on it."""

    def __init__(self, secrets: Secrets, deadline: Deadline, allow_private: tuple[str, ...]) -> None:
        self.secrets, self._deadline, self._allow_private = secrets, deadline, allow_private
        # Apart from `secrets`, which a caller may also use on listings.
        self._pieces = Secrets(secrets.resolve)

    def post(self, url: str, body: object, headers: Headers | None = None) -> Response:
        self._mask_pieces_of(url)
        settings = HttpSettings(allow_private=self._allow_private).model_copy(
            update={"timeout": timedelta(seconds=TIMEOUT_SECONDS)}
        )
        # With hosts of its own: one chat's trouble says nothing of another's, or of a source on that host.
        with closing(Client(url, settings, ClientPolicy(), self.secrets, self._deadline, Hosts())) as client:
            try:
                return client.post_once(url, headers=headers or {}, body=body)
            except SourceError as error:
                if error.kind != "timeout":
                    raise
                # The client's own words name a source's key, which a channel does not have.
                problem = f"{urls.origin(url)} took longer than {TIMEOUT_SECONDS:g} s"
                raise SourceError(problem, kind="timeout") from None

    def mail(self, mail: Mail) -> str:
        from collector.alerts.channels.smtp import send_mail

        return send_mail(mail, Guard(self._allow_private), self.secrets, self._deadline, TIMEOUT_SECONDS)

    def fit_to_show(self, text: str) -> str:
        """Masked before it is clipped, or half a secret would get through."""
        return _short_line(self._pieces.redact(self.secrets.redact(text)))

    def _mask_pieces_of(self, url: str) -> None:
        """A server may quote just the path that it was asked for, or just the token in it."""
        parts = urlsplit(url)
        pieces = re.split(r"[/&=:]", f"{parts.path}/{parts.query}")
        long_pieces = (piece for piece in pieces if len(piece) >= _SHORTEST_SECRET_PIECE)
        for piece in (parts.path.rstrip("/"), parts.query, parts.password, *long_pieces):
            if piece:
                self._pieces.remember(piece)
        last = parts.path.rstrip("/").rpartition("/")[2]
        if len(last) >= _SHORTEST_LAST_PIECE and self.secrets.redact(url) == "***":
            self._pieces.remember(last)
        if not (parts.path.strip("/") or parts.query) and self.secrets.appear_in(url):
            self.secrets.remember(urls.origin(url))  # there is nothing else that could be the secret


def _short_line(text: str) -> str:
    return clip(printable(text), _ANSWER_BYTES)
