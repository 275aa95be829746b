"""A stored source, checked and made ready to run."""

import json
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError, field_validator

from collector.config.keeping import Keeping, check_keeping
from collector.config.mistakes import Mistake, explain
from collector.connectors.contract import Connector
from collector.connectors.registry import Registry
from collector.fetch.settings import HttpSettings, Manners
from collector.fetch.urls import is_file_url
from collector.model.options import Duration
from collector.model.source import Source
from collector.model.text import digest

M = TypeVar("M", bound=BaseModel)

SOURCE_KEYS = ("connector", "enabled")


class Settings(HttpSettings):
    """The keys that every source takes, whatever its connector."""

    every: Duration = timedelta(minutes=30)
    max_retries: int = 3
    full_every: Duration | None = timedelta(days=1)

    @field_validator("every")
    @classmethod
    def _is_in_range(cls, every: timedelta) -> timedelta:
        if not timedelta(seconds=30) <= every <= timedelta(weeks=1):
            raise ValueError('must be from "30s" to "1w"')
        return every

    @field_validator("max_retries")
    @classmethod
    def _is_not_negative(cls, max_retries: int) -> int:
        if max_retries < 0:
            raise ValueError("must be 0 or more")
        return max_retries

    @field_validator("full_every", mode="before")
    @classmethod
    def _may_be_never(cls, full_every: Any) -> Any:
        return None if full_every == "never" else full_every


@dataclass(frozen=True)
class Definition:
    source: Source
    settings: Settings
    keeping: Keeping
    connector: Connector

    @property
    def url(self) -> str | None:
        url = getattr(self.connector, "url", None)
        return str(url) if url else None

    @property
    def manners(self) -> Manners:
        return self.connector._manners()

    @property
    def rate(self) -> timedelta | None:
        """The gap between two requests to its host."""
        return self.settings.rate or self.manners.rate

    @property
    def can_fall_silent(self) -> bool:
        return self.connector._yields_listings and not is_file_url(self.url or "")

    @property
    def scope(self) -> str:
        """The digest of the request and the choice of records: a cursor holds only within it.

        Made from what the user wrote, less defaults, so that a new release's options leave it alone.
        """
        written = {
            key: self.source.options.get(key)
            for key in self.connector.model_dump(exclude_defaults=True, by_alias=True, warnings=False)
            if key not in self.connector.keeps_cursor
        }
        headers = {name.lower(): value for name, value in self.settings.headers.items()}
        headers.pop("user-agent", None)
        return digest(json.dumps([self.source.connector, written, headers], sort_keys=True))


def keys_of(model: type[BaseModel]) -> set[str]:
    keys = {field.alias or name for name, field in model.model_fields.items()}
    return keys - model._built_in if issubclass(model, Connector) else keys


def shared_keys() -> set[str]:
    return keys_of(Settings) | keys_of(Keeping)


def define(source: Source, registry: Registry) -> Definition:
    """Raises UnknownConnector, or a Mistake that names the key."""
    kind = registry.find(source.connector)
    shared, own = shared_keys(), keys_of(kind)
    options = source.options
    for key in sorted(kind._built_in & set(options)):
        raise Mistake(key, f"the {source.connector} connector takes no {key}. Remove it")
    connector = _validated(kind, {key: options[key] for key in options if key in own or key not in shared})
    settings = settings_of(source)
    keeping = _validated(Keeping, {key: options[key] for key in (keys_of(Keeping) - own) & set(options)})
    check_keeping(keeping, connector, settings.full_every)
    if kind._always_tracks_changes:
        keeping = keeping.model_copy(update={"track_changes": True})
    return Definition(source, settings, keeping, connector)


def settings_of(source: Source) -> Settings:
    return _validated(Settings, {key: source.options[key] for key in keys_of(Settings) & set(source.options)})


def _validated(model: type[M], options: dict[str, Any]) -> M:
    try:
        return model.model_validate(options)
    except ValidationError as error:
        raise explain(
            error, model, options, known_keys={*SOURCE_KEYS, *shared_keys(), *keys_of(model)}
        ) from None
    except Exception as error:  # noqa: BLE001 - a validator in the user's connector
        raise Mistake("connector", f"checking its options raised {type(error).__name__}: {error}") from None
