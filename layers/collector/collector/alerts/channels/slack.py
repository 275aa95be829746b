"""A Slack channel, written to through an incoming webhook."""

import html
from typing import Any, Literal

from collector.alerts.channels.contract import BAD_MESSAGE, Sender, UrlChannel, answer_in, url_of
from collector.alerts.channels.wording import MessageLayout, Notice, as_plain_text
from collector.alerts.message import Message
from collector.http.auth import Reference


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


class SlackChannel(UrlChannel):
    """Blocks of plain text, since Slack's markup has no way to escape an asterisk."""

    kind: Literal["slack"]
    url: Reference

    gap = 1.0
    # All of a message's text is kept within the limit of one section.
    layout = MessageLayout(lambda notice: _escaped(as_plain_text(notice)), limit=3000, most_entries=24)

    def deliver(self, message: Message, sender: Sender) -> str:
        notices, url = self.layout.notices(message), url_of(self.url, sender.secrets)
        blocks = [block for notice in notices for block in _blocks(notice)]
        # `text` is what a phone's notification shows.
        body = {"text": self.layout.text(notices), "mrkdwn": False, "parse": "none", "unfurl_links": False}
        if picture := notices[0].picture:
            image = {"type": "image", "image_url": picture, "alt_text": "The listing's picture"}
            reply = sender.post(url, body | {"blocks": [*blocks, image]})
            if reply.status not in BAD_MESSAGE:
                return answer_in(reply)
        return answer_in(sender.post(url, body | {"blocks": blocks}))


def _blocks(notice: Notice) -> list[dict[str, Any]]:
    texts = [
        {"type": "plain_text", "text": _escaped("\n".join((notice.title, *notice.lines))), "emoji": False}
    ]
    if notice.link:
        texts.append({"type": "mrkdwn", "text": f"<{_escaped(notice.link)}>", "verbatim": True})
    return [{"type": "section", "text": text} for text in texts]
