"""Makes an alert from a form's keys, with channels that sources.toml has or with a new ntfy topic."""

import os
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from collector.alerts.checking import WantedAlert, checked_alerts
from collector.app.configuration import Configuration
from collector.model.errors import ConfigError
from collector.model.secrets import references_in
from collector.model.text import digest, toml_value

# None that can be taken for another, since a topic is typed into a phone.
_TOPIC_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


class ChannelChoice(NamedTuple):
    """A channel that a new alert can send to. A form names it by its `key`, which tells nothing of it."""

    # As an alert's `to` has it.
    entry: dict[str, Any]
    label: str = ""
    # The first alert that has it, and the private hosts which that may reach.
    used_by: str = ""
    allow_private: Sequence[str] = ()

    @property
    def key(self) -> str:
        return digest(toml_value(dict(sorted(self.entry.items()))), length=12)


def channels_in(configuration: Configuration) -> dict[str, ChannelChoice]:
    """Each destination of the file's alerts, once."""
    found: dict[str, ChannelChoice] = {}
    for name, keys, rule, _ in configuration.alerts:
        entries = keys["to"] if isinstance(keys["to"], list) else [keys["to"]]
        for entry, channel in zip(entries, rule.to, strict=True):
            found.setdefault(channel.key, ChannelChoice(entry, channel.label, name, rule.allow_private))
    return {choice.key: choice for choice in found.values()}


def new_ntfy_channel() -> ChannelChoice:
    """A topic that nobody can guess, since anyone who knows one can read it."""
    server = (os.environ.get("COLLECTOR_NTFY") or "https://ntfy.sh").rstrip("/")
    groups = ("".join(secrets.choice(_TOPIC_LETTERS) for _ in range(4)) for _ in range(4))
    return ChannelChoice({"kind": "ntfy", "url": f"{server}/flats-{'-'.join(groups)}"})


def draft_alert(
    configuration: Configuration, name: str, typed: dict[str, Any], channels: Sequence[ChannelChoice]
) -> WantedAlert:
    """The checked alert that has the `typed` keys and sends to these channels."""
    if references_in(typed):
        raise ConfigError('a form cannot name a secret, as "env:NAME" does. Remove it')
    hosts = [*configuration.allow_private, *(host for x in channels for host in x.allow_private)]
    keys = typed | {"to": [x.entry for x in channels], "allow_private": list(dict.fromkeys(hosts))}
    try:
        (alert,) = checked_alerts(configuration.path, {name: keys}, configuration.sources)
    except ConfigError as error:
        raise ConfigError(str(error).removeprefix(f"{configuration.path}: [alerts.{name}] ")) from None
    return alert


def alert_toml(configuration: Configuration, alert: WantedAlert) -> str:
    """The alert's table, without what it gets from [defaults]."""
    keys = dict(alert.keys)
    if set(keys["allow_private"]) == set(configuration.allow_private):
        del keys["allow_private"]
    header = f"[alerts.{toml_value(alert.name) if '.' in alert.name else alert.name}]\n"
    return header + "".join(f"{key} = {toml_value(value)}\n" for key, value in keys.items())
