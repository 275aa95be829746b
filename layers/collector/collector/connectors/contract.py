"""What a connector is, and what it is given."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from collector.fetch.messages import Http
from collector.fetch.settings import WEB_MANNERS, Manners
from collector.model.archive import Archive
from collector.model.deadline import Deadline
from collector.model.options import Options
from collector.model.page import Page
from collector.model.times import Clock


@dataclass(frozen=True, kw_only=True)
class Context:
    """What one run lends to its connector."""

    source_id: str
    http: Http
    deadline: Deadline
    archive: Archive
    # Whether this pass should read everything, not only what is new. Holds for the whole pass.
    full_pass: bool
    # How many runs in a row have failed before this one.
    failures: int
    # The value behind a reference such as "ssm:/collector/acme".
    secret: Callable[[str], str]
    now: Clock
    # Whether a 304 would do as an answer, and whether replies may be kept in the archive as they came.
    _trusts_validators: bool = True
    _may_keep_copies: bool = True


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """How much of a source a pass sees, which says what a listing's absence from it means."""

    # Any connector reads all that it can when it is given no cursor.
    whole: Literal["always", "when_asked", "without_cursor"] = "without_cursor"
    # Its pages are cut from one reply, so no row can slip between them.
    is_one_reply: bool = False
    # It shows only its latest listings.
    is_a_window: bool = False


class Connector(Options):
    """A pydantic model whose fields are a source's own keys in sources.toml, with one generator."""

    # Editing any other field makes the source start again with no cursor.
    keeps_cursor: ClassVar[frozenset[str]] = frozenset()
    # Whether to obey robots.txt, and default to a request a second.
    reads_web_pages: ClassVar[bool] = False
    # Inherited fields that this connector settles for itself, and that a source may not set.
    _built_in: ClassVar[frozenset[str]] = frozenset()

    # Why no pass of this connector sees all of a source, if none does.
    _never_whole: ClassVar[str | None] = None
    # Whether a long time without a new listing is a sign of trouble.
    _yields_listings: ClassVar[bool] = True
    _always_tracks_changes: ClassVar[bool] = False

    def _coverage(self) -> Coverage:
        return Coverage()

    def _restated(self, raw: bytes, fields: dict[str, Any]) -> tuple[bytes, dict[str, Any]]:
        """A stored record as today's keys would have it, where the connector itself drops and picks."""
        return raw, fields

    def _manners(self) -> Manners:
        return WEB_MANNERS if self.reads_web_pages else Manners()

    @abstractmethod
    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        """Yields the pages after `cursor`, which is None on a first run. Its end completes the pass.

        It may be stopped at any yield or request, and is then called with the last cursor saved.
        """
