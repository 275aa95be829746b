"""A stored source, checked and made ready to run."""

import json
import re
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import BaseModel

from collector.config.fact_keys import DetailRules, detail_rules_of, fact_reader_of
from collector.config.mistakes import M, Mistake, validated
from collector.config.settings import RecordRules, Settings
from collector.connectors.contract import Connector, Coverage
from collector.connectors.registry import Registry, is_built_in
from collector.http.settings import ClientPolicy
from collector.http.urls import is_file_url, is_web_url
from collector.model.mend import with_keys
from collector.model.source import RESERVED_KEYS, WITHHELD, Source
from collector.model.text import digest

if TYPE_CHECKING:
    from collector.facts.reader import FactReader


SOURCE_KEYS = ("connector", "enabled")
_LIMIT = re.compile(r"limit|rows|count|size|top$|max$|results|per.?page", re.IGNORECASE)
_DATE_IN_A_PATH = re.compile(r"20\d\d[-_/]?\d\d(?:[-_/]?\d\d)?(?=[^=&]*/|[^=&?]*\.\w)")


@dataclass(frozen=True)
class Definition:
    """A source with its keys checked, and sorted into the engine's and the connector's."""

    source: Source
    settings: Settings
    rules: RecordRules
    connector: Connector
    coverage: Coverage
    facts: "FactReader | None" = None
    detail: DetailRules | None = None
    # Those of `track_changes` and `track_removals` that are unset, and on because the source has facts.
    defaulted: frozenset[str] = frozenset()

    @property
    def url(self) -> str | None:
        url = getattr(self.connector, "url", None)
        return str(url) if url else None

    @property
    def policy(self) -> ClientPolicy:
        return replace(self.coverage.policy, refresh_target=self.connector.refresh_target)

    @property
    def rate(self) -> timedelta | None:
        """The gap between two requests to its host."""
        return self.settings.rate or self.coverage.policy.rate

    @property
    def paced_host(self) -> str | None:
        """Its host, if requests there are spaced."""
        return urlsplit(self.url).hostname if self.rate and self.url and is_web_url(self.url) else None

    @property
    def has_links(self) -> bool:
        """Whether each listing has a page of its own that may be asked for."""
        is_implied = "link" not in keys_of(type(self.connector))
        return is_web_url(self.url or "") and (is_implied or "link" in self.source.options)

    @property
    def limits(self) -> set[int]:
        """The numbers of rows that its one request asks for, as `limit=20` does."""
        if not self.coverage.is_one_reply:
            return set()
        asked = [*parse_qsl(urlsplit(self.url or "").query), *self.source.options.get("params", {}).items()]
        return {int(n) for name, n in asked if _LIMIT.search(name) and str(n).isdecimal()}

    @property
    def can_fall_silent(self) -> bool:
        return self.coverage.yields == "listings" and not is_file_url(self.url or "")

    @property
    def scope(self) -> str:
        """The digest of the request and the choice of records: a cursor holds only within it.

        Made from what the user wrote, less defaults, so that a new release's options leave it alone.
        """
        written = self._request_keys()
        if self.coverage.whole == "when_asked" and self.settings.timezone != "UTC":
            written["timezone"] = self.settings.timezone  # the watermark was read in it
        headers = {name.lower(): value for name, value in self.settings.headers.items()}
        headers.pop("user-agent", None)
        return digest(json.dumps([self.source.connector, written, headers], sort_keys=True))

    @property
    def search(self) -> str:
        """The digest of what is asked for, however it is paged. A file's next edition is the same search."""
        keys = self._request_keys()
        filters = {
            key: value for key, value in keys.items() if key not in ("paging", "since", "updated", "id")
        }
        if self.coverage.shows == "stock" and "url" in filters:
            filters["url"] = _DATE_IN_A_PATH.sub("", str(filters["url"]))
        return digest(json.dumps(filters, sort_keys=True), length=8)

    def _request_keys(self) -> dict[str, Any]:
        """As they were written before any mend, which reads the same request by other paths."""
        keys = self.connector.model_dump(exclude_defaults=True, by_alias=True, warnings=False)
        replaced = self.source.mend.replaced if self.source.mend else {}
        written = {key: values[0] for key, values in replaced.items() if "." not in key}
        options = with_keys({key: self.source.options.get(key) for key in keys}, written)
        return {key: value for key, value in options.items() if key not in self.connector.keeps_cursor}


def keys_of(model: type[BaseModel]) -> set[str]:
    refused = model.refused_keys if issubclass(model, Connector) else ()
    return {field.alias or name for name, field in model.model_fields.items()}.difference(refused)


def shared_keys() -> set[str]:
    return keys_of(Settings) | keys_of(RecordRules) | RESERVED_KEYS


def define(source: Source, registry: Registry) -> Definition:
    """Checks a source's keys. Raises UnknownConnector, or a Mistake that names the key."""
    kind = registry.find(source.connector)
    shared, own, options = shared_keys(), keys_of(kind), source.options
    _check_for_refused_keys(source, kind)
    connector = _validated(kind, {key: options[key] for key in options if key in own or key not in shared})
    settings, coverage = settings_of(source), connector.coverage()
    rule_keys = (keys_of(RecordRules) - (own - RESERVED_KEYS)) & set(options)
    rules = _validated(RecordRules, {key: options[key] for key in rule_keys})
    if coverage.yields == "versions":
        rules = rules.model_copy(update={"track_changes": True})
    facts, defaulted = fact_reader_of(source), frozenset[str]()
    if facts and coverage.yields == "listings":
        defaulted = _tracking_by_default(coverage, settings) - own - set(options)
        rules = rules.model_copy(update=dict.fromkeys(defaulted, True))
    detail = detail_rules_of(source)
    definition = Definition(source, settings, rules, connector, coverage, facts, detail, defaulted)
    _check_rules(definition)
    _check_detail(definition)
    return definition


def _check_for_refused_keys(source: Source, kind: type[Connector]) -> None:
    for key, value in sorted(source.options.items()):
        if key.startswith(WITHHELD):
            raise Mistake(
                key.removeprefix(WITHHELD),
                "this name is now Collector's. Rename it in your connector and in sources.toml, and "
                "apply that",
            )
        if key in kind.refused_keys and not (key in shared_keys() and value is False):
            reason = kind.refused_keys[key] or f"the {source.connector} connector takes no {key}"
            raise Mistake(key, f"{reason}. Remove it")


def _tracking_by_default(coverage: Coverage, settings: Settings) -> frozenset[str]:
    """A user's connector may yield only its latest listings, so only the user can say that it shows all."""
    shows_removals = coverage.whole == "always" or (coverage.whole == "when_asked" and settings.full_every)
    return frozenset(["track_changes", "track_removals"] if shows_removals else ["track_changes"])


def _check_rules(definition: Definition) -> None:
    rules, connector = definition.rules, definition.connector
    is_never_whole = definition.settings.full_every is None and definition.coverage.whole != "always"
    if rules.track_removals and is_never_whole:
        raise Mistake(
            "track_removals",
            'with full_every = "never", each pass reads only what is new, so none shows what is gone. '
            'Set full_every, as "1d"',
        )
    for key in ("id", "link"):
        value = None if key in connector.refused_keys else getattr(connector, key, None)
        for name in value if isinstance(value, list) else [value]:
            if isinstance(name, str) and name.casefold() in map(str.casefold, rules.drop):
                raise Mistake(
                    "drop", f'"{name}" is also the {key}, which is stored. Take it out of one of them'
                )


def _check_detail(definition: Definition) -> None:
    if (detail := definition.detail) is None:
        return
    source, kind = definition.source, type(definition.connector)
    if definition.coverage.yields != "listings":
        raise Mistake("detail", f"a {source.connector} source links to no other page. Remove it")
    if is_built_in(source.connector) and "link" in keys_of(kind) and not source.options.get("link"):
        raise Mistake("detail", "it fetches each listing's link, and this source has no link key. Add one")
    if (definition.rules.drop or definition.coverage.drops) and not (detail.select or detail.drop):
        raise Mistake(
            "detail",
            "this source has drop, and a listing's own page may show what it keeps out. Give detail its own "
            'select or drop, as detail = { drop = [".contact"] }',
        )


def settings_of(source: Source) -> Settings:
    """A stored source's settings, which need none of its connector's code."""
    return _validated(Settings, {key: source.options[key] for key in keys_of(Settings) & set(source.options)})


def _validated(model: type[M], options: dict[str, Any]) -> M:
    try:
        return validated(model, options, {*SOURCE_KEYS, *shared_keys(), *keys_of(model)})
    except Mistake:
        raise
    except Exception as error:  # noqa: BLE001 - a validator in the user's connector
        raise Mistake("connector", f"checking its options raised {type(error).__name__}: {error}") from None
