"""Opens a store by its location, and finds the connectors that go with a sources.toml."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from collector.connectors.registry import Registry
from collector.model.errors import ConfigError, StoreError
from collector.stores.locations import exists, is_stack, open_location, stack_name
from collector.stores.protocols import Store
from collector.upgrade import upgrade

_CONNECTORS = Path("collector_fn/connectors")


@contextmanager
def open_store(
    location: str, *, create: bool = False, writes: bool = False, patience: float = math.inf
) -> Iterator[Store]:
    """Opens a store, and upgrades it if an earlier release wrote it.

    A stack is upgraded only for a caller that `writes` to it, since a reader may not be allowed to.
    """
    if not (create or exists(location)):
        raise ConfigError(
            f"no store at {location}. Start one with collector run, or name another with --store"
        )
    with closing(open_location(location, patience=patience)) as opened:
        if create or writes:
            upgrade(opened)
        elif not is_stack(location):
            with suppress(StoreError):  # a folder that cannot be written can still be read
                upgrade(opened)
        yield opened


def open_read_only(location: str) -> Store:
    """Opens a store without upgrading it or writing anything. The caller closes it."""
    if not exists(location):
        raise ConfigError(f"no store at {location}. Start one with collector run")
    return open_location(location, read_only=True)


def stack_output(location: str, output: str) -> str | None:
    """One of a stack's outputs, if it has that one. A folder has none."""
    if (name := stack_name(location)) is None:
        return None
    from collector.stores.aws.store import stack_outputs

    return stack_outputs(name).get(output)


def registry_for(config: Path) -> Registry:
    """The built-in connectors and the user's, which are beside the file or under the working folder."""
    beside = config.parent / _CONNECTORS
    return Registry([beside if beside.is_dir() else _CONNECTORS])
