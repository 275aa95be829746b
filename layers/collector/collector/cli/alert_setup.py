"""The alerts of sources.toml, for the commands that apply it. A store with none imports nothing of alerts."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from collector.cli.output import warn
from collector.config.file import ConfigFile
from collector.config.secrets import look_up_secret
from collector.connectors.registry import Registry
from collector.model.errors import ConfigError, SourceError
from collector.model.followup import ALERTS_KEY
from collector.model.secrets import references_in
from collector.model.times import utc_now
from collector.stores.protocols import Store

if TYPE_CHECKING:
    from collector.alerts.applying import AlertEdit
    from collector.alerts.channels.contract import BaseChannel
    from collector.alerts.checking import WantedAlert


class AlertSetup:
    """The checked alerts of sources.toml. Making it raises ConfigError, before anything is written."""

    def __init__(self, path: Path, configuration: ConfigFile) -> None:
        self.wanted: list[WantedAlert] = []
        if configuration.alerts:
            from collector.alerts.checking import checked_alerts

            self.wanted = checked_alerts(path, configuration.alerts, configuration.sources)
        for name, channel in self._channels():
            try:
                channel.check()
            except ValueError as error:
                raise ConfigError(f"{path}: [alerts.{name}] to: {error}") from None

    def apply(self, store: Store | None, *, dry_run: bool = False) -> "list[AlertEdit]":
        """Comes after the sources are applied. With no store, it says what a new one would get."""
        if not (self.wanted or (store and store.archive.get(ALERTS_KEY) is not None)):
            return []
        from collector.alerts.applying import apply_alerts, fetch_postcodes, plan_alerts
        from collector.alerts.stored import stored_alerts

        if store and not dry_run:
            fetch_postcodes(store, self.wanted, warn)
            return apply_alerts(store, self.wanted, utc_now())
        return plan_alerts(stored_alerts(store.archive) if store else {}, self.wanted, utc_now())

    def warnings(self, registry: Registry) -> Iterator[str]:
        for alert in self.wanted:
            from collector.alerts.checking import warnings_about

            yield from warnings_about(alert, registry)

    def warnings_for_aws(self) -> Iterator[str]:
        """No error, since a worker elsewhere may send the mail, or a relay in the stack's subnets take it."""
        for name, channel in self._channels():
            from collector.alerts.channels.contract import BLOCKED_PORT, PORT_IS_BLOCKED

            if getattr(channel, "port", None) == BLOCKED_PORT:
                yield f"the alert {name} may not reach {channel.label}: {PORT_IS_BLOCKED}"

    def _channels(self) -> "list[tuple[str, BaseChannel]]":
        return [(alert.name, channel) for alert in self.wanted for channel in alert.rule.to]

    def _variables(self) -> list[tuple[str, str]]:
        """Each enabled alert's name with each of its references to the environment."""
        enabled = (alert for alert in self.wanted if alert.rule.enabled)
        pairs = (
            (alert.name, reference) for alert in enabled for reference in references_in(alert.keys["to"])
        )
        return [pair for pair in dict.fromkeys(pairs) if pair[1].startswith("env:")]

    def missing_secrets(self, *, unless_in: str = "") -> Iterator[str]:
        """Warns of each secret that is not set. That stops no collection, and the messages wait."""
        for name, reference in self._variables():
            try:
                look_up_secret(reference)
            except SourceError as error:
                if str(error) not in unless_in:
                    yield f"the alert {name} cannot be sent: {error}. Its messages wait until it is"
