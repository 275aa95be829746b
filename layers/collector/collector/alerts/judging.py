"""The follow-up work that judges each event, once its facts are in, and passes it to the alerts' channels.

A decision goes into the alert's memory first, and then to the channels. After a crash in between, the event
is found in the memory and passed on again, and a channel knows a message that it has had.
"""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import islice

from msgspec.structs import replace

from collector.alerts.events import EventReader, subject_of
from collector.alerts.memory import SentMemory
from collector.alerts.prices import cut_from, is_cheaper, price_ratio
from collector.alerts.repeats import Match, RepeatFinder
from collector.alerts.rule import TEXT, Rule, Subject, paths_behind
from collector.alerts.stored import Alert, enabled_alerts
from collector.facts.positions import Postcodes
from collector.model.followup import FollowUp
from collector.model.listing import Listing
from collector.model.state import SourceState, fingerprints_of
from collector.model.times import CLOCK_SKEW
from collector.outbox.dispatcher import Turn
from collector.outbox.items import Item, item_of, waiting_items
from collector.reading.history import Reading, VersionEvent
from collector.reading.rows import WITH_PREVIOUS_FACTS
from collector.state.rows import state_of

_BATCH = 200
# A message that does not need the page still waits this long for it, since it adds facts to show and match.
_PATIENCE_WITH_A_PAGE = timedelta(minutes=1)
_ITS_PAGE = "its detail page is still to come"
_ITS_PAGE_FOR_A_MOMENT = "its detail page is being fetched"


def judge_events(turn: Turn) -> None:
    judge, items = _Judge(turn), turn.waiting
    # Known listings first: a flat that is cut on one portal as it appears on another is told of as a cut.
    new = {(item.source_id, item.key) for item in items if item.version == 1}
    items.sort(key=lambda item: (item.source_id, item.key) in new)
    for start in range(0, len(items), _BATCH):
        turn.check()
        judge.take(items[start : start + _BATCH])


class _Judge:
    """Judges the waiting events for all alerts, in one turn."""

    def __init__(self, turn: Turn) -> None:
        self._turn, self._store, self._clock = turn, turn.runtime.store, turn.runtime.clock
        self._alerts = enabled_alerts(self._store.archive)
        self._reader = EventReader(self._store, turn.deadline)
        warn = partial(setattr, turn.report, "error")
        self._postcodes = Postcodes(self._store.archive, warn, self._clock, turn.budget.deadline)
        # For the batch in hand: by alert, what it matches; by event and alert, what that waits for.
        self._matches: dict[str, dict[str, Match]] = {}
        self._waits: dict[str, dict[str, str]] = {}
        self._pages_to_come: dict[str, Item] = {}
        self._states: dict[str, SourceState] = {}

    def take(self, batch: list[Item]) -> None:
        self._matches, self._waits, self._states = defaultdict(dict), defaultdict(dict), {}
        self._pages_to_come = self._pages_for([item for item in batch if item.key])
        unwritten = []
        for item, stored in self._reader.look_up(x for x in batch if x.key and not self._still_waits(x)):
            if stored.head and stored.version:
                self._examine(item, stored.head, stored.version)
            elif item.version > (stored.head.version if stored.head else 0):
                unwritten.append(item)
        repeats = RepeatFinder(self._turn, self._reader)
        for alert in self._alerts:
            self._pass_on(alert, batch, repeats)
        self._turn.await_the_write(unwritten)
        now, kept = self._clock(), {*self._waits, *(item.id for item in unwritten)}
        held = [(item, self._waits[item.id]) for item in batch if item.id in self._waits]
        self._turn.put_off(
            [replace(x, waits=waits) for x, waits in held if waits != x.waits or x.due(now) <= now]
        )
        self._turn.drop([item for item in batch if item.id not in kept])

    def _pages_for(self, items: list[Item]) -> dict[str, Item]:
        """The items of the detail pages that are still to come for these events."""
        ids = defaultdict(list)
        for item in items:
            if self._reader.reading(item.source_id).has_detail(item.source_id):
                ids[item.source_id].append(item.id)
        lists = (waiting_items(self._store, FollowUp("detail", name)).get(each) for name, each in ids.items())
        return {event_id: page for pages in lists for event_id, page in pages.items()}

    def _still_waits(self, item: Item) -> bool:
        """Spares reading an event again while nothing that it waits for has come."""
        if set(item.waits.values()) == {_ITS_PAGE} and item.id in self._pages_to_come:
            self._waits[item.id] = item.waits
        return item.id in self._waits

    def _examine(self, item: Item, head: Listing, version: Listing) -> None:
        alerts = [alert for alert in self._alerts if _is_for(alert, item, self._clock())]
        was_let_while_it_waited = item.waits and head.type == "removed" != version.type
        if not alerts or was_let_while_it_waited:
            return
        if head.version > version.version:  # before its page is read, or that could arrive in between
            self._pages_to_come |= self._pages_for([item_of(head)])
        reading, event = self._reader.reading(item.source_id), self._reader.event(head, version)
        cut = cache(lambda: _cut_from(reading, version, event))
        own = cache(lambda: subject_of(reading, self._postcodes, version, event.facts))
        latest = cache(lambda: subject_of(reading, self._postcodes, head, reading.facts(head)))
        for alert in alerts:
            if (reason := _reason(alert.rule, version, cut)) is None:
                continue
            subject, judged = own(), version
            # What the version lacks, a later one may have: the page, or a price whose path is back.
            has_a_later = head.version > version.version and head.type != "removed"
            if has_a_later and alert.rule.examine(subject).lacks:
                subject, judged = latest(), head
            if wait := self._wait(alert.rule, subject, judged):
                self._waits[item.id][alert.name] = wait
            elif alert.rule.passes(subject):
                facts_of = 0 if judged is version else judged.version
                previous = cut() if reason == "price_cut" else 0
                message = Item(
                    **{name: getattr(item, name) for name in ("id", "source_id", "key", "version", "at")},
                    reason=reason,
                    facts_of=facts_of,
                    previous_facts_of=previous,
                )
                told = (
                    self._reader.event(head, version, facts_of, previous) if facts_of or previous else event
                )
                self._matches[alert.name][item.id] = Match(message, told, item)

    def _wait(self, rule: Rule, subject: Subject, version: Listing) -> str | None:
        """Why the version cannot be judged yet, if it cannot."""
        finding, source_id = rule.examine(subject), version.source_id
        if page := self._pages_to_come.get(version.event_id):
            on_pages = {TEXT, *self._reader.reading(source_id).facts_on_pages(source_id)}
            needs_a_period = rule.price and not subject.facts.period and on_pages & {"price", "period"}
            if needs_a_period or (
                not finding.fails and any(on_pages.intersection(paths_behind(x)) for x in finding.lacks)
            ):
                return _ITS_PAGE
            if not finding.fails and self._is_about_to_come(page):
                return _ITS_PAGE_FOR_A_MOMENT
        return next(filter(None, (self._dead_path(source_id, fact) for fact in sorted(finding.lacks))), None)

    def _is_about_to_come(self, page: Item) -> bool:
        is_fresh = abs(self._clock() - page.at) < _PATIENCE_WITH_A_PAGE and not page.attempts
        is_at_work = self._turn.outbox.is_busy_with(FollowUp("detail", page.source_id))
        return is_fresh and is_at_work and not self._turn.budget.is_mostly_spent

    def _dead_path(self, source_id: str, fact: str) -> str | None:
        if source_id not in self._states:
            self._states[source_id] = state_of(self._store.states, source_id)
        state, paths = self._states[source_id], fingerprints_of(f"facts.{x}" for x in paths_behind(fact))
        if paths.intersection((state.fields.dead or "").split()):
            return f"the path of its {fact} has stopped working. See: collector status {source_id}"
        is_running = state.lease_token or (state.open_pass and state.last_status != "error")
        if is_running and paths.intersection((state.fields.had or "").split()):
            return f"it has no {fact}, and the end of the poll will show whether others have"
        return None

    def _pass_on(self, alert: Alert, batch: list[Item], repeats: RepeatFinder) -> None:
        memory, matches = SentMemory(self._store.entries, alert.name, self._clock), self._matches[alert.name]
        messages = [replace(x, reason="health") for x in batch if _is_health_news(alert, x, memory)]
        for item, wait in repeats.news_among([matches[x.id] for x in batch if x.id in matches], memory):
            if wait:
                self._waits[item.id][alert.name] = wait
            else:
                messages.append(item)
        self._turn.prove_the_lease()
        memory.save()
        self._turn.prove_the_lease()
        for channel in alert.follow_ups():
            self._turn.outbox.enqueue(channel, messages)


def _is_for(alert: Alert, item: Item, now: datetime) -> bool:
    """An alert that is dated ahead was made under a wrong clock, and so before the event."""
    is_in_time = item.at >= alert.since or alert.since > now + CLOCK_SKEW
    return is_in_time and item.source_id in alert.source_ids and (not item.waits or alert.name in item.waits)


def _reason(rule: Rule, version: Listing, cut: Callable[[], int]) -> str | None:
    """One event is one message. A listing that comes back cheaper is relisted, if the alert has that."""
    is_wanted = version.type in rule.on
    if "price_cut" in rule.on and not (version.type == "relisted" and is_wanted) and cut():
        return "price_cut"
    return version.type if is_wanted else None


def _cut_from(reading: Reading, version: Listing, event: VersionEvent) -> int:
    """The version that this one is a cut from, or 0. The history is read only if it can be one."""
    if version.type not in WITH_PREVIOUS_FACTS or not (event.facts and event.facts.price):
        return 0
    if price_ratio(event.facts, event.previous) and not is_cheaper(event.facts, event.previous):
        return 0
    return cut_from(islice(reading.fact_history(version), version.version - 1))


def _is_health_news(alert: Alert, item: Item, memory: SentMemory) -> bool:
    is_wanted = item.status and item.source_id in alert.source_ids and "health" in alert.rule.on
    return bool(is_wanted) and (item.is_a_mend or memory.note_health(item))
