"""What a message says to people, in plain text that each channel escapes and lays out. Pure."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote, urlsplit, urlunsplit

from collector.alerts.message import Digest, EventMessage, HealthMessage, Message
from collector.http import urls
from collector.model import rawjson
from collector.model.text import count

_REASONS = {"price_cut": "Price cut", "relisted": "Listed again"}
_MOST_CHANGES, _MOST_SOURCES = 5, 8
_LONGEST_PICTURE_URL = 2000
# In characters. A notice takes the first at which it fits, which is nearly always the very first.
_WIDTHS, _WIDTHS_IN_A_DIGEST = (250, 120, 60, 30), (100, 50, 25)
# Python calls them unprintable, but Persian and emoji are spelt with them.
_JOINERS = "\u200c\u200d"
_WORD = re.compile(r"[^\W\d_]+")
# "950 € Kaltmiete" or "€ 1.200 per maand" does not say which flat it is.
_MOST_WORDS_OF_A_PRICE = 3
_ID_OF_A_URL = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def utf16_size(text: str) -> int:
    """Characters as the chat services count them, where an emoji is two."""
    return len(text.encode("utf-16-le")) // 2


@dataclass(frozen=True)
class Notice:
    """Something to tell. No text has a line break, and the URLs are http or https, in ASCII."""

    title: str
    lines: tuple[str, ...] = ()
    link: str | None = None
    picture: str | None = None

    def shortened(self, width: int) -> "Notice":
        lines = tuple(_shortened(line, width) for line in self.lines)
        return replace(self, title=_shortened(self.title, width), lines=lines)


@dataclass(frozen=True)
class MessageLayout:
    """A channel's way to write a notice, and the size of one message there."""

    write: Callable[[Notice], str]
    limit: int
    most_entries: int
    size_of: Callable[[str], int] = utf16_size

    def notices(self, message: Message) -> list[Notice]:
        """The message's own notice, and then a digest's entries. Together they keep to the limit."""
        if isinstance(message, Digest):
            return [self._fitted(_heading(message), self._for_heading), *map(self._entry, message.listed)]
        notice = _of_health(message) if isinstance(message, HealthMessage) else _of_event(message)
        return [self._fitted(notice, self.limit)]

    def text(self, notices: Sequence[Notice]) -> str:
        return "\n\n".join(map(self.write, notices))

    def room_for(self, events: Sequence[EventMessage]) -> int:
        left, candidates = self.limit - self._for_heading, events[: self.most_entries]
        for number, event in enumerate(candidates):
            left -= self.size_of("\n\n" + self.write(self._entry(event)))
            if left < 0:
                return number
        return len(candidates)

    @property
    def _for_heading(self) -> int:
        return min(self.limit // 10, 1000)

    def _entry(self, message: EventMessage) -> Notice:
        lines = _lines(_figures(message), place_of(message.facts), _source(message))
        entry = Notice(_title(message), lines, web_link(message.event.get("url")))
        return self._fitted(entry, self.limit - self._for_heading - 2, _WIDTHS_IN_A_DIGEST)

    def _fitted(self, notice: Notice, room: int, widths: Sequence[int] = _WIDTHS) -> Notice:
        for width in widths:
            if self.size_of(self.write(shorter := notice.shortened(width))) <= room:
                return shorter
        if notice.link:  # half a link would lead nowhere
            unlinked = replace(notice, link=None, lines=(*notice.lines, "Its link is too long."))
            return self._fitted(unlinked, room, widths)
        return shorter


def needs_encoding(header: str) -> bool:
    """By RFC 2047. Text that only looks encoded needs it too, or it could hide a line break."""
    return not header.isascii() or "=?" in header


def as_plain_text(notice: Notice) -> str:
    return "\n".join(filter(None, (notice.title, *notice.lines, notice.link)))


def _of_event(message: EventMessage) -> Notice:
    event, facts = message.event, message.facts
    changes = _changes(event.get("diff") or {}) if message.reason == "changed" else ()
    lines = _lines(
        _figures(message), place_of(facts), *changes, f"{_source(message)} · alert {message.alert}"
    )
    if (picture := web_link(facts.get("image"))) and len(picture) > _LONGEST_PICTURE_URL:
        picture = None
    return Notice(_title(message), lines, web_link(event.get("url")), picture)


def _of_health(message: HealthMessage) -> Notice:
    sources = [message.source, *message.others]
    if not message.others:
        name, cause = message.source["id"], _cause(message.source)
        lines = _lines(cause, cause and f"See: collector status {name}", f"alert {message.alert}")
        return Notice(_one_line(_condition(message.source)), lines)
    broken = sum(source.get("health") not in ("healthy", "mended", None) for source in sources)
    counts = {"trouble": broken, "recovered": len(sources) - broken}
    title = ", ".join(
        f"{count(n, 'source')} {'has' if n == 1 else 'have'} {what}" for what, n in counts.items() if n
    )
    named = (f"{_condition(x)}. {_cause(x) or ''}" for x in sources[:_MOST_SOURCES])
    rest = f"And {len(sources) - _MOST_SOURCES:,} more. " if sources[_MOST_SOURCES:] else ""
    return Notice(title, _lines(*named, f"{rest}See: collector status", f"alert {message.alert}"))


def _condition(source: Mapping[str, Any]) -> str:
    name, health = _source_name(source["id"], source.get("url")), source.get("health")
    if health == "mended":
        return f"{name} was redesigned, and Collector has mended it"
    return f"{name} has recovered" if health == "healthy" else f"{name} is {health or 'disabled'}"


def _cause(source: Mapping[str, Any]) -> str | None:
    causes = {
        "failing": source.get("last_error") or "",
        "partial": "Its replies keep saying that they are incomplete, so no removal can be decided.",
        "silent": "It has found nothing new for much longer than usual.",
        "mended": "Its listings go on as before, and you need do nothing.",
        "overdue": "It is long past its time to run.",
    }
    return causes.get(source.get("health") or "")


def _heading(digest: Digest) -> Notice:
    title = f"{count(len(digest.events) + digest.unread, 'listing')} for the alert {digest.alert}"
    if digest.parts > 1:
        title += f" (part {digest.part} of {digest.parts})"
    unlisted = digest.unlisted + digest.unread
    rest = f"{unlisted:,} of them did not fit here. See: collector list --alert {digest.alert}"
    return Notice(_one_line(title), _lines(rest if unlisted else None))


def _title(message: EventMessage) -> str:
    """It is all that a phone's notification or a mail's subject shows, so it must tell the flat."""
    facts, reason = message.facts, _REASONS.get(message.reason, message.reason.capitalize())
    title = _one_line(facts.get("title") or "")
    if _tells_the_flat(title, facts.get("price")):
        return f"{reason}: {title}"
    source, item_id = _source(message), message.event["source_item_id"]
    known = _one_line(place_of(facts)) or " · ".join(sizes_of(facts))
    name = f"{known} on {source}" if known else f"listing {item_id} of {source}"
    return _one_line(f"{reason}: " + " · ".join(filter(None, (title, name))))


def _tells_the_flat(title: str, price: float | None) -> bool:
    words, digits = len(_WORD.findall(title)), re.sub(r"\D", "", title)
    is_the_price = price is not None and digits.startswith(f"{price // 1:.0f}")
    return words > (_MOST_WORDS_OF_A_PRICE if is_the_price else 0)


def _source(message: EventMessage) -> str:
    return _source_name(message.event["source_id"], message.event.get("url"))


def _source_name(source_id: str, url: object) -> str:
    """A row of a URL list has an id that tells a person nothing."""
    return (
        url.split("://", 1)[-1] if isinstance(url, str) and _ID_OF_A_URL.fullmatch(source_id) else source_id
    )


def _figures(message: EventMessage) -> str:
    price, before = _price(message.facts), _price(message.event.get("previous_facts") or {})
    prices = f"{price} (was {before})" if price and before and price != before else price
    return " · ".join(filter(None, (prices, *sizes_of(message.facts))))


def sizes_of(facts: Mapping[str, Any]) -> Iterator[str]:
    if area := facts.get("area"):
        yield f"{round(area, 1):g} m²"
    for noun in ("room", "bedroom"):
        if number := facts.get(f"{noun}s"):
            yield f"{number:g} {noun}{'' if number == 1 else 's'}"
    if facts.get("bedrooms") == 0:
        yield "studio"


def _price(facts: Mapping[str, Any]) -> str:
    if facts.get("price") is None:
        return ""
    period = f"a {facts['period']}" if facts.get("period") else None
    return " ".join(filter(None, (amount(facts["price"]), facts.get("currency"), period)))


def amount(value: float) -> str:
    """Four digits are not grouped, since much of the world reads 1,200 as a little over one."""
    return format(value, ",.2f" if value >= 10_000 else ".2f").removesuffix(".00")


def place_of(facts: Mapping[str, Any]) -> str:
    address = facts.get("address") or ""
    town = (facts.get(name) for name in ("postcode", "city"))
    lacking = " ".join(part for part in town if part and part.casefold() not in address.casefold())
    return ", ".join(filter(None, (address, lacking)))


def _changes(diff: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    def shown(value: object) -> str:
        return _shortened(_one_line(value if isinstance(value, str) else rawjson.encode(value).decode()), 60)

    for name, change in list(diff.items())[:_MOST_CHANGES]:
        if name != "@":  # the whole record, which would be the start of its markup twice over
            yield f"{shown(name)}: {shown(change.get('old'))} → {shown(change.get('new'))}"
    if len(diff) > _MOST_CHANGES:
        yield f"and {count(len(diff) - _MOST_CHANGES, 'more change')}"


def web_link(url: object) -> str | None:
    """None unless it is a plain link to the web. What could end a link in any markup is percent-encoded."""
    if not isinstance(url, str) or not urls.is_web_url(url := url.strip()):
        return None
    parts = urlsplit(url)
    if "@" in parts.netloc:  # a password, or one host posing as another
        return None
    try:
        name, colon, port = parts.netloc.partition(":")
        host = quote(urls.ascii_host(name) + colon + port, safe=":[]")
        rest = (quote(part, safe="%/:?#@!$&'()*+,;=") for part in parts[2:])
        return urlunsplit((parts.scheme, host, *rest))
    except UnicodeError:
        return None


def _lines(*texts: str | None) -> tuple[str, ...]:
    return tuple(line for text in texts if text and (line := _one_line(text)))


def _one_line(text: str) -> str:
    """With no control character, and none that turns the direction of the text after it."""
    start = text[: 4 * _WIDTHS[0]].replace("\N{SOFT HYPHEN}", "")
    if not start.isprintable():
        start = "".join(char if char.isprintable() or char in _JOINERS else " " for char in start)
    return " ".join(start.split())


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1].rstrip() + "…"
