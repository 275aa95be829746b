"""Finds the stored sources that a user means by a name."""

from collections.abc import Sequence

from collector.model.errors import ConfigError
from collector.model.source import SOURCE_ID, Source, id_of_url, label_of
from collector.model.text import choices, clip, printable
from collector.stores.protocols import Store


def named_sources(store: Store, names: Sequence[str]) -> list[Source]:
    """The named sources, each once, or all if none is named.

    A group's name stands for every source that it has had.
    """
    named = {source.id: source for name in dict.fromkeys(names) for source in _sources_called(store, name)}
    return list(named.values()) or store.sources.all()


def require_source(store: Store, name: str) -> Source:
    """The one source with this name. Raises ConfigError for a group of several."""
    first, *others = _sources_called(store, name)
    if others:
        raise ConfigError(f'"{name}" is a group of {len(others) + 1:,} sources. Name one, as {others[0].id}')
    return first


def _sources_called(store: Store, name: str) -> list[Source]:
    """The source or the group with this name. A row of a URL list goes by its URL too."""
    source_id = name if SOURCE_ID.fullmatch(name) else id_of_url(printable(name))
    # One that is disabled may be what a group was before it had `each`.
    if (source := store.sources.get(source_id)) and source.enabled:
        return [source]
    stored = store.sources.all()
    if found := [source for source in stored if source_id in (source.id, source.group)]:
        return found
    groups = {group for source in stored if (group := source.group) and SOURCE_ID.fullmatch(group)}
    known = {*map(label_of, stored), *groups}
    raise ConfigError(f'no source is named "{clip(printable(name), 80)}". {choices(name, known)}')
