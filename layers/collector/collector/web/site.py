"""What one web page serves, and how a screen gets at it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from flask import current_app, g

from collector.app.index.file import Index
from collector.app.index.refresh import Progress
from collector.app.sign_in import SignIn
from collector.model.deadline import Deadline
from collector.model.source import Source
from collector.stores.protocols import Store

if TYPE_CHECKING:
    from collector.app.daemons import Poller

_SECONDS_OF_INDEXING = 2


@dataclass(frozen=True, kw_only=True)
class Site:
    """A store, and the circumstances in which it is served."""

    store: Store
    location: str
    # The sources.toml, which need not exist yet. With None, the page is only for browsing and marks.
    config: Path | None = None
    # The names that it answers to, besides IP addresses. One that starts with a dot covers subdomains.
    hosts: tuple[str, ...] = ("localhost",)
    # The scheduler of this process. A stack has none, since it polls by itself.
    poller: "Poller | None" = None
    # Where another device finds the page, if not where this browser did.
    shared_url: str | None = None

    @cached_property
    def index(self) -> Index:
        return Index(self.store)

    @cached_property
    def sign_in(self) -> SignIn:
        return SignIn(self.store.archive)

    def refresh_index(self) -> Progress:
        """For as long as a request can wait. The next one goes on from there."""
        return self.index.refresh(Deadline(_SECONDS_OF_INDEXING))

    def sign_in_link(self, url: str) -> str:
        """A link that signs one browser in to the page at `url`."""
        return f"{url.rstrip('/')}/sign-in?token={self.sign_in.new_token()}"


def current_site() -> Site:
    return cast(Site, current_app.extensions["site"])


def stored_source(name: str) -> Source | None:
    """The source of this id, which is read once in a request."""
    known: dict[str, Source | None] = g.setdefault("sources", {})
    if name not in known:
        known[name] = current_site().store.sources.get(name)
    return known[name]
