"""A Discord channel, written to through a webhook."""

import re
from dataclasses import replace
from typing import Any, Literal

from collector.alerts.channels.contract import (
    BAD_MESSAGE,
    GONE,
    Sender,
    UrlChannel,
    answer_in,
    object_in,
    url_of,
)
from collector.alerts.channels.wording import MessageLayout, Notice, utf16_size
from collector.alerts.message import Message
from collector.http import urls
from collector.http.auth import Reference
from collector.http.messages import Response
from collector.model.version import VERSION

_LONGEST_TITLE = 256
_HEADERS = {"User-Agent": f"DiscordBot (listing-collector, {VERSION})"}
# Discord restricts an address that goes on posting to a deleted webhook, which answers 404.
_FINAL = (404, GONE, *BAD_MESSAGE)
# An unknown thread, and a forum channel with none. The user can mend these.
_NEEDS_A_THREAD = (10003, 220001)
# What is markup anywhere, the colon of a link or an emoji, and what begins a heading or a list.
_MARKUP = re.compile(r"[\\*_~`|<>\[\]@]|:(?=\S)|^[#+-]|(?<=\d)\.(?= )")


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _as_markdown(notice: Notice) -> str:
    title = notice.title and f"**{_escaped(notice.title)}**"
    return "\n".join(filter(None, (title, *map(_escaped, notice.lines), notice.link and f"<{notice.link}>")))


class DiscordChannel(UrlChannel):
    """One embed, which may mention nobody."""

    kind: Literal["discord"]
    url: Reference

    # Five in two seconds.
    gap = 0.5
    # The limit of an embed's description.
    layout = MessageLayout(_as_markdown, limit=4096, most_entries=40)

    def deliver(self, message: Message, sender: Sender) -> str:
        first, *entries = self.layout.notices(message)
        rest = [replace(first, title=""), *entries]
        embed = {"title": _title(first), "description": self.layout.text(rest).strip()}
        extras: dict[str, Any] = {"url": first.link} if first.link else {}
        if first.picture:
            extras["image"] = {"url": first.picture}
        reply = self._post(embed | extras, sender)
        if object_in(reply).get("code") in _NEEDS_A_THREAD:
            mend = f"{object_in(reply).get('message')}. End the URL in ?thread_id= and the id of a thread"
            return answer_in(reply, said=mend, final=())
        if extras and reply.status in BAD_MESSAGE:  # Discord is strict about URLs, but not about text
            reply = self._post(embed, sender)
        body = object_in(reply)
        said = "" if "id" in body else body.get("message")  # its success repeats the whole message
        return answer_in(reply, said=said, wait=body.get("retry_after"), final=_FINAL)

    def _post(self, embed: dict[str, Any], sender: Sender) -> Response:
        # Without `wait`, Discord reports success even for a message that it does not keep.
        url = urls.with_params(url_of(self.url, sender.secrets), {"wait": True})
        return sender.post(url, {"embeds": [embed], "allowed_mentions": {"parse": []}}, _HEADERS)


def _title(notice: Notice) -> str:
    """An escape or an emoji doubles a character, so half the limit always fits."""
    whole = _escaped(notice.title)
    if utf16_size(whole) <= _LONGEST_TITLE:
        return whole
    return _escaped(notice.shortened(_LONGEST_TITLE // 2).title)
