"""What a reply says of itself beside its records: an error, a flag that there is more, or a total."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from collector.model import rawjson
from collector.model.text import clip
from collector.model.verdict import WHOLE, Verdict

# Names are compared in lower case, with only their letters.
_ERRORS = {"error", "errors", "fault"}
_ERROR_TEXT = re.compile(r"err(or)?(messages?|msg|description|text)")
_ERROR_CODES = {"errorcode", "errcode", "errno"}
# Where an error that is an object has its words.
_WORDS_IN = ("message", "text", "msg", "detail", "description", "reason", "title")
_ERROR_FLAGS = {"timedout", "incompleteresults", "partialresults"}
_MORE_IF_TRUE = {
    *("exceededtransferlimit", "limitexceeded", "limitreached", "truncated", "istruncated", "partial"),
    *("ispartial", "incomplete", "more", "hasmore", "hasnext", "hasnextpage", "hasmoreresults"),
}
_MORE_IF_FALSE = {"done", "complete", "iscomplete", "islastpage"}
# These may as well be about a profile or an import.
_VAGUE_FLAGS = {"done", "complete", "iscomplete", "incomplete", "partial", "ispartial", "more"}
_TOTAL = re.compile(
    r"x?total(count|(results?|items?|records?|hits|elements|entries|rows|size|listings|features)(count)?)?"
    r"|(odata|results?|records?)?count|numfound|nbhits|numbermatched|numberofresults|recordsfiltered"
)
# These two may as well be a sum of rents, or the size of a whole site.
_VAGUE_TOTALS = {"total", "count"}
_OF_PAGING = re.compile(
    r"(current|last|total|per|next)?pages?|page(size|count|number)|pag(ing|ination)|offset"
)
# Objects that are about the reply, as opposed to those about something in it, such as facets.
_ABOUT_THE_REPLY = re.compile(
    r"meta(data)?|pag(e|ing|ination|einfo|er)|(result)?info|properties|summary|status"
)
_NO_ERROR = re.compile(r"(|0|200|false|no|none|null|ok|success(ful)?|no[ _]?errors?( occurred)?)[.!]?")
_TROUBLE = re.compile(
    r"rate.?limit|too many requests|throttl|quota|timed?.?out|unavailable|\blater\b|internal|busy"
    r"|\b(un)?auth|token|\bkey\b|session|forbidden|denied|database|shard|backend|upstream"
)
_NOTHING_LEFT = re.compile(
    r"\b(no|zero|0)[ _](\w+[ _])?(result|record|item|data|listing|propert|match|entr|row|page)"
    r"|^(results?|records?|page|data)?[ _]?not[ _]found|nothing (was )?found"
    r"|end of (the )?(results|list|data)|invalid page\b(?! size)"
    r"|page.*(out of (range|bounds)|does not exist)"
)
_WORDS_BYTES = 200


class Total(NamedTuple):
    """A number that may be how many records the source has."""

    name: str
    number: int
    # Its name, or the paging beside it, shows that it counts the results of a search.
    is_of_results: bool = False


class Flag(NamedTuple):
    """A member that says that there are more records."""

    words: str
    is_vague: bool


@dataclass(kw_only=True)
class ReplyMetadata:
    """What a parser learns of a reply besides its rows. Each text is a sentence for the user."""

    warnings: list[str] = field(default_factory=list)
    # Less than whole if the reply holds only some of the records, by design or because of a key.
    verdict: Verdict = WHOLE
    # Why records that the reply should hold may be missing.
    damage: str | None = None
    # The server's own words, if that is because of an error.
    error: str | None = None
    # Why there may be more records, should this reply end the pass.
    more: Flag | None = None
    total: Total | None = None
    # Unlike a total, it is known to count the rows of this one file, and exactly.
    stated_rows: int | None = None

    def note_unfollowed(self, pointers: Iterable[str]) -> None:
        """Takes note of what leads to pages that are not read."""
        for pointer in pointers:
            self.note_a_window(pointer)

    def note_a_window(self, reason: str) -> None:
        self.verdict &= Verdict("window", reason, is_truncated=True)
        self.warnings.append(reason)

    def count(self, rows: int) -> None:
        """Takes note of how many rows the file turned out to have."""
        if rows < (self.stated_rows or 0):
            self.damage = self.damage or f"the file says that it has {self.stated_rows} rows, but has {rows}"

    def read(self, members: Iterable[tuple[str, Any]]) -> None:
        """Takes note of the names and values that stand around the records."""
        named = [(name, _letters(name), value) for name, value in members]
        is_all_well = any(key in _ERROR_CODES and str(value) in ("0", "200") for _, key, value in named)
        has_paging = any(_OF_PAGING.fullmatch(key) for _, key, _ in named)
        for name, key, value in named:
            truth = {"true": True, "false": False}.get(value) if isinstance(value, str) else value
            if key in _ERRORS or (_ERROR_TEXT.fullmatch(key) and not is_all_well):
                if not self.damage and _is_an_error(value):
                    self.error = _words_of(value)
                    self.damage = f"the reply has an error: {self.error}"
            elif key in _ERROR_FLAGS and truth is True:
                self.damage = self.damage or f"the reply says {name} = true"
            elif (key in _MORE_IF_TRUE and truth is True) or (key in _MORE_IF_FALSE and truth is False):
                flag = Flag(f"the last page says {name} = {str(truth).lower()}", key in _VAGUE_FLAGS)
                self.more = self.more if self.more and flag.is_vague else flag
            elif _TOTAL.fullmatch(key) and (number := _number_in(value)) is not None:
                total = Total(name, number, has_paging or key not in _VAGUE_TOTALS)
                self.total = max(total, self.total or total, key=lambda each: each.number)


def meaning_of(error: str) -> Literal["trouble", "nothing left", "unknown"]:
    """What the words of an error say, in a reply that has no records."""
    if _TROUBLE.search(words := error.lower()):
        return "trouble"
    return "nothing left" if _NOTHING_LEFT.search(words) else "unknown"


def members_around(reply: Any, keys: Iterable[str]) -> Iterator[tuple[str, Any]]:
    """The members of each JSON object on the way to the records, and of those about the reply."""
    for key in [*keys, None]:
        if not isinstance(reply, dict):
            return
        for name, value in reply.items():
            if name != key:
                yield name, value
            if name != key and isinstance(value, dict) and is_about_the_reply(name):
                yield from value.items()
        reply = reply.get(key)


def is_about_the_reply(name: str) -> bool:
    return _ABOUT_THE_REPLY.fullmatch(_letters(name)) is not None


def total_in(headers: Mapping[str, str]) -> Total | None:
    names = (name for name in ("X-Total-Count", "X-Total", "X-WP-Total") if name in headers)
    return next((Total(name, number, True) for name in names if (number := _number_in(headers[name]))), None)


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


def _number_in(value: Any) -> int | None:
    value = value.get("value") if isinstance(value, dict) else value
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,12}", value.strip()):
        return int(value)
    return value if type(value) is int and value < 10**12 else None


def _is_an_error(value: Any) -> bool:
    """Many APIs always have the member, and put a zero, an "ok" or an empty value in it."""
    if isinstance(value, dict) and any(
        _letters(name) in ("code", *_ERROR_CODES) and str(code) in ("0", "200")
        for name, code in value.items()
    ):
        return False
    if isinstance(value, dict | list):
        return any(map(_is_an_error, value.values() if isinstance(value, dict) else value))
    return not _NO_ERROR.fullmatch(str(value).strip().lower())


def _words_of(error: Any) -> str:
    messages = (
        next(filter(None, map(each.get, _WORDS_IN)), each) if isinstance(each, dict) else each
        for each in (error[:3] if isinstance(error, list) else [error])
    )
    texts = (text if isinstance(text, str) else rawjson.encode(text).decode() for text in messages)
    return clip("; ".join(dict.fromkeys(texts)), _WORDS_BYTES)
