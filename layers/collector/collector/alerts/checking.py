"""Checks the `[alerts]` of sources.toml against its sources, and says what cannot work."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError

from collector.alerts.channels.kinds import Channel
from collector.alerts.rule import Rule
from collector.config.definition import define, keys_of
from collector.config.detail_key import detail_rules_of
from collector.config.fact_keys import fact_reader_of
from collector.config.mistakes import Mistake, explain
from collector.connectors.registry import Registry
from collector.facts.reader import FactReader
from collector.model.errors import ConfigError
from collector.model.source import SOURCE_ID, Source, names_of
from collector.model.text import choices, clip

_KINDS = {get_args(x.model_fields["kind"].annotation)[0]: x for x in get_args(get_args(Channel)[0])}
_A_CHANNEL = 'to = [{ kind = "telegram", token = "env:BOT_TOKEN", chat = "42" }]'
_A_STAND_IN = {"kind": "webhook", "url": "env:ANY"}
_EXAMPLES = {
    "to": _A_CHANNEL,
    "near": "near = { latitude = 52.52, longitude = 13.40, km = 3 }",
    **{name: f"{name} = {{ max = 1200 }}" for name in ("price", "total_price")},
    "price_per_area": "price_per_area = { max = 12 }",
    **{name: f"{name} = {{ min = 2 }}" for name in ("rooms", "bedrooms")},
    "area": "area = { min = 50 }",
}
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


def checked_alerts(path: Path, tables: dict[str, Any], sources: Sequence[Source]) -> list[WantedAlert]:
    """Raises ConfigError."""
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
    """Of each reason for which it can never be sent."""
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
            if self._known[name] and "AGENT_REF" in str(source.options.get("id")):  # BLM states its own
                self._known[name] = set(FactReader.columns)
        return self._known[name]


def _rule_in(table: dict[str, Any]) -> Rule:
    entries = table.get("to", [])
    entries = entries if isinstance(entries, list) else [entries]
    try:
        # The channels last and one by one, so that a message can say which.
        Rule.model_validate(table | ({"to": [_A_STAND_IN]} if entries else {}))
    except ValidationError as error:
        mistake = explain(error, Rule, table, known_keys=keys_of(Rule))
        example = _EXAMPLES.get(mistake.key.partition(".")[0])
        if example and re.match("missing|must be a table", mistake.problem):
            raise Mistake(
                mistake.key, f"{mistake.problem.partition('.')[0]}. For example: {example}"
            ) from None
        raise mistake from None
    for number, entry in enumerate(entries, start=1):
        try:
            _check_channel(entry)
        except Mistake as mistake:
            raise Mistake("to", f"entry {number}: {mistake}") from None
    rule = Rule.model_validate(table)
    keys = [channel.key for channel in rule.to]
    for number, key in enumerate(keys):
        if keys.index(key) < number:
            problem = (
                f"entries {keys.index(key) + 1} and {number + 1} lead to one place, which would get all twice"
            )
            raise Mistake("to", f"{problem}. Remove one")
    return rule


def _check_channel(entry: object) -> None:
    if not isinstance(entry, dict):
        raise Mistake("", f"must be a table. For example: {_A_CHANNEL}")
    if not isinstance(kind := entry.get("kind"), str):
        raise Mistake("kind", f"missing. {choices('', _KINDS)}")
    if kind not in _KINDS:
        raise Mistake("kind", f'unknown kind "{clip(kind, 40)}". {choices(kind, _KINDS)}')
    try:
        _KINDS[kind].model_validate(entry)
    except ValidationError as error:
        raise explain(
            error, _KINDS[kind], entry, known_keys=keys_of(_KINDS[kind]), has_examples=False
        ) from None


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
