"""Fetches the pages that one source's listings link to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from collector.collect.details.download import DetailFailed, as_a_page_source, cut_down, download
from collector.config.definition import Definition
from collector.http import urls
from collector.http.breaker import Breaker
from collector.http.messages import Http, Response
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime, SourceError
from collector.model.listing import Listing, item_key
from collector.model.memory import Allowance
from collector.model.quota import QuotaSpent
from collector.model.secrets import Secrets
from collector.runtime.budget import Budget
from collector.runtime.environment import Runtime
from collector.state.quotas import QuotaCounter
from collector.stores.details import details_key, keep_page, load_pages

T = TypeVar("T")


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
        if (
            head.type == "removed"
            or not link
            or any(x.version >= head.version for x in load_pages(archive, head))
        ):
            return False
        read = partial(cut_down, self.page_source, self.secrets, link, head.version, self.runtime.clock)
        keep_page(archive, head, self.download(link, read).page)
        latest = self.head(item_key(head.source_item_id), Deadline())
        if latest is None or latest.first_seen_at != head.first_seen_at:  # it was purged in the meantime
            archive.delete(details_key(head.source_id, head.source_item_id))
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
        return next(
            iter(self.runtime.store.listings.heads(self.page_source.source.id, [key], deadline)), None
        )


@contextmanager
def open_fetcher(runtime: Runtime, definition: Definition, budget: Budget) -> Iterator[DetailFetcher]:
    """Opens the fetcher of a source.

    Its requests keep to the source's rate, quota, proxy and guard, and to robots.txt.
    """
    deadline, shares = budget.deadline, list[Deadline]()
    page_source, allowance = as_a_page_source(definition), Allowance(runtime.memory, deadline)
    secrets = Secrets(lambda name: deadline.call(lambda: runtime.look_up_secret(name)))
    meter = QuotaCounter(runtime.store.states, definition, runtime.clock, runtime.hosts, deadline)
    # A breaker of their own, since broken pages must not stop the source's polls.
    hosts = replace(runtime.hosts, breaker=Breaker())

    def count_request() -> None:
        meter.count_request()
        shares.append(Deadline(budget.slice_seconds))

    try:
        with runtime.open_http(page_source, secrets, deadline, hosts, allowance, count_request) as http:
            yield DetailFetcher(runtime, budget, page_source, http, secrets, shares)
    finally:
        allowance.release()
