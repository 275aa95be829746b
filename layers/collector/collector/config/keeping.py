"""The keys that say what is kept of a source's records."""

from datetime import timedelta

from pydantic import field_validator

from collector.config.mistakes import Mistake
from collector.connectors.contract import Connector
from collector.model.fields import field_paths
from collector.model.options import Options


class Keeping(Options):
    """A connector's own field of the same name comes first, since it may be older than these."""

    drop: tuple[str, ...] = ()
    track_changes: bool = False
    ignore: tuple[str, ...] = ()
    track_removals: bool = False

    @property
    def is_tracking(self) -> bool:
        return self.track_changes or self.track_removals

    @field_validator("drop", "ignore")
    @classmethod
    def _name_fields(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        field_paths(names)
        return names


def check_keeping(keeping: Keeping, connector: Connector, full_every: timedelta | None) -> None:
    if keeping.track_removals and connector._never_whole:
        raise Mistake("track_removals", f"{connector._never_whole}. Remove it")
    if keeping.track_removals and full_every is None and connector._coverage().whole != "always":
        raise Mistake(
            "track_removals",
            'with full_every = "never", each pass reads only what is new, so none shows what is gone. '
            'Set full_every, as "1d"',
        )
    for key in ("id", "link"):
        value = getattr(connector, key, None) if key not in connector._built_in else None
        for name in value if isinstance(value, list) else [value]:
            if isinstance(name, str) and name.casefold() in map(str.casefold, keeping.drop):
                raise Mistake(
                    "drop", f'"{name}" is also the {key}, which is stored. Take it out of one of them'
                )
