"""What a saved pass says of the site's cookies, which may not be saved with it. Pure."""

import re
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from collector.connectors.paged.paging import Position
from collector.connectors.paged.watermark import Pass
from collector.model.written_keys import SHORTEST_TELLING_VALUE

# Such as the town that was searched for, which is no reason to give up a position.
_PLAIN_WORDS = re.compile(r"[A-Z]?[a-z]{1,15}(-[A-Z]?[a-z]{1,15})*")
_PLACEHOLDER = re.compile(r"\{cookie:([^{}]+)\}")


class Session:
    """The cookies of one run's way through the pages. Asking for the first page is what gets them again."""

    def __init__(self, cookies: Callable[[], Mapping[str, str]], *, begins_in_the_middle: bool) -> None:
        self._cookies = cookies
        self._of_the_first_page: Mapping[str, str] | None = {} if begins_in_the_middle else None

    def note_the_first_page(self) -> None:
        self._of_the_first_page = self._cookies()

    def noted_in(self, at: Pass) -> Pass:
        """The pass, after one more reply."""
        if self._of_the_first_page is None:
            self.note_the_first_page()
        if (cookies := self._cookies()) != self._of_the_first_page:
            return replace(at, cookies="changing")
        return replace(at, cookies=at.cookies or "steady") if cookies else at

    def concealed(self, at: Pass) -> Pass:
        """The pass as it may be saved. A link or token that repeats a cookie has its name instead."""
        pointer = _pointer_of(at.position)
        first = self._of_the_first_page or {}
        for name, value in [*first.items(), *self._cookies().items()] if pointer else ():
            if len(value) < SHORTEST_TELLING_VALUE or value not in pointer:
                continue
            if first.get(name) == value:
                pointer = pointer.replace(value, f"{{cookie:{name}}}")
            elif not _PLAIN_WORDS.fullmatch(value):  # no later run could get it again
                return at.restarted()
        return replace(at, position=_with_pointer(at.position, pointer))

    def revealed(self, at: Pass) -> Pass | None:
        """Undoes `concealed` with this run's cookies. None if one of them has not come again."""
        pointer, cookies = _pointer_of(at.position), self._cookies()
        if not cookies.keys() >= set(_PLACEHOLDER.findall(pointer)):
            return None
        pointer = _PLACEHOLDER.sub(lambda found: cookies[found[1]], pointer)
        return replace(at, position=_with_pointer(at.position, pointer))


def _pointer_of(position: Position) -> str:
    return position.link or (position.token if isinstance(position.token, str) else "")


def _with_pointer(position: Position, pointer: str) -> Position:
    if position.link:
        return replace(position, link=pointer)
    return replace(position, token=pointer) if pointer else position
