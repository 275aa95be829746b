"""Notices that a site was redesigned before anything false is stored, and mends the source if it can."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from collector.collect.health.notices import tell_of_a_mend
from collector.collect.health.status import Status
from collector.collect.listings.prepare import PreparedPage
from collector.collect.recorder import Recorder
from collector.config.definition import Definition, define
from collector.http.messages import Response
from collector.model.deadline import Deadline
from collector.model.errors import SourceError
from collector.model.links import path_of
from collector.model.listing import Listing
from collector.model.mend import Diagnosis, Mend, Witnesses
from collector.outbox.dispatcher import Outbox
from collector.stores.mends import save_mend, with_mend

_MENDABLE = ("html", "json", "xml")
# Fewer listings than this may all be new, or all have changed, by chance.
_FEWEST_TO_TELL = 4


class Mended(Exception):
    """The source has new paths, with which its run is to begin again."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition


class Mender:
    """One run's watch for a redesign.

    It goes by what the run has read anyway, so a poll that raises no suspicion pays nothing.

    Its methods raise Mended, or SourceError if going on would store listings twice or change them falsely.
    """

    def __init__(
        self,
        outbox: Outbox,
        definition: Definition,
        recorder: Recorder,
        deadline: Deadline,
        last_reply: Callable[[], Response | None],
    ) -> None:
        self._outbox, self._runtime, self._store = outbox, outbox.runtime, outbox.runtime.store
        self._definition, self._recorder, self._deadline = definition, recorder, deadline
        self._last_reply, self._reach = last_reply, recorder.state.progress.reach or 0
        self._may_try = bool(definition.source.connector in _MENDABLE and definition.facts and self._reach)
        # Of the page in hand, as far as one batch goes.
        self._listings, self._is_first_page = 0, False
        # By how many rows it has grown, if it is all that a paged search shows.
        self._growth: int | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Around the page loop, for a reply in which the source's paths find no records, or no ids."""
        try:
            yield
        except SourceError as error:
            if error.kind == "shape":
                self._try(must_stop=False)
            raise

    def check_page(self, page: PreparedPage, missing: Collection[str], batch_size: int) -> None:
        """Comes before a page is written. `missing` names the fields that no record has had so far."""
        self._is_first_page = not (page.offset or self._recorder.counts.fetched)
        self._listings, rows = min(len(page.accepted), batch_size), len(page.ids) + page.repeats
        # A search that has only shrunk is tried once, since the pass then notes its new reach.
        is_the_only_page = self._is_first_page and page.is_last and page.verdict.shows_absence
        should_have_pages = is_the_only_page and "paging" in self._definition.source.options
        has_lost_its_pages = should_have_pages and self._reach > rows
        is_a_search = self._definition.coverage.shows == "search"
        self._growth = rows - self._reach if should_have_pages and is_a_search else None
        has_no_ids = page.rejects and not page.ids
        if has_no_ids or (self._listings >= _FEWEST_TO_TELL and (missing or has_lost_its_pages)):
            self._try(must_stop=False)

    def check_versions(self, unknown: int, known: Sequence[tuple[Listing, Listing]], changed: int) -> None:
        """Comes before versions are written. `known` has listings as they are stored, and as fetched."""
        if not self._may_try:
            return
        links = ((self._link_of(old), new.url) for old, new in known if old.url != new.url)
        moved = sum(path_of(old) != path_of(new or "") for old, new in links if old)
        are_nearly_all_new = self._is_first_page and unknown >= max(self._listings * 0.9, _FEWEST_TO_TELL)
        if are_nearly_all_new or max(changed, moved) >= max((self._listings - unknown) / 3, _FEWEST_TO_TELL):
            self._try(must_stop=True)
        elif self._growth is not None and 0 <= self._growth < unknown:  # others may have slid to a new page
            self._try(must_stop=False)

    def _try(self, *, must_stop: bool) -> None:
        if not (self._may_try and (reply := self._last_reply())):
            return
        self._may_try, diagnosis = False, self._diagnosis(reply)
        mend, definition = diagnosis.mend, self._definition
        # A selector of `drop` may have stopped working too, and would let through what it is to keep out.
        has_drop = definition.rules.drop or definition.coverage.drops
        if mend and definition.settings.mend and not (mend.keys and has_drop):
            raise Mended(self._keep(mend))
        if diagnosis.proposal:
            self._recorder.advice = f"These keys may work: {diagnosis.proposal}"
        if must_stop and (diagnosis.problem or (mend and self._is_needed(mend))):
            cause = diagnosis.problem or "its listings have other ids or paths"
            raise SourceError(f"the site seems to be redesigned: {cause}. Nothing was stored", kind="shape")

    def _diagnosis(self, reply: Response) -> Diagnosis:
        listings, state = self._store.listings, self._recorder.state
        keys = []
        for key, is_active in listings.statuses(state.id, ""):
            self._deadline.check()
            keys += [key] if is_active else []
        witnesses = Witnesses(
            keys=keys,
            read=lambda keys: listings.heads(state.id, keys, self._deadline),
            id_part=state.ids.part,
            link_of=self._link_of,
            now=self._runtime.clock(),
            deadline=self._deadline,
        )
        return self._deadline.call(partial(self._runtime.diagnose, self._definition, reply, witnesses))

    def _keep(self, found: Mend) -> Definition:
        """The state notes the mend last, so a crash leaves the next run to find it again."""
        recorder, source = self._recorder, self._definition.source
        mend = found.after(source.mend)
        definition = define(with_mend(source, mend), self._runtime.registry)
        recorder.unsettle()
        save_mend(self._store.entries, source.id, mend)
        if self._is_needed(found) and found.is_a_redesign:
            recorder.warn(
                f"the site was redesigned, and the source was mended. See: collector status {source.id}"
            )
            written = self._store.sources.get(source.id) or source
            tell_of_a_mend(
                self._outbox, Status(written, recorder.state, recorder.read_journal(), mend.at, mend=mend)
            )
        recorder.note_mend(definition, mend)
        return definition

    def _is_needed(self, mend: Mend) -> bool:
        """Whether listings cannot be read without it. Otherwise it only notes what has been respelt."""
        return bool(mend.keys) or mend.id_part != self._recorder.state.ids.part

    def _link_of(self, version: Listing) -> str | None:
        mend = self._definition.source.mend
        return mend.link_of(version) if mend else version.url
