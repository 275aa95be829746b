"""A connector's pages as a run or a preview takes them: checked, stripped, and ended at `max_pages`."""

from collections.abc import Callable, Generator, Iterable
from contextlib import suppress

from msgspec.structs import replace

from collector.config.definition import Definition
from collector.connectors.contract import Context
from collector.model.errors import OutOfTime, SourceError
from collector.model.links import Stripper
from collector.model.page import Id, Page
from collector.model.verdict import TRUNCATED


def page_limit(definition: Definition) -> int | None:
    """`max_pages`, where it is the engine's to count. The next pass then goes on from the last cursor."""
    return None if definition.coverage.counts_pages else definition.settings.max_pages


def pages_of(definition: Definition, cursor: str | None, context: Context, done: int = 0) -> Generator[Page]:
    """The pages after the pass's first `done`. Closing this closes the connector, whatever that raises."""
    returned = definition.connector.fetch_new(cursor, context)
    if not isinstance(returned, Iterable):
        raise SourceError(f"fetch_new must yield Page objects, not return {type(returned).__name__}")
    pages, limit = iter(returned), page_limit(definition)
    stripper = Stripper(definition.rules.strip) if definition.rules.strip else None
    try:
        for page in pages:
            if not isinstance(page, Page):
                raise SourceError(f"fetch_new must yield Page objects, not {type(page).__name__}")
            done += 1
            if limit and done >= limit and not page.last:
                page = replace(page, last=True, verdict=page.verdict & TRUNCATED)
            yield with_other_ids(page, stripper.id, stripper.link) if stripper else page
            del page  # or it would be held while the next is fetched
    finally:
        if isinstance(pages, Generator):
            with suppress(Exception, OutOfTime):
                pages.close()


def with_other_ids(page: Page, id_for: Callable[[Id], Id], link_for: Callable[[str], str] = str) -> Page:
    """A copy, since a connector may keep what it has yielded."""
    return replace(
        page,
        candidates=[replace(x, id=id_for(x.id), url=x.url and link_for(str(x.url))) for x in page.candidates],
        rejects=[replace(reject, id=id_for(reject.id)) for reject in page.rejects],
        erase=list(map(id_for, page.erase)),
        unfetched=list(map(id_for, page.unfetched)),
    )
