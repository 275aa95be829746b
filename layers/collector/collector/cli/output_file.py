"""Writes the file that --output names, so that nobody ever finds half of it."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from collector.cli.signals import interrupt, on_signals
from collector.config.file import paths_named_in
from collector.model.errors import ConfigError
from collector.stores.local.folder import belongs_to_store
from collector.stores.local.store import is_local_store
from collector.stores.locations import folder_of, is_stack

_BUFFER_BYTES = 256 * 1024


def refuse_own_files(name: str, store: str, config: Path) -> None:
    """Raises ConfigError for a file of the store, for sources.toml, and for a file that it names."""
    path = folder_of(name)
    # The file may be in another store than the one that is read.
    stores = filter(is_local_store, Path(os.path.realpath(path)).parents)
    if any(belongs_to_store(path, x) for x in (*stores, *([] if is_stack(store) else [folder_of(store)]))):
        raise ConfigError(f"--output: {name} is a part of the store, and was not written. Name another file")
    for other in (config, Path("sources.toml"), *chain(*paths_named_in(config))):
        with suppress(OSError):
            if path.samefile(other):
                raise ConfigError(
                    f"--output: Collector reads {name}, so it was not replaced. Name another file"
                )


@contextmanager
def replacing(name: str) -> Iterator[BinaryIO]:
    """A file that takes the place of `name` if the block ends well, and otherwise leaves no trace."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path raises for an unknown user
    try:
        # A pipe or a device, such as /dev/null, is not replaced. A folder is refused as it is opened.
        with path.open("wb") if path.exists() and not path.is_file() else _staged(path.resolve()) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ConfigError(f"could not write {path}: {error.strerror or error}") from error


@contextmanager
def _staged(path: Path) -> Iterator[BinaryIO]:
    staged = path.with_name(f".collector-{secrets.token_hex(4)}.part")
    try:
        with on_signals(interrupt), staged.open("xb", buffering=_BUFFER_BYTES) as file:
            with suppress(OSError):  # there is no such file yet, or its disk has no permissions
                shutil.copymode(path, staged)
            yield file
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    finally:
        with suppress(OSError):
            staged.unlink()
