"""What detail pages and link checks share: visiting listings' own pages on their source's terms."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from itertools import takewhile

from msgspec.structs import replace

from collector.collect.details.fetcher import DetailFailed, DetailFetcher, open_fetcher
from collector.config.definition import Definition, define
from collector.http.retry import BREAKER_FAILURES, BREAKER_SECONDS
from collector.model.errors import ConfigError
from collector.model.quota import QuotaSpent
from collector.model.secrets import Secrets
from collector.model.state import SourceState
from collector.outbox.dispatcher import Turn
from collector.outbox.items import Item
from collector.runtime.failures import safe_message
from collector.state.rows import state_of
from collector.state.slots import time_after_renewal

_UNTIL_ITS_KEYS_ARE_READ_AGAIN = timedelta(minutes=5)
# These tell of the site and not of one page, so it is left alone after several in a row.
_TROUBLES_OF_A_SITE = {"auth", "blocked", "network", "rate_limit", "server", "timeout"}


def runnable_source(turn: Turn, is_wanted: Callable[[Definition], object]) -> Definition | None:
    """The follow-up's source, if its pages may be asked for now. Otherwise the items are seen to."""
    runtime, now, name = turn.runtime, turn.runtime.clock(), turn.follow_up.name
    source, state = runtime.store.sources.get(name), state_of(runtime.store.states, name)
    if source and not source.enabled:
        turn.park()
        return None
    try:
        definition = source and define(source, runtime.registry)
    except ConfigError as error:  # such as a connector that only another process has
        turn.report.error = safe_message(str(error), Secrets(str))
        turn.put_off([replace(x, error=turn.report.error) for x in turn.due], _UNTIL_ITS_KEYS_ARE_READ_AGAIN)
        return None
    if not (definition and is_wanted(definition)):
        turn.drop(turn.waiting)
    elif state.hold_until and state.hold_until > now:  # the source's own Retry-After
        turn.pause(state.hold_until)
    elif not _is_the_polls_turn(definition, state, now):
        return definition
    return None


def visit_each(
    turn: Turn,
    definition: Definition,
    items: Iterable[Item],
    visit: Callable[[DetailFetcher, Item], None],
    on_failure: Callable[[Item, DetailFailed], None],
) -> None:
    """Visits the items' pages until more are added, or the site or the quota asks for a pause."""
    runtime, troubles = turn.runtime, 0
    try:
        with open_fetcher(runtime, definition, turn.budget) as fetcher:
            for item in takewhile(lambda _: not turn.has_news, items):
                if troubles == BREAKER_FAILURES:
                    return turn.pause(runtime.clock() + timedelta(seconds=BREAKER_SECONDS))
                turn.check()
                try:
                    visit(fetcher, item)
                    troubles = 0
                except DetailFailed as failure:
                    on_failure(item, failure)
                    if failure.retry_after:
                        return turn.pause(runtime.clock() + timedelta(seconds=failure.retry_after))
                    is_the_sites = failure.kind in _TROUBLES_OF_A_SITE and not failure.is_final
                    troubles = troubles + 1 if is_the_sites else 0
    except QuotaSpent as spent:
        source, cadence = definition.source, definition.settings.cadence
        state = state_of(runtime.store.states, source.id)
        turn.report.error = str(spent)
        turn.pause(time_after_renewal(state, cadence, spent.balance.renews_at, is_shared=bool(source.group)))
    return None


def _is_the_polls_turn(definition: Definition, state: SourceState, now: datetime) -> bool:
    """Whether the source is due, and has not run since its quota renewed.

    Pages that have waited for the quota could otherwise spend it before the source is polled.
    """
    quota = definition.settings.calendar_quota
    if not (quota and state.next_run_at and state.next_run_at <= now):
        return False
    return state.last_run_at is None or state.last_run_at < quota.period_around(now)[0]
