"""Finds the facts of stored listings that an edit to their source would blank."""

from collections import Counter
from itertools import islice

from collector.config.mistakes import Mistake
from collector.model.source import Source, label_of
from collector.stores.protocols import Store

_SAMPLE = 300


def blanked_facts_warning(store: Store, edited: Source) -> str | None:
    """To be asked before the edit is applied. Facts are computed, so putting a path back restores them."""
    stored = store.sources.get(edited.id)
    if stored is None or all(
        stored.options.get(key) == edited.options.get(key) for key in ("facts", "country", "detail")
    ):
        return None
    from collector.collect.details.source_facts import SourceFacts  # every run loads this module

    try:
        before, after = SourceFacts(stored, store.archive), SourceFacts(edited, store.archive)
    except Mistake:  # the edit may be its mend
        return None
    blanked, read = Counter[str](), 0
    for listing in islice(store.listings.scan(edited.id), _SAMPLE) if before.has_facts else ():
        pages = before.pages(listing) if before.needs_pages else None
        old, new = (facts.as_dict() if (facts := each.of(listing, pages)) else {} for each in (before, after))
        blanked.update(name for name in old if old[name] is not None and new.get(name) is None)
        read += 1
    if not blanked:
        return None
    names = ", ".join(f"{name} for {count}" for name, count in blanked.items())
    return (
        f"{label_of(edited)}: of {read} stored listings, this edit blanks {names}. "
        'To keep them, leave the old path after the new one, as [".new", ".old"]'
    )
