"""Edits sources.toml for the web page, and applies each edit to the store at once."""

import threading
from collections.abc import Callable
from pathlib import Path

from collector.app.apply import apply_alerts_of, apply_file, plan_edits
from collector.app.configuration import Configuration, check_for_aws, read_configuration
from collector.app.editing import Change, content_of, edit_file
from collector.model.errors import ConfigError
from collector.model.source import label_of
from collector.stores.locations import is_stack
from collector.stores.protocols import Store

# Two applies at once could end with the earlier file's.
_applying = threading.RLock()


class Setup:
    """A sources.toml, which need not exist yet, and the store that it is applied to."""

    def __init__(self, config: Path, location: str, store: Store) -> None:
        self._config, self._location, self._store = config, location, store

    def configuration(self) -> Configuration:
        """The file as it is now. Raises ConfigError if it has a mistake."""
        return read_configuration(self._config, content=content_of(self._config))

    def follow(self, configuration: Configuration) -> list[tuple[str, str]]:
        """Applies edits by hand to a folder. Returns those that wait for `apply`, as a stack's do."""
        differences = self._differences(configuration)
        if differences and self._config.exists() and not is_stack(self._location):
            self.apply()
            return []
        return differences

    def apply(self) -> list[str]:
        """Makes the store match the file, and returns the warnings."""
        warnings: list[str] = []
        with _applying:
            apply_file(self._config, self._location, warnings.append)
        return warnings

    def edit(self, change: Change, check: Callable[[Configuration], object] = lambda _: None) -> list[str]:
        """Edits the file and applies it. A refusal changes neither."""

        def check_all(configuration: Configuration) -> None:
            check(configuration)
            if is_stack(self._location):
                check_for_aws(configuration)

        with _applying:
            # It may be another store's file, and applying that would stop all that this one has.
            waiting = self.follow(self.configuration())
            if lost := [name for name, action in waiting if action == "disabled"]:
                raise ConfigError(
                    f"the store has {lost[0]}, which {self._config} leaves out or turns off, so nothing was "
                    "changed. Name the store's own file with --config, or apply this one under Sources"
                )
            edit_file(self._config, change, check_all)
            return self.apply()

    def _differences(self, configuration: Configuration) -> list[tuple[str, str]]:
        """The name of each source and alert that an apply would change, with what it would do."""
        sources = plan_edits(self._store, configuration.sources)
        alerts = apply_alerts_of(configuration, self._store, lambda _: None, dry_run=True)
        edits: list[tuple[str, str]] = [(label_of(edit.source), edit.action) for edit in sources]
        edits += [(f"the alert {edit.alert.name}", edit.action) for edit in alerts]
        return [(name, action) for name, action in edits if action != "unchanged"]
