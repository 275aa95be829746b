"""Adds a source to sources.toml in three steps: guess it from a URL, try the addition, and save it."""

import os
from collections.abc import Collection
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from collector.app.configuration import Configuration, read_configuration
from collector.app.editing import appending, content_of, edit_file, edited
from collector.config.url_lists import Warn
from collector.http.urls import same_origin
from collector.model.errors import ConfigError
from collector.model.secrets import is_reference, references_in
from collector.model.source import SOURCE_ID, Source
from collector.suggest.draft import Draft
from collector.suggest.source import suggest


def guess_source(
    config: Path, target: str, name: str | None = None, *, is_from_a_form: bool = False
) -> tuple[str, Draft]:
    """Guesses a source's keys from a URL or a file, and gives it a name that sources.toml does not have.

    A form may name no file and no secret, and only the private hosts that [defaults] allows.
    """
    configuration = read_configuration(config, content=content_of(config))
    taken = names_taken(configuration)
    if name is not None:
        check_name(name, taken, "a source")
    allowed = configuration.allow_private if is_from_a_form else None
    fitting_name, draft = suggest(target, allow_private=allowed)
    if is_from_a_form and references_in(draft.options):
        raise ConfigError("this source would use a secret, so add it in a terminal, with collector add")
    return name or free_name(fitting_name, taken), draft


def try_addition(config: Path, name: str, table: str, warn: Warn) -> Source:
    """The source that the file would have with `table`, the TOML of the source `name`. Writes nothing."""
    if not (config.exists() or os.access(config.parent, os.W_OK)):
        raise ConfigError(f"cannot write beside {config}: its folder is missing, or read-only")
    content = edited(config, content_of(config), appending(table))
    try:
        return added_source(read_configuration(config, content=content), name, warn)
    except ConfigError as error:
        problem = str(error).removeprefix(f"{config}: ")
        raise ConfigError(f"{name} cannot be added to {config} as it is written: {problem}") from None


def save_addition(config: Path, name: str, table: str) -> None:
    edit_file(config, appending(table), lambda configuration: added_source(configuration, name))


def names_taken(configuration: Configuration) -> set[str]:
    return {name for source in configuration.sources for name in (source.id, source.table)}


def check_name(name: str, taken: Collection[str], kind: str) -> None:
    if not SOURCE_ID.fullmatch(name):
        raise ConfigError(f"{kind}'s name is up to 64 ASCII letters, digits, dots, dashes and underscores")
    if name in taken:
        raise ConfigError(f'the file already has {kind} named "{name}". Choose another name')


def free_name(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}-{number}" for number in count(2))
    return next(other for other in numbered if other not in taken) if name in taken else name


def added_source(configuration: Configuration, name: str, warn: Warn = lambda message: None) -> Source:
    """The source of this name, unless it would send the credentials of [defaults] to a new host."""
    source = next(source for source in configuration.sources if source.table == name)
    options = source.options
    url, host = options["url"], urlsplit(options["url"]).hostname
    others = {x.id: str(x.options.get("url")) for x in configuration.sources if x.table != name}
    sent = [*options.get("headers", {}).values(), *options.get("params", {}).values()]
    has_credentials = "auth" in options or any(map(is_reference, sent))
    if host and has_credentials and not any(same_origin(other, url) for other in others.values()):
        raise ConfigError(
            f"[defaults] has credentials, which would be sent to {host}. "
            "Move them to the sources that need them"
        )
    if twin := next((name for name, other in others.items() if other == url), None):
        warn(f"{twin} has the same url")
    return source
