"""Fetches the pages that a source's listings link to, on its terms, and cuts them down to what is kept."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from typing import NamedTuple, TypeVar

from collector.config.definition import Definition
from collector.config.fact_keys import DetailRules
from collector.connectors.watched_page import PageConnector
from collector.formats.challenges import refuse_a_challenge
from collector.formats.html_paths import checked_selector
from collector.formats.withdrawal import leads_away
from collector.http import urls
from collector.http.conditional import refuse_unasked_304
from collector.http.messages import Http, Response, shows_its_end
from collector.http.retry import Breaker
from collector.http.robots import Disallowed
from collector.model import limits
from collector.model.deadline import Deadline
from collector.model.errors import CutShort, HttpError, OutOfTime, SourceError
from collector.model.listing import Listing, item_key
from collector.model.memory import Allowance
from collector.model.quota import QuotaSpent
from collector.model.secrets import Secrets
from collector.model.text import printable
from collector.model.times import Clock
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.runtime.failures import safe_message
from collector.state.quotas import QuotaCounter
from collector.stores.absences import entry_key
from collector.stores.details import DetailPage, details_key, keep_page, load_pages
from collector.stores.invalidations import invalidate

# The source's own Accept may ask an API for JSON, which means nothing to another site.
_FOR_A_WEB_PAGE = {"Accept": "text/html, */*;q=0.8"}
_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
T = TypeVar("T")


class DetailFailed(SourceError):
    """A detail page that could not be had. Its message holds no secret."""

    def __init__(self, error: SourceError, secrets: Secrets) -> None:
        super().__init__(safe_message(str(error), secrets), kind=error.kind)
        status = error.status if isinstance(error, HttpError) else None
        self.retry_after = error.retry_after if isinstance(error, HttpError) else None
        self.says_it_is_gone = isinstance(error, Withdrawn) or status in _GONE
        # Another try would end alike. A 404 is not final, since a new listing's page may be late.
        self.is_final = (
            isinstance(error, Disallowed) or error.kind in ("address", "limit") or status == HTTPStatus.GONE
        )


class Withdrawn(SourceError):
    """A redirect from a listing's page to the front page or a search, as sites make once it is gone."""


class DetailDownload(NamedTuple):
    """A page that is ready to be stored, and the paths of `drop` that matched in it."""

    page: DetailPage
    drops_met: tuple[str, ...]


def as_a_page_source(definition: Definition) -> Definition:
    """The source as if it watched a page. A client for it obeys robots.txt, and has a web page's rate."""
    rules, settings, source = definition.detail or DetailRules(), definition.settings, definition.source
    connector = PageConnector.model_construct(
        url=definition.url or "",
        select=rules.select and checked_selector(rules.select),
        drop=rules.drop,
        encoding=source.options.get("encoding") if source.connector in ("html", "jsonld") else None,
    )
    if not definition.url:  # a client with no origin of its own would trust that of any link
        agent = {name: value for name, value in settings.headers.items() if name.lower() == "user-agent"}
        settings = settings.model_copy(update={"auth": None, "headers": agent})
    return replace(definition, connector=connector, coverage=connector.coverage(), settings=settings)


def download(
    page_source: Definition, http: Http, secrets: Secrets, link: str, read: Callable[[Response], T]
) -> T:
    """Fetches the page at `link`, and returns what `read` makes of it.

    `http` is a client for `page_source`, which `as_a_page_source` gave. Raises DetailFailed.
    """
    try:
        if not urls.is_web_url(link):
            raise SourceError(f"the link {urls.shown(link)} is not an http or https URL", kind="address")
        secrets.resolve_all(page_source.source.options)
        is_at_home = urls.same_origin(page_source.url or "", link)
        response = http.get(link, headers=None if is_at_home else _FOR_A_WEB_PAGE)
        refuse_unasked_304(response.status, {})
        try:
            refuse_a_challenge(response, getattr(page_source.connector, "encoding", None))
            if leads_away(link, response.url, page_source.url or ""):
                raise Withdrawn(
                    f"it leads to {urls.shown(response.url)}, so the listing may be gone", kind="request"
                )
            return read(response)
        except SourceError as error:
            error.args = (f"{urls.shown(link)}: {error}",)
            raise
        except (ValueError, RecursionError) as error:
            raise SourceError(f"{urls.shown(link)}: {error}", kind="shape") from None
    except SourceError as error:
        raise DetailFailed(error, secrets) from None


def cut_down(
    page_source: Definition, secrets: Secrets, link: str, version: int, clock: Clock, response: Response
) -> DetailDownload:
    """What is kept of a listing's page."""
    connector = page_source.connector
    assert isinstance(connector, PageConnector)
    content = connector.read(response)
    if content.is_open and not shows_its_end(response.headers):
        raise CutShort("the page is cut short")
    if len(raw := content.raw) > limits.RECORD_BYTES:
        limit = limits.describe_size(limits.RECORD_BYTES)
        raise SourceError(f"the page is over the limit of {limit}. Narrow it with select", kind="limit")
    if secrets.are_in_use:  # a page may repeat the address that it was asked at, with its key
        raw = secrets.redact_data(raw.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")
    page = DetailPage(
        version=version,
        url=printable(link),
        base=printable(secrets.redact_query(response.url)),
        fetched_at=clock(),
        media_type=content.media_type,
        raw_zlib=zlib.compress(raw),
    )
    return DetailDownload(page, tuple(content.drops_met))


@dataclass(frozen=True)
class DetailFetcher:
    """One client's worth of detail pages. `open_fetcher` makes it."""

    runtime: Runtime
    budget: Budget
    page_source: Definition
    http: Http
    secrets: Secrets
    # For each request of the page in hand, when it will have had a fair share of the tick.
    shares: list[Deadline]

    def fetch(self, head: Listing) -> bool:
        """Gives a listing's current version its page. Says whether that was needed.

        It is safe to repeat, and does nothing for a listing that is removed or has no link.
        """
        archive, link = self.runtime.store.archive, head.url
        if head.type == "removed" or not link:
            return False
        if any(page.version >= head.version for page in load_pages(archive, head)):
            return False
        read = partial(cut_down, self.page_source, self.secrets, link, head.version, self.runtime.clock)
        keep_page(archive, head, self.download(link, read).page)
        latest = self.head(item_key(head.source_item_id), Deadline())
        if latest is None or latest.first_seen_at != head.first_seen_at:  # it was purged in the meantime
            archive.delete(details_key(head.source_id, head.source_item_id))
        invalidate(self.runtime.store.entries, head.source_id, [entry_key(item_key(head.source_item_id))])
        return True

    def download(self, link: str, read: Callable[[Response], T]) -> T:
        """Fetches one page. Raises DetailFailed, QuotaSpent, OutOfTime or StoreError.

        A page that outlasts the tick has failed, or it would come first and do the same in every tick.
        """
        self.shares.clear()
        try:
            return download(self.page_source, self.http, self.secrets, link, read)
        except OutOfTime as error:
            is_to_blame = self.shares and self.shares[0].expired and not self.budget.is_stopping
            if isinstance(error, QuotaSpent) or not is_to_blame:
                raise
        too_slow = SourceError(f"{urls.shown(link)} had not answered by the end of the tick", kind="timeout")
        raise DetailFailed(too_slow, self.secrets)

    def head(self, key: str, deadline: Deadline) -> Listing | None:
        heads = self.runtime.store.listings.heads(self.page_source.source.id, [key], deadline)
        return heads[0] if heads else None


@contextmanager
def open_fetcher(runtime: Runtime, definition: Definition, budget: Budget) -> Iterator[DetailFetcher]:
    """Opens a fetcher that keeps to the source's rate, quota, proxy and guard, and to robots.txt."""
    deadline, shares = budget.deadline, list[Deadline]()
    page_source, allowance = as_a_page_source(definition), Allowance(runtime.memory, deadline)
    secrets = runtime.secrets(deadline)
    quota = QuotaCounter(runtime.store.states, definition, runtime.clock, runtime.hosts, deadline)
    # A breaker of their own, since broken pages must not stop the source's polls.
    hosts = replace(runtime.hosts, breaker=Breaker())

    def count_request() -> None:
        quota.count_request()
        shares.append(Deadline(budget.slice_seconds))

    try:
        with runtime.open_http(page_source, secrets, deadline, hosts, allowance, count_request) as http:
            yield DetailFetcher(runtime, budget, page_source, http, secrets, shares)
    finally:
        allowance.release()
