"""Checks the `[alerts]` of sources.toml against its sources, and says what cannot work."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from collector.alerts.channels.kinds import Channel
from collector.alerts.rule import Rule
from collector.config.definition import define
from collector.config.fact_keys import detail_rules_of, fact_reader_of
from collector.config.mistakes import Mistake, validated
from collector.connectors.registry import Registry
from collector.facts.reader import FactReader
from collector.model.errors import ConfigError
from collector.model.options import Options
from collector.model.source import SOURCE_ID, Source, names_of
from collector.model.text import choices, clip

_EXAMPLES = {
    "to": 'to = [{ kind = "telegram", token = "env:BOT_TOKEN", chat = "42" }]',
    "near": "near = { latitude = 52.52, longitude = 13.40, km = 3 }",
    **{name: f"{name} = {{ max = 1200 }}" for name in ("price", "total_price")},
    "price_per_area": "price_per_area = { max = 12 }",
    **{name: f"{name} = {{ min = 2 }}" for name in ("rooms", "bedrooms")},
    "area": "area = { min = 50 }",
}
# The format's suffix, or one of the columns that it requires, in any spelling that finds the column.
_BLM_HINT = re.compile(r"\bblm\b|agent.?ref|branch.?id|let.?rent.?frequency|postcode[12]", re.IGNORECASE)
_TRACKING = {
    "price_cut": "track_changes",
    "changed": "track_changes",
    "removed": "track_removals",
    "relisted": "track_removals",
}


class WantedAlert(NamedTuple):
    """An alert as sources.toml has it."""

    name: str
    keys: dict[str, Any]
    rule: Rule
    sources: list[Source]

    @property
    def source_ids(self) -> frozenset[str]:
        return frozenset(source.id for source in self.sources)


class _Entry(Options):
    """One entry of `to`. Each is checked by itself, so that a message can say which."""

    to: Channel


def checked_alerts(path: Path, tables: dict[str, Any], sources: Sequence[Source]) -> list[WantedAlert]:
    """The alerts that the tables define. Raises ConfigError for a mistake in any."""
    alerts, facts = [], _FactsOfSources()
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise ConfigError(f"{path}: [alerts] {name}: each alert needs a table, as [alerts.cheap]")
        try:
            if not SOURCE_ID.fullmatch(name):
                raise Mistake(
                    "", "an alert's name is up to 64 ASCII letters, digits, dots, dashes and underscores"
                )
            if clash := next((x for x in tables if x != name and x.lower() == name.lower()), None):
                raise Mistake("", f'its name and "{clash}" differ only in case. Rename one')
            rule = _rule_in(table)
            alerts.append(alert := WantedAlert(name, table, rule, _sources_of(rule, sources, facts)))
            _check_filters(alert, facts)
        except Mistake as mistake:
            raise ConfigError(f"{path}: [alerts.{name}] {mistake}") from None
    return alerts


def warnings_about(alert: WantedAlert, registry: Registry) -> Iterator[str]:
    """A warning for each reason on which the alert can never fire."""
    rule, name = alert.rule, alert.name
    # The sources of one table differ only in what they ask for.
    sources = {source.table: source for source in alert.sources if source.enabled}.values()
    if not rule.enabled:
        return
    if not sources:
        why = (
            "none of its sources is enabled" if alert.sources else "no source has facts. Name some in sources"
        )
        yield f"the alert {name} cannot fire: {why}"
        return
    rules, facts = [(source, define(source, registry).rules) for source in sources], _FactsOfSources()
    for reason in dict.fromkeys(rule.on):
        key = _TRACKING.get(reason)
        tracking = [source for source, tracks in rules if key is None or getattr(tracks, key)]
        if not tracking:
            yield f"the alert {name} cannot fire on {reason}: none of its sources has {key} = true"
        elif reason == "price_cut" and not any("price" in facts[source] for source in tracking):
            yield f"the alert {name} cannot fire on price_cut: no source that has {key} has the fact price"


class _FactsOfSources:
    """The facts that each source can have, worked out once for each table of sources.toml."""

    def __init__(self) -> None:
        self._known: dict[str, set[str]] = {}

    def __getitem__(self, source: Source) -> set[str]:
        if (name := source.table) not in self._known:
            detail = detail_rules_of(source)
            readers = filter(None, (fact_reader_of(source), detail.facts if detail else None))
            self._known[name] = {fact for reader in readers for fact in reader.obtainable}
            if self._known[name] and _may_be_blm(source):
                self._known[name] = set(FactReader.columns)
        return self._known[name]


def _may_be_blm(source: Source) -> bool:
    """Whether its file may be BLM, which states every fact. Only the file can tell, so any hint counts."""
    return source.connector == "csv" and _BLM_HINT.search(str(source.options)) is not None


def entries_of(table: dict[str, Any]) -> list[Any]:
    """The entries of an alert's `to`, as they are written."""
    entries = table.get("to", [])
    return entries if isinstance(entries, list) else [entries]


def _rule_in(table: dict[str, Any]) -> Rule:
    for number, entry in enumerate(entries_of(table), start=1):
        try:
            validated(_Entry, {"to": entry}, examples=_EXAMPLES)
        except Mistake as mistake:
            within = Mistake(mistake.key.partition(".")[2], mistake.problem)
            raise Mistake("to", f"entry {number}: {within}") from None
    rule = validated(Rule, table, examples=_EXAMPLES)
    keys = [channel.key for channel in rule.to]
    for number, key in enumerate(keys, start=1):
        if (first := keys.index(key) + 1) < number:
            problem = f"entries {first} and {number} lead to one place, which would get all twice"
            raise Mistake("to", f"{problem}. Remove one")
    for channel in rule.to:
        try:
            channel.check()
        except ValueError as error:
            raise Mistake("to", str(error)) from None
    return rule


def _sources_of(rule: Rule, sources: Sequence[Source], facts: _FactsOfSources) -> list[Source]:
    if rule.sources is None:  # health needs no facts
        return [source for source in sources if not rule.is_on_listings or facts[source]]
    by_name: dict[str, list[Source]] = {}
    for source in sources:
        for name in {*names_of(source), source.group or source.id}:
            by_name.setdefault(name, []).append(source)
    for name in rule.sources:
        if name not in by_name:
            raise Mistake("sources", f'no source is named "{clip(name, 80)}". {choices(name, by_name)}')
    return list({source.id: source for name in rule.sources for source in by_name[name]}.values())


def _check_filters(alert: WantedAlert, facts: _FactsOfSources) -> None:
    had = {fact for source in alert.sources for fact in facts[source]}
    for key, needed in alert.rule.needs():
        if not alert.rule.is_on_listings:
            raise Mistake(key, 'this alert is only on "health", which no filter applies to. Remove it')
        if alert.rule.enabled and needed and had.isdisjoint(needed):
            fact = f"the fact {' or '.join(needed)}"
            where = f"[sources.{alert.sources[0].table if alert.sources else 'NAME'}.facts]"
            raise Mistake(
                key, f"none of this alert's sources has {fact}. Add it to {where}, or remove this filter"
            )
