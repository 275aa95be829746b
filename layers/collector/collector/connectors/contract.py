"""What a connector is, and what it is given."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from collector.formats.rows import Row
from collector.http.messages import Http, Response
from collector.http.settings import WEB_POLICY, ClientPolicy
from collector.model.archive import Archive
from collector.model.deadline import Deadline
from collector.model.memory import Allowance, Memory, megabytes_available
from collector.model.options import Options
from collector.model.page import Id, Page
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
    # For built-in connectors only: whether a 304 would do.
    trusts_validators: bool = True
    # Also for them only: the run's share of the memory, for what they unpack themselves.
    allowance: Allowance = field(
        default_factory=lambda: Allowance(Memory(megabytes_available(os.environ)), Deadline())
    )
    # Also for those only: the cookies that this run has been given, by name.
    cookies: Callable[[], Mapping[str, str]] = dict
    # And whether changes are kept, whether the last page brought news, and a listing's stored record.
    tracks_changes: bool = False
    had_news: Callable[[], bool] = bool
    stored_record: Callable[[Id], bytes | None] = lambda item_id: None


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """What a connector's passes cover, which is all that the engine knows of it besides its pages."""

    # When a pass reads the whole source. Any connector reads all that it can when it has no cursor.
    whole: Literal["always", "when_asked", "without_cursor"] = "without_cursor"
    # Its pages are cut from one reply, so no row can slip between them.
    is_one_reply: bool = False
    # All of a stock; a search, whose listings slide or rotate out of view; or an API, which may be either.
    shows: Literal["stock", "search", "either"] = "stock"
    # The latest listings come first, and nothing says from when.
    is_newest_first: bool = False
    # It ends a pass at `max_pages` by itself, since it knows where the next must start.
    counts_pages: bool = False
    # New listings, which are expected to keep coming; the versions of one; or files.
    yields: Literal["listings", "versions", "files"] = "listings"
    policy: ClientPolicy = ClientPolicy()  # noqa: RUF009 - it is frozen
    # For a connector that drops and picks by itself: a stored record and fields, by today's keys.
    restate: Callable[[bytes, dict[str, Any]], tuple[bytes, dict[str, Any]]] | None = None
    # The names in such a connector's own `drop`.
    drops: tuple[str, ...] = ()
    # Finds a stored record's id, link and time again, by today's paths.
    reread: Callable[[bytes], Row | None] | None = None


class Connector(Options):
    """A pydantic model whose fields are a source's own keys in sources.toml, with one generator."""

    # Editing any other field makes the source start again with no cursor.
    keeps_cursor: ClassVar[frozenset[str]] = frozenset()
    # Whether to obey robots.txt, and default to a request a second.
    reads_web_pages: ClassVar[bool] = False
    # Keys that a source may not set, each with the reason if there is more to say than that.
    refused_keys: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        """Yields the pages after `cursor`, which is None on a first run. Its end completes the pass.

        It may be stopped at any yield or request, and is then called with the last cursor saved.
        """

    def coverage(self) -> Coverage:
        return Coverage(policy=WEB_POLICY if self.reads_web_pages else ClientPolicy())

    def refresh_target(self, response: Response) -> str | None:
        """Where a reply's meta refresh leads, if it is to be followed as a redirect is."""
        return None
