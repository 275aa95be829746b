"""What the setup screens share: the file that they edit, and whether anything is polling."""

from pathlib import Path
from typing import NamedTuple

from flask import flash

from collector.app.configuration import Configuration
from collector.app.setup import Setup
from collector.collect.health.status import Status
from collector.model.errors import ConfigError
from collector.model.text import clip
from collector.model.written_keys import masked
from collector.stores.locations import is_stack
from collector.web.site import current_site

# They travel in the cookie, which holds 4 KB.
_MOST_WARNINGS, _WARNING_BYTES = 3, 400


class FileState(NamedTuple):
    """How sources.toml stands at this request."""

    # None if it has a mistake.
    configuration: Configuration | None
    mistake: str | None
    # The edits by hand that wait to be applied, each as a name and an action.
    unapplied: list[tuple[str, str]]


def config_path() -> Path:
    config = current_site().config
    assert config  # or these screens would not be served
    return config


def current_setup() -> Setup:
    site = current_site()
    return Setup(config_path(), site.location, site.store)


def file_state() -> FileState:
    setup = current_setup()
    try:
        configuration = setup.configuration()
        return FileState(configuration, None, setup.follow(configuration))
    except ConfigError as error:
        return FileState(None, str(error), [])


def tell(done: str, warnings: list[str]) -> None:
    flash(done)
    for warning in warnings[:_MOST_WARNINGS]:
        flash(clip(masked(warning), _WARNING_BYTES), "warn")


def why_idle(statuses: list[Status]) -> str | None:
    """Why nothing is polling, if so. Every screen tells of a scheduler that a fault has stopped."""
    site, healths = current_site(), {status.health for status in statuses}
    if healths == {None}:
        return "Every source is paused."
    if statuses and not (is_stack(site.location) or (site.poller and config_path().exists())):
        return f"Start collector serve beside the store's {config_path().name}, or name that with --config."
    if healths - {None} == {"overdue"} and not site.poller:
        return "Every source is overdue. Check the stack's schedule and its function's logs."
    return None
