"""Warnings about a configuration that is valid, but will not do what its user expects."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path

from collector.app.configuration import Configuration
from collector.app.opening import stack_output
from collector.config.definition import Definition, define, settings_of
from collector.config.mistakes import Mistake
from collector.config.secret_reach import secret_warnings
from collector.config.secrets import look_up_secret
from collector.connectors.registry import Registry
from collector.model.errors import SourceError
from collector.model.secrets import references_in
from collector.model.source import Source, label_of
from collector.model.text import count
from collector.model.times import utc_now
from collector.schedule.forecast import host_warnings, quota_warning
from collector.stores.locations import is_stack, stack_name
from collector.stores.protocols import Store

_SAMPLE = 300
_MOST_NAMED = 100
# The shortest period of an EventBridge rule, and of cron.
_SHORTEST_TICK = timedelta(minutes=1)


def warnings_for(configuration: Configuration, location: str) -> Iterator[str]:
    """Every warning about running this configuration on the store at `location`."""
    sources, on_aws = [source for source in configuration.sources if source.enabled], is_stack(location)
    fans_out = bool(stack_output(location, "TaskQueue"))
    if on_aws:
        yield from _unreadable_secrets(configuration, location)
    if not fans_out:
        yield from _short_periods(sources, on_aws=on_aws)
    yield from quota_warnings(sources, configuration.registry)
    definitions = (define(source, configuration.registry) for source in sources)
    yield from host_warnings(definitions, utc_now(), pays_to_wait=on_aws and not fans_out)
    yield from alert_warnings(configuration)
    yield from _blocked_ports(configuration) if on_aws else missing_secrets(configuration)


def quota_warnings(sources: Iterable[Source], registry: Registry) -> Iterator[str]:
    """A warning for each quota that the schedules of its sources exceed."""
    by_table: dict[str, list[Definition]] = defaultdict(list)
    for source in sources:
        if source.enabled and "quota" in source.options:
            by_table[source.table].append(define(source, registry))
    now = utc_now()
    for name, definitions in by_table.items():
        if warning := quota_warning(name, definitions, now):
            yield warning


def alert_warnings(configuration: Configuration) -> Iterator[str]:
    """A warning for each reason on which an alert can never fire."""
    for alert in configuration.alerts:
        from collector.alerts.checking import warnings_about

        yield from warnings_about(alert, configuration.registry)


def missing_secrets(configuration: Configuration, *, unless_in: str = "") -> Iterator[str]:
    """A warning for each variable that an alert needs and the environment lacks."""
    for alert in (alert for alert in configuration.alerts if alert.rule.enabled):
        for reference in dict.fromkeys(x for x in references_in(alert.keys["to"]) if x.startswith("env:")):
            try:
                look_up_secret(reference)
            except SourceError as error:
                if str(error) not in unless_in:
                    yield f"the alert {alert.name} cannot be sent: {error}. Its messages wait until it is"


def disabled_warning(disabled: list[Source], config: Path) -> str:
    names = ", ".join(map(label_of, disabled[:_MOST_NAMED]))
    more = f" and {len(disabled) - _MOST_NAMED:,} more" if len(disabled) > _MOST_NAMED else ""
    return (
        f"{count(len(disabled), 'source')} disabled, since {config} leaves out or turns off "
        f"{names}{more}. Stored listings are kept"
    )


def blanked_facts_warning(store: Store, edited: Source) -> str | None:
    """A warning if an edit that is yet to be applied would blank facts of stored listings."""
    stored = store.sources.get(edited.id)
    if stored is None or all(
        stored.options.get(key) == edited.options.get(key) for key in ("facts", "country", "detail")
    ):
        return None
    from collector.collect.details.source_facts import SourceFacts  # every run loads this module

    try:
        before, after = SourceFacts(stored, store.archive), SourceFacts(edited, store.archive)
    except Mistake:  # the edit may be its mend
        return None
    blanked, read = Counter[str](), 0
    for listing in islice(store.listings.scan(edited.id), _SAMPLE) if before.has_facts else ():
        pages = before.pages(listing) if before.needs_pages else None
        old, new = (facts.as_dict() if (facts := each.of(listing, pages)) else {} for each in (before, after))
        blanked.update(name for name in old if old[name] is not None and new.get(name) is None)
        read += 1
    if not blanked:
        return None
    names = ", ".join(f"{name} for {number}" for name, number in blanked.items())
    return (
        f"{label_of(edited)}: of {read} stored listings, this edit blanks {names}. "
        'To keep them, leave the old path after the new one, as [".new", ".old"]'
    )


def _unreadable_secrets(configuration: Configuration, location: str) -> list[str]:
    """Warnings of secrets that a stack cannot read. They are no errors, since a worker elsewhere may."""
    from collector.stores.aws.store import find_stack

    prefix, arn = None, ""
    if name := stack_name(location):
        stack = find_stack(name)
        prefix, arn = stack.parameters.get("SecretsPrefix"), stack.arn
    alerts = {alert.name: alert.keys for alert in configuration.alerts}
    return secret_warnings(configuration.sources, alerts, prefix, arn)


def _short_periods(sources: list[Source], *, on_aws: bool) -> Iterator[str]:
    if short := [source for source in sources if settings_of(source).every < _SHORTEST_TICK]:
        mend = "Deploy with FanOut=sqs" if on_aws else "Use collector scheduler, which ticks every 30 s"
        yield (
            f"{count(len(short), 'source')} with a period under a minute, such as {label_of(short[0])}, "
            f"will run once a tick, and a tick is usually a minute. {mend}"
        )


def _blocked_ports(configuration: Configuration) -> Iterator[str]:
    """Warnings of mail that AWS blocks. They are no errors, since a relay or another worker may send it."""
    for alert in configuration.alerts:
        from collector.alerts.channels.contract import BLOCKED_PORT, PORT_IS_BLOCKED

        for channel in alert.rule.to:
            if getattr(channel, "port", None) == BLOCKED_PORT:
                yield f"the alert {alert.name} may not reach {channel.label}: {PORT_IS_BLOCKED}"
