"""A program's own URL, called as the Standard Webhooks specification describes."""

import base64
import hmac
from typing import Literal

from collector.alerts.channels.contract import (
    GONE,
    Sender,
    SendError,
    UrlChannel,
    UrlOrReference,
    answer_in,
    url_of,
)
from collector.alerts.message import Digest, HealthMessage, Message
from collector.http.auth import Reference
from collector.model import rawjson
from collector.model.times import utc_now

_KEY_PREFIX = "whsec_"


class WebhookChannel(UrlChannel):
    """One request for each event, signed if there is a `secret`."""

    kind: Literal["webhook"]
    url: UrlOrReference
    secret: Reference | None = None

    is_for_people = False

    def deliver(self, message: Message, sender: Sender) -> str:
        body, timestamp = _body(message), str(int(utc_now().timestamp()))
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": timestamp,
        }
        if self.secret:
            key = _signing_key(self.secret, sender.secrets.resolve(self.secret))
            signature = hmac.digest(key, f"{message.id}.{timestamp}.".encode() + body, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        return answer_in(sender.post(url_of(self.url, sender.secrets), body, headers), final=(GONE,))


def _body(message: Message) -> bytes:
    if isinstance(message, Digest):
        raise TypeError("a webhook gets each event by itself")
    if isinstance(message, HealthMessage):
        return rawjson.encode({"alert": message.alert, "reason": "health", "source": message.source})
    return rawjson.encode({"alert": message.alert, "reason": message.reason, "event": message.event})


def _signing_key(reference: str, secret: str) -> bytes:
    """As receivers' libraries read it: base64, whose prefix and padding may be left out."""
    text = secret.removeprefix(_KEY_PREFIX).rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if not key:
        mend = f'Make one with: echo "{_KEY_PREFIX}$(openssl rand -base64 32)"'
        raise SendError(f"the secret {reference} is not {_KEY_PREFIX} followed by base64. {mend}")
    return key
