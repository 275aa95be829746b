"""Mailboxes, written to through an SMTP server."""

import html
import re
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from collector.alerts.channels.contract import BaseChannel, Mail, Sender, value_of
from collector.alerts.channels.wording import MessageLayout, Notice, as_plain_text, needs_encoding
from collector.alerts.message import Message
from collector.http.auth import Reference
from collector.model.options import checked_by
from collector.model.times import utc_now

_IMPLICIT_TLS_PORTS = (465, 2465)
_HOST = re.compile(r"[\w.-]+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*")
_ADDRESS = (
    r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+(?:\.[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+)*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*"
)
_MAILBOX = re.compile(rf"(?P<bare>{_ADDRESS})|(?P<name>[^<>@]*)<(?P<address>{_ADDRESS})>")


def _name_and_address(mailbox: str) -> tuple[str, str]:
    if not (mailbox.isprintable() and (found := _MAILBOX.fullmatch(mailbox.strip()))):
        raise ValueError('must be one address, as "me@example.com" or "Flats <me@example.com>"')
    return (found["name"] or "").strip(' "'), found["bare"] or found["address"]


def _as_html(notice: Notice) -> str:
    title = f"<b>{html.escape(notice.title)}</b>"
    lines = [f'<a href="{html.escape(notice.link)}">{title}</a>' if notice.link else title]
    lines += map(html.escape, notice.lines)
    if notice.picture:
        lines.append(
            f'<img src="{html.escape(notice.picture)}" alt="" style="max-width:100%;max-height:360px">'
        )
    return f"<p>{'<br>'.join(lines)}</p>"


Mailbox = Annotated[str, checked_by(_name_and_address)]


class EmailChannel(BaseChannel):
    """One mail to all of `to`, as text and as HTML."""

    model_config = ConfigDict(serialize_by_alias=True)

    kind: Literal["email"]
    host: str
    port: Annotated[int, Field(ge=1, le=65_535, strict=True)] = 587
    tls: Literal["starttls", "implicit"] | None = None
    username: str | None = None
    password: Reference | None = None
    sender: Mailbox = Field(alias="from")
    to: tuple[Mailbox, ...]

    # Gmail hides what comes after about 100 kB.
    layout = MessageLayout(_as_html, limit=90_000, size_of=lambda text: len(text.encode()), most_entries=500)

    @field_validator("host")
    @classmethod
    def _is_a_host(cls, host: str) -> str:
        if not _HOST.fullmatch(host):
            raise ValueError('must be a host with no scheme or port, as "smtp.example.com"')
        return host

    @field_validator("to", mode="before")
    @classmethod
    def _is_one_or_more(cls, to: object) -> object:
        if not to:
            raise ValueError("must be an address, or a list of addresses")
        return [to] if isinstance(to, str) else to

    @model_validator(mode="after")
    def _has_a_whole_login(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("set both username and password, or neither")
        return self

    @property
    def label(self) -> str:
        return f"email {', '.join(self._recipients())}"

    def deliver(self, message: Message, sender: Sender) -> str:
        login = None
        if self.username and self.password:
            login = value_of(self.username, sender.secrets), sender.secrets.resolve(self.password)
        tls = self.tls or ("implicit" if self.port in _IMPLICIT_TLS_PORTS else None)
        origin, content = _name_and_address(self.sender)[1], self._content(message)
        return sender.mail(Mail(self.host, self.port, tls, login, origin, self._recipients(), content))

    def _content(self, message: Message) -> bytes:
        from email import policy
        from email.header import Header
        from email.headerregistry import Address
        from email.message import EmailMessage

        def address(mailbox: str) -> Address:
            name, spec = _name_and_address(mailbox)
            return Address(name, *spec.split("@"))

        notices, sender = self.layout.notices(message), address(self.sender)
        mail = EmailMessage(policy.SMTP.clone(cte_type="7bit", refold_source="none"))
        if needs_encoding(subject := notices[0].title):
            # The policy's own encoder loses spaces where it folds, and obeys encoded words in the text.
            mail.set_raw("Subject", Header(subject, "utf-8", header_name="Subject").encode())
        else:
            mail["Subject"] = subject
        mail["From"], mail["To"] = sender, [address(mailbox) for mailbox in self.to]
        mail["Date"], mail["Message-ID"] = utc_now(), f"<{message.id}@{sender.domain}>"
        mail["Auto-Submitted"] = "auto-generated"  # so that no holiday notice answers it
        mail.set_content("\n\n".join(map(as_plain_text, notices)))
        mail.add_alternative(self.layout.text(notices), subtype="html")
        return mail.as_bytes()

    def _recipients(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_name_and_address(mailbox)[1] for mailbox in self.to))

    def _destination(self) -> tuple[str, ...]:
        return self.host, str(self.port), *sorted(self._recipients())
