"""Keeps a local store matching sources.toml while the scheduler runs."""

import os
import threading
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path

from aws_lambda_powertools import Logger

from collector.app.apply import apply_alerts_of, apply_sources_of
from collector.app.configuration import Configuration, read_configuration
from collector.app.warnings import alert_warnings, disabled_warning, missing_secrets
from collector.config.file import paths_named_in
from collector.model.errors import ConfigError
from collector.model.text import printable
from collector.model.written_keys import masked
from collector.runtime.environment import Runtime


class FollowedFile:
    """The sources.toml that a local store follows. It is read again when it or one of its lists changes."""

    def __init__(self, config: Path, logger: Logger) -> None:
        self._config = config
        self._logger = logger
        self._following = threading.Lock()
        self._applied: tuple[Configuration, list[str]] | None = None
        self._snapshot: _Snapshot | None = None
        self._mistake = ""

    def apply(self, runtime: Runtime) -> None:
        snapshot = _Snapshot(self._config)
        try:
            self._apply(runtime)
        except ConfigError:  # unlike a failure of the store, it lasts until the next edit
            self._snapshot = snapshot
            raise
        self._snapshot = snapshot

    def _apply(self, runtime: Runtime) -> None:
        warnings: list[str] = []
        configuration = read_configuration(self._config, warnings.append, runtime.registry)
        if (configuration, warnings) == self._applied:
            return
        for warning in warnings:
            self._warn("Row not as written", warning)
        store = runtime.store
        edits = apply_sources_of(
            configuration, store, partial(self._warn, "Facts blanked"), clock=runtime.clock
        )
        if disabled := [edit.source for edit in edits if edit.action == "disabled"]:
            self._warn("Sources disabled", disabled_warning(disabled, self._config))
        apply_alerts_of(configuration, store, partial(self._warn, "Postcodes not fetched"))
        for warning in (*alert_warnings(configuration), *missing_secrets(configuration)):
            self._warn("Alert cannot be sent", warning)
        self._applied = configuration, warnings

    def _warn(self, message: str, warning: str) -> None:
        self._logger.warning(message, warning=printable(masked(warning)))

    def follow(self, runtime: Runtime) -> None:
        """Applies the file if it has changed. A mistake is logged once, and the sources go on as before."""
        with self._following:
            if self._snapshot and not self._snapshot.has_changed():
                return
            try:
                self.apply(runtime)
                self._mistake = ""
            except ConfigError as error:
                if str(error) != self._mistake:
                    self._logger.error("Configuration not applied", error=printable(masked(str(error))))
                self._mistake = str(error)


class _Snapshot:
    """How sources.toml and the files that it names look at one moment. Take it before reading them."""

    def __init__(self, config: Path) -> None:
        self._read = {config: _contents(config)}
        lists, data_files = paths_named_in(config)
        self._read |= {path: _contents(path) for path in lists}
        self._located = {path: _place(path) for path in data_files}

    def has_changed(self) -> bool:
        return any(_contents(path) != then for path, then in self._read.items()) or any(
            _place(path) != then for path, then in self._located.items()
        )


def _contents(path: Path) -> object:
    """A file's time and checksum.

    The time alone misses a quick edit. The bytes alone miss a rewrite that was read when half done.
    """
    with suppress(OSError):
        return path.stat().st_mtime_ns, sha256(path.read_bytes()).digest()
    return None


def _place(path: Path) -> object:
    """Where a file really is.

    A source keeps the real path of its file, so a link that is pointed elsewhere is an edit.
    """
    return os.path.realpath(path), os.path.isdir(path.parent)  # noqa: PTH112 - Path raises if it may not look
