"""Opens two stores for a copy, and says what the user should know of its result."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from collector.app.copy.transfer import SourceCopy, Transfer
from collector.app.opening import open_read_only
from collector.http.urls import is_file_url
from collector.model.errors import ConfigError
from collector.model.secrets import references_in
from collector.model.source import label_of
from collector.model.text import count
from collector.model.times import utc_now
from collector.stores.locations import exists, folder_of, is_stack, open_location
from collector.stores.protocols import Store


@contextmanager
def open_transfer(origin: str, target: str) -> Iterator[Transfer]:
    """Yields a copy that is ready to `run`. A target folder is made if it is not there."""
    _check_the_names(origin, target)
    with closing(open_read_only(origin)) as from_store, closing(open_location(target)) as to_store:
        if _home(from_store) == _home(to_store):
            raise ConfigError(f"{origin} and {target} are the same store")
        yield Transfer(from_store, to_store, target, utc_now)


def copy_warnings(copy: SourceCopy, origin: str, target: str) -> Iterator[str]:
    """Warnings about a source whose keys and state the target has taken."""
    source, name = copy.source, label_of(copy.source)
    if extra := copy.comparison.only_in_target.count:
        yield f"{name}: {target} keeps {count(extra, 'listing')} that {origin} lacks. A purge is not copied"
    if copy.state.damage:
        yield f"{name}: its state is damaged in {origin}, so in {target} it will be read from the start"
    if source.enabled and is_stack(target):
        if is_file_url(str(source.options.get("url"))):
            yield (
                f"{name}: a deployed function cannot read a file of yours. Serve it over http, or disable it"
            )
        if any(reference.startswith("env:") for reference in references_in(source.options)):
            yield f"{name}: an env: secret is read where the source runs. On AWS, use an ssm: reference"


def _check_the_names(origin: str, target: str) -> None:
    if not (origin.strip() and target.strip()):
        raise ConfigError("a store's name is blank. Nothing was copied")
    if not exists(origin):
        raise ConfigError(f"no store at {origin}. Nothing was copied")
    if not (is_stack(origin) or is_stack(target)):
        inner, outer = sorted((folder_of(name).resolve() for name in (origin, target)), reverse=True)
        if outer in inner.parents:
            raise ConfigError(f"{inner} is inside {outer}, and would be taken for a part of that store")


def _home(store: Store) -> str:
    """What two names of one store have in common."""
    location = store.archive.location("any/file")
    return location if "://" in location else str(folder_of(location).resolve())
