"""A Telegram chat, written to by a bot."""

import html
import re
from typing import Any, Literal

from pydantic import field_validator

from collector.alerts.channels.contract import (
    BAD_MESSAGE,
    GONE,
    BaseChannel,
    Sender,
    SendError,
    UrlOrReference,
    answer_in,
    object_in,
    url_of,
    value_of,
)
from collector.alerts.channels.wording import MessageLayout, Notice, utf16_size
from collector.alerts.message import Message
from collector.http.auth import Reference
from collector.http.messages import Response

_LONGEST_CAPTION = 1024
_LONGEST_LINK_SPELT_OUT = 200
_TOKEN = re.compile(r"[\w:.~-]+", re.ASCII)
# Telegram makes mentions, commands and links of these by itself, except inside code.
_LIVE_WORD = re.compile(r"@\w|(?<![\w/])/[A-Za-z]|://|www\.")
# It answers 400 to these too, but they are the chat's fault and can be mended.
_ABOUT_THE_CHAT = re.compile(r"chat|rights|peer|topic|member", re.IGNORECASE)


def _escaped(text: str) -> str:
    escaped = html.escape(text, quote=False)
    return f"<code>{escaped}</code>" if _LIVE_WORD.search(text) else escaped


def _as_html(notice: Notice) -> str:
    title = _escaped(notice.title)
    if notice.link:  # nothing inside a link comes alive
        title = f'<a href="{html.escape(notice.link)}">{html.escape(notice.title, quote=False)}</a>'
    return "\n".join((title, *map(_escaped, notice.lines)))


class TelegramChannel(BaseChannel):
    """A photo with a caption, or else a text."""

    kind: Literal["telegram"]
    token: Reference
    chat: str
    url: UrlOrReference = "https://api.telegram.org"

    gap = 1.0
    # The markup is counted too, though Telegram does not, since it also limits the size of a message's links.
    # An entry has up to three tags, and a message may have a hundred.
    layout = MessageLayout(_as_html, limit=4096, most_entries=30)

    @field_validator("chat", mode="before")
    @classmethod
    def _names_a_chat(cls, chat: object) -> str:
        if type(chat) not in (int, str) or len(str(chat).split()) != 1:
            raise ValueError('must be a chat\'s id, as "42", or a public channel\'s name, as "@flats"')
        return str(chat).strip()

    @property
    def label(self) -> str:
        return f"telegram {self.chat}"

    def deliver(self, message: Message, sender: Sender) -> str:
        notices = self.layout.notices(message)
        text, link, picture = self.layout.text(notices), notices[0].link, notices[0].picture
        # A title that is a link does not show where it leads.
        if link and len(link) <= _LONGEST_LINK_SPELT_OUT:
            longer = f"{text}\n{html.escape(link, quote=False)}"
            text = (
                longer if utf16_size(longer) <= (_LONGEST_CAPTION if picture else self.layout.limit) else text
            )
        if picture and utf16_size(text) <= _LONGEST_CAPTION:
            reply = self._call("sendPhoto", {"photo": picture, "caption": text}, sender)
            if reply.status not in BAD_MESSAGE:
                return _answer(reply)
        preview = {"is_disabled": not link}  # it shows the first link, which is then the listing's
        return _answer(self._call("sendMessage", {"text": text, "link_preview_options": preview}, sender))

    def _call(self, method: str, arguments: dict[str, Any], sender: Sender) -> Response:
        secrets = sender.secrets
        if not _TOKEN.fullmatch(token := secrets.resolve(self.token)):
            raise SendError(f"the secret {self.token} is not a bot's token, which looks like 123456:ABC-DEF")
        body = {"chat_id": value_of(self.chat, secrets), "parse_mode": "HTML", **arguments}
        return sender.post(f"{url_of(self.url, secrets).rstrip('/')}/bot{token}/{method}", body)

    def _destination(self) -> tuple[str, ...]:
        return self.url, self.token, self.chat


def _answer(reply: Response) -> str:
    body = object_in(reply)
    said, hints = str(body.get("description") or ""), body.get("parameters")
    hints = hints if isinstance(hints, dict) else {}
    if moved_to := hints.get("migrate_to_chat_id"):
        said += f'. Set chat = "{moved_to}"'
    final = (GONE,) if _ABOUT_THE_CHAT.search(said) else (GONE, *BAD_MESSAGE)
    answer = answer_in(reply, said=said, wait=hints.get("retry_after"), final=final)
    if body.get("ok") is False:
        raise SendError(answer)
    return answer
