"""Alerts as a store keeps them: one file of the archive, which only `apply` writes."""

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec
from pydantic import ValidationError

from collector.alerts.channels.contract import BaseChannel
from collector.alerts.rule import Rule
from collector.model.archive import Archive
from collector.model.errors import StoreError
from collector.model.followup import ALERTS_KEY, FollowUp


class Alert(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """An alert that has been applied. Secrets in it are references."""

    name: str
    # Its table of sources.toml, with the defaults filled in.
    keys: dict[str, Any]
    source_ids: frozenset[str]
    # When it was made, or last enabled. Nothing that was stored earlier is sent.
    since: datetime
    # For each entry of `to`, the key of its list of messages. It outlasts an edit to the entry.
    lists: tuple[str, ...]

    @cached_property
    def rule(self) -> Rule:
        try:
            return Rule.model_validate(self.keys)
        except ValidationError:
            raise StoreError(f"the stored alert {self.name} cannot be read. Run collector apply") from None

    @property
    def is_enabled(self) -> bool:
        return self.keys.get("enabled", True) is True

    def channels(self) -> Iterator[tuple[FollowUp, BaseChannel]]:
        return zip(self.follow_ups(), self.rule.to, strict=True)

    def follow_ups(self) -> list[FollowUp]:
        return [FollowUp("channel", f"{self.name}/{key}") for key in self.lists]


class _AlertsFile(msgspec.Struct):
    """All of a store's alerts."""

    alerts: list[Alert]
    format: int = 1


def stored_alerts(archive: Archive) -> dict[str, Alert]:
    try:
        data = archive.get(ALERTS_KEY)
        alerts = msgspec.json.decode(data, type=_AlertsFile).alerts if data is not None else []
    except msgspec.DecodeError as error:
        raise StoreError(
            f"{archive.location(ALERTS_KEY)} is damaged ({error}). Delete it, and run collector apply"
        ) from None
    return {alert.name: alert for alert in alerts}


def enabled_alerts(archive: Archive) -> list[Alert]:
    return [alert for alert in stored_alerts(archive).values() if alert.is_enabled]


def store_alerts(archive: Archive, alerts: list[Alert]) -> None:
    archive.put(ALERTS_KEY, msgspec.json.encode(_AlertsFile(alerts), order="deterministic"))
