"""Prepares a source's first page as a run would, and writes nothing but its quota's count."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

from collector.collect.listings.prepare import PreparedPage, Preparer
from collector.collect.pages import pages_of
from collector.config.definition import Definition
from collector.connectors.contract import Context
from collector.http import urls
from collector.http.hosts import Hosts
from collector.http.messages import Http
from collector.model.deadline import Deadline
from collector.model.errors import SourceError
from collector.model.page import Page
from collector.model.quota import QuotaSpent
from collector.model.secrets import Secrets
from collector.model.times import utc_now
from collector.runtime.environment import OpenHttp
from collector.runtime.failures import failure_of
from collector.stores.scratch import ScratchArchive

if TYPE_CHECKING:
    from collector.collect.details.fetcher import DetailDownload

# A sitemap index yields several pages before its first listing.
_MOST_EMPTY_PAGES = 20


@dataclass(frozen=True)
class Preview:
    """A source's first page, and what would follow it."""

    page: PreparedPage
    # Whether the pass goes on, and with what request if it needs one.
    has_more: bool
    next_request: str | None
    # The first listing's detail page, or why it could not be had. None without `detail`, or with no link.
    detail: "DetailDownload | SourceError | None" = None


class _NextRequest(BaseException):
    """A request that was not sent. Not an Exception, or a connector might take it for a failure."""


class _Gate:
    """The HTTP client, until it is shut. It then only tells what was asked of it."""

    def __init__(self, http: Http) -> None:
        self._http = http
        self.is_shut = False

    def get(self, url: str, **options: Any) -> Any:
        return self.request("GET", url, **options)

    def request(self, method: str, url: str, **options: Any) -> Any:
        self._check(method, url, options)
        return self._http.request(method, url, **options)

    def stream(self, url: str, **options: Any) -> Any:
        self._check(options.get("method", "GET"), url, options)
        return self._http.stream(url, **options)

    def _check(self, method: str, url: str, options: dict[str, Any]) -> None:
        if self.is_shut:
            body = "" if options.get("body") is None else f" with {options['body']}"
            raise _NextRequest(f"{method} {urls.with_params(url, options.get('params'))}{body}")


@contextmanager
def trial(
    definition: Definition,
    open_http: OpenHttp,
    secrets: Secrets,
    count_request: Callable[[], None] = lambda: None,
    hosts: Hosts | None = None,
) -> Iterator[tuple[Iterator[Page], _Gate]]:
    """Whatever goes wrong in the block is raised as a SourceError that holds no secret."""
    deadline = Deadline()
    try:
        with open_http(definition, secrets, deadline, hosts or Hosts(), None, count_request) as http:
            gate = _Gate(http)
            context = Context(
                source_id=definition.source.id,
                http=cast(Http, gate),
                deadline=deadline,
                archive=ScratchArchive(),
                full_pass=True,
                failures=0,
                secret=secrets.resolve,
                now=utc_now,
                cookies=http.cookies,
            )
            secrets.resolve_all(definition.source.options)
            yield pages_of(definition, None, context), gate
    except QuotaSpent as spent:
        raise SourceError(str(spent)) from None
    except Exception as error:  # noqa: BLE001 - the connector's
        raise SourceError(failure_of(error, secrets).message) from None


def preview(
    definition: Definition, open_http: OpenHttp, secrets: Secrets, count_request: Callable[[], None]
) -> Preview:
    hosts = Hosts()
    with trial(definition, open_http, secrets, count_request, hosts) as (pages, gate):
        seen = _first_page(pages, gate, Preparer(definition, secrets), secrets)
    link = next((record.url for record in seen.page.accepted.values() if record.url), None)
    if not (definition.detail and link):
        return seen
    from collector.collect.details.fetcher import as_a_page_source, cut_down, download

    page_source = as_a_page_source(definition)
    try:
        with open_http(page_source, secrets, Deadline(), hosts, None, count_request) as http:
            link = secrets.redact_query(link)
            read = partial(cut_down, page_source, secrets, link, 1, utc_now)
            return replace(seen, detail=download(page_source, http, secrets, link, read))
    except (SourceError, QuotaSpent) as error:
        return replace(seen, detail=SourceError(str(error)))


def _first_page(pages: Iterator[Page], gate: _Gate, preparer: Preparer, secrets: Secrets) -> Preview:
    prepared, warnings, is_last = PreparedPage(), [], True
    for page in islice(pages, _MOST_EMPTY_PAGES):
        prepared, is_last = preparer.prepare(page), page.last
        warnings += prepared.warnings
        if prepared.digest or is_last:
            break
    prepared.warnings = warnings + preparer.dropper.warnings
    gate.is_shut = True
    try:
        return Preview(prepared, not is_last and next(pages, None) is not None, None)
    except _NextRequest as request:
        return Preview(prepared, True, secrets.redact(str(request)))
    except SourceError as error:
        prepared.warnings.append(f"the run would then fail: {error}")
        return Preview(prepared, False, None)
