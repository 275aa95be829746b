"""The entries that keep each source's mend, and the sources as they are with their mends."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from collector.model.mend import Mend, with_keys
from collector.model.source import Source
from collector.stores.keyspace import Keyspace
from collector.stores.protocols import Entries


def load_mends(entries: Entries, source_ids: Iterable[str]) -> dict[str, Mend]:
    keys = {f"{source_id}/paths": source_id for source_id in source_ids}
    found = Keyspace(entries, "mend", Mend).get(keys) if keys else {}
    return {keys[key]: mend for key, mend in found.items()}


def save_mend(entries: Entries, source_id: str, mend: Mend) -> None:
    Keyspace(entries, "mend", Mend).put({f"{source_id}/paths": mend})


def with_mends(entries: Entries, sources: Sequence[Source]) -> list[Source]:
    """The sources, with the paths that are in force. One without facts has no mend, and costs no read."""
    found = load_mends(entries, (x.id for x in sources if "facts" in x.options and not x.mend))
    return [with_mend(source, found[source.id]) if source.id in found else source for source in sources]


def with_mend(source: Source, mend: Mend) -> Source:
    if not mend.holds_for(source.options):
        return source
    return replace(source, options=with_keys(source.options, mend.keys), mend=mend)
