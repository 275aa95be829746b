"""A topic of an ntfy server, which pushes to the phones that follow it."""

import base64
import re
from dataclasses import replace
from typing import Literal
from urllib.parse import urlsplit

from pydantic import field_validator

from collector.alerts.channels.contract import (
    BAD_MESSAGE,
    Sender,
    SendError,
    UrlChannel,
    UrlOrReference,
    answer_in,
    object_in,
    url_of,
)
from collector.alerts.channels.wording import MessageLayout, as_plain_text, needs_encoding
from collector.alerts.message import Message
from collector.http.auth import Reference
from collector.model.secrets import is_reference

# ntfy would take /flats/leeds for the topic flats, which strangers may follow.
_TOPIC = re.compile(r"/[-_A-Za-z0-9]{1,64}/*")
_NOT_A_TOPIC = "ntfy's url must have only a topic after its host, of up to 64 letters, digits, - and _"
# Its 429 names no wait. A request is earned back in five seconds. The day's messages come back at midnight
# UTC, but a function may send from another address sooner.
_TOO_FAST, _DAY_IS_SPENT = 42901, 42908
_WAITS = {_TOO_FAST: 5, _DAY_IS_SPENT: 3600}


class NtfyChannel(UrlChannel):
    """A notification of plain text, which opens the listing when it is tapped."""

    kind: Literal["ntfy"]
    url: UrlOrReference
    token: Reference | None = None

    # A body of 4,096 bytes or more would become an attached file.
    layout = MessageLayout(
        as_plain_text, limit=4095, size_of=lambda text: len(text.encode()), most_entries=40
    )

    @field_validator("url")
    @classmethod
    def _names_a_topic(cls, url: str) -> str:
        if not is_reference(url) and not urlsplit(url).path.strip("/"):
            raise ValueError('must end in a topic, as "https://ntfy.sh/my-flats-7h2k"')
        return url

    def check(self) -> None:
        if not (is_reference(self.url) or _TOPIC.fullmatch(urlsplit(self.url).path)):
            raise ValueError(_NOT_A_TOPIC)

    def deliver(self, message: Message, sender: Sender) -> str:
        first, *entries = self.layout.notices(message)
        url = _topic_url(url_of(self.url, sender.secrets))
        body = self.layout.text([replace(first, title=""), *entries]).strip()
        headers = {"Content-Type": "text/plain; charset=utf-8", "Title": _as_header(first.title)}
        if self.token:
            headers["Authorization"] = f"Bearer {sender.secrets.resolve(self.token)}"
        extras = {name: link for name, link in (("Click", first.link), ("Attach", first.picture)) if link}
        reply = sender.post(url, body, headers | extras)
        if extras and reply.status in BAD_MESSAGE:
            reply = sender.post(url, body, headers)
        answer = object_in(reply)
        said, code = str(answer.get("error", "")), answer.get("code")
        if code == _DAY_IS_SPENT:
            said += ". Others who send from the same address may have used it up"
        return answer_in(reply, said=said, wait=_WAITS.get(code) if isinstance(code, int) else None)


def _topic_url(url: str) -> str:
    parts = urlsplit(url)
    if not _TOPIC.fullmatch(parts.path):
        raise SendError(_NOT_A_TOPIC)
    return parts._replace(path=parts.path.rstrip("/")).geturl()


def _as_header(text: str) -> str:
    return f"=?UTF-8?B?{base64.b64encode(text.encode()).decode()}?=" if needs_encoding(text) else text
