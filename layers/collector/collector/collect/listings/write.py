"""Writes listings to the store: a prepared page's erasures, rejects and records, and a pass's removals."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from secrets import token_hex

from msgspec.structs import replace

from collector.collect.erasure import erase_traces
from collector.collect.listings.backfill import Backfill
from collector.collect.listings.inventory import Inventory
from collector.collect.listings.prepare import PreparedPage, Rejected
from collector.collect.listings.rejects import rejects_file
from collector.collect.listings.versions import Versions
from collector.collect.mending import Mender
from collector.collect.recorder import Recorder
from collector.config.definition import Definition
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime, SourceError
from collector.model.followup import FollowUp
from collector.model.listing import Listing, item_key
from collector.model.page import Accepted
from collector.model.report import Counts
from collector.model.secrets import Secrets
from collector.model.text import count
from collector.outbox.dispatcher import Outbox
from collector.outbox.routes import announce, link_item
from collector.stores.absences import OutOfView, entry_key, out_of_view, purged
from collector.stores.invalidations import discard_indexes
from collector.stores.protocols import Succession

# This many bad records with no good one among them is a changed source, not bad luck.
_ALL_BAD_LIMIT = 10
# So many listings are looked up at once.
_BATCH = 100


class Writer:
    """Writes one run's listings, and yields the counts of each step as it lands. Raises OutOfTime.

    The lease is proved between reading a listing and replacing it, so a later runner's version stays.
    """

    def __init__(
        self,
        outbox: Outbox,
        definition: Definition,
        recorder: Recorder,
        mender: Mender,
        secrets: Secrets,
        deadline: Deadline,
    ) -> None:
        self._outbox, self._store, self._clock = outbox, outbox.runtime.store, outbox.runtime.clock
        self._definition, self._source_id = definition, definition.source.id
        self._recorder, self._secrets, self._deadline = recorder, secrets, deadline
        self._mender = mender
        self._versions = Versions(definition, is_full_pass=recorder.state.open_pass == "full")
        self.inventory = Inventory(self._store.inventories, definition, recorder.state)
        self.backfill = Backfill(definition, recorder.state, self._clock())
        # How many of the last page's listings were new, and no backfill.
        self.arrivals = 0

    def write(self, page: PreparedPage, dead_fields: Collection[str]) -> Iterator[Counts]:
        """Stores a page. What the last page's digest or the inventory vouches for is not looked up."""
        self._mender.check_page(page, dead_fields, _BATCH)
        for warning in page.warnings:
            self._recorder.warn(warning)
        yield from self._erase(page.erase)
        self._leave_out_the_purged(page)
        is_known = page.digest == self._recorder.state.page_digest
        if page.rejects:
            self._keep_aside(page.rejects, is_known=is_known)
        yield Counts(duplicate=page.repeats, rejected=len(page.rejects))
        if page.rejects and not (page.accepted or page.repeats):
            self._fail_if_all_are_bad([reject for reject in page.rejects if not reject.is_a_rival])
        records = {} if is_known or not page.accepted else self.inventory.without_the_known(page.accepted)
        yield Counts(duplicate=len(page.accepted) - len(records))
        backfill = self.backfill.among(page, lambda: page.accepted.keys() - self._unknown(records))
        self.arrivals, new_before = 0, self._recorder.counts.new
        if records:
            self._bring_back_into_view(records)
            yield from self._write_records(self._listings_of(records, set(backfill)), dead_fields)
        self.backfill.note(page, self._recorder.counts.new - new_before)
        self.inventory.note(page.accepted, is_trusted=not dead_fields)

    def remove(self, keys: Sequence[str]) -> Iterator[Counts]:
        """Gives each of these listings that is active a version that says it is removed."""
        for start in range(0, len(keys), _BATCH):
            while active := [x for x in self._heads(keys[start : start + _BATCH]) if x.type != "removed"]:
                now, epoch, is_old = (
                    self._clock(),
                    self._recorder.state.epoch,
                    self._is_catching_up("track_removals"),
                )
                removals = [
                    Succession(head, self._versions.after_missing(head, now, epoch, is_backfill=is_old))
                    for head in active
                ]
                self._announce([new for _, new in removals])
                yield Counts(removed=(removed := self._store.listings.supersede(removals, self._deadline)))
                if removed == len(removals):
                    break
        self._bring_back_into_view(keys, are_keys=True)

    def put_out_of_view(self, keys: Sequence[str]) -> None:
        """Notes that the source no longer shows these listings. Their links are queued first, or lost."""
        if not keys:
            return
        name, now, is_old = self._source_id, self._clock(), self._is_catching_up("track_removals")
        self._recorder.note_listings_out_of_view()
        entries, is_filtered_out = (
            out_of_view(self._store.entries, name),
            self._recorder.state.edit is not None,
        )
        earlier = {each.key: each.since for each in entries.get(map(entry_key, keys)).values()}
        if self._definition.has_links:
            items = [link_item(name, key, earlier.get(key, now), is_backfill=is_old) for key in keys]
            self._outbox.enqueue(FollowUp("links", name), items)
        entries.put(
            {entry_key(key): OutOfView(name, key, earlier.get(key, now), is_filtered_out) for key in keys}
        )

    def _bring_back_into_view(self, names: Collection[str], *, are_keys: bool = False) -> None:
        if self._recorder.state.has_out_of_view and names:
            entries = out_of_view(self._store.entries, self._source_id)
            if marked := entries.get(entry_key(name if are_keys else item_key(name)) for name in names):
                self._recorder.unsettle()
                entries.delete(marked)

    def _is_catching_up(self, key: str) -> bool:
        """Whether what this key finds happened at some unknown time, before it came to be on by default."""
        followed = self._recorder.state.followed
        return key in self._definition.defaulted and (
            followed != "all" if key == "track_removals" else not followed
        )

    def _write_records(self, listings: list[Listing], dead_fields: Collection[str]) -> Iterator[Counts]:
        if self._definition.rules.is_tracking:
            for start in range(0, len(listings), _BATCH):
                yield from self._write_versions(listings[start : start + _BATCH], dead_fields)
            return
        fetched, state = len(listings), self._recorder.state
        if self._definition.detail or state.alerts.on_listings:
            unknown = self._unknown([listing.source_item_id for listing in listings])
            listings = [listing for listing in listings if listing.source_item_id in unknown]
            self._mender.check_versions(len(listings), [], 0)
            announce(self._outbox, self._definition, state, listings)
        added = self._store.listings.add(listings, self._deadline)
        self.arrivals = max(0, added.new - sum(listing.backfill for listing in listings))
        yield Counts(new=added.new, duplicate=fetched - len(listings) + added.known)
        if added.new + added.known < len(listings):
            raise OutOfTime

    def _write_versions(self, batch: Sequence[Listing], dead_fields: Collection[str]) -> Iterator[Counts]:
        """Reads the heads, decides and writes; and again if a write was refused or not reached."""
        written, is_old, listings = 0, self._is_catching_up("track_changes"), self._store.listings
        while True:
            heads = {x.source_item_id: x for x in self._heads([item_key(x.source_item_id) for x in batch])}
            unknown = [listing for listing in batch if listing.source_item_id not in heads]
            successions = [
                Succession(head, replace(version, backfill=is_old))
                for listing in batch
                if (head := heads.get(listing.source_item_id))
                and (version := self._versions.after_seeing(head, listing, dead_fields))
            ]
            known = [(heads[x.source_item_id], x) for x in batch if x.source_item_id in heads]
            self._mender.check_versions(len(unknown), known, len(successions))
            if not (unknown or successions):
                break
            self._announce([*(new for _, new in successions), *unknown])
            yield Counts(new=(new := listings.add(unknown, self._deadline).new))
            yield Counts(changed=(changed := listings.supersede(successions, self._deadline)))
            written += new + changed
            if new + changed == len(unknown) + len(successions):
                break
        yield Counts(duplicate=max(0, len(batch) - written))

    def _announce(self, versions: Sequence[Listing]) -> None:
        """Comes before versions are written: it proves the lease, and puts them in the outbox."""
        self._recorder.unsettle()
        self.arrivals += sum(version.type == "new" and not version.backfill for version in versions)
        announce(self._outbox, self._definition, self._recorder.state, versions)

    def _unknown(self, item_ids: Collection[str]) -> set[str]:
        return set(item_ids) - self._store.listings.known(self._source_id, list(item_ids), self._deadline)

    def _leave_out_the_purged(self, page: PreparedPage) -> None:
        if self._recorder.state.has_purged:
            by_key = {entry_key(item_key(item_id)): item_id for item_id in page.ids}
            unwanted = {by_key[key] for key in purged(self._store.entries, self._source_id).get(by_key)}
            page.rejects = [reject for reject in page.rejects if reject.item_id not in unwanted]
            page.repeats += sum(page.accepted.pop(item_id, None) is not None for item_id in unwanted)

    def _heads(self, keys: Sequence[str]) -> list[Listing]:
        return self._store.listings.heads(self._source_id, keys, self._deadline)

    def _erase(self, item_ids: list[str]) -> Iterator[Counts]:
        listings = self._store.listings
        if not (known := listings.known(self._source_id, item_ids, self._deadline) if item_ids else set()):
            return
        self.inventory.forget(item_ids)
        # First, since after a crash only the listings show that there is more to erase.
        erase_traces(self._store, self._source_id, known)
        for item_id in sorted(known):
            self._deadline.check()
            self._recorder.unsettle()
            yield Counts(erased=listings.erase(self._source_id, item_id))
        discard_indexes(self._store)  # one may have been built in the meantime
        if not listings.scrub():
            self._recorder.warn(
                "another program's open read keeps the bytes of erased listings until it ends"
            )

    def _listings_of(self, records: Mapping[str, Accepted], backfill: set[str]) -> list[Listing]:
        now, state, random = self._clock(), self._recorder.state, token_hex(16 * len(records))
        listings = [
            Listing(
                source_id=state.id,
                source_item_id=item_id,
                url=record.url and self._secrets.redact_query(record.url),
                media_type=record.media_type,
                raw=record.raw,
                fields=record.fields,
                first_seen_at=now,
                at=now,
                event_id=random[32 * number : 32 * number + 32],
                backfill=item_id in backfill,
                epoch=state.epoch,
            )
            for number, (item_id, record) in enumerate(records.items())
        ]
        if self._secrets.are_in_use and any(self._secrets.appear_in_bytes(item.raw) for item in listings):
            self._recorder.warn(
                "the source repeats one of its secrets inside records, which are stored as sent"
            )
        return listings

    def _keep_aside(self, rejects: list[Rejected], *, is_known: bool) -> None:
        key, content = rejects_file(self._source_id, rejects, self._secrets)
        if not is_known:
            self._store.archive.put(key, content)
        self._recorder.reject_files.append(key)
        self._recorder.warn(f"{count(len(rejects), 'record')} kept aside in {key}: {rejects[0].reason}")

    def _fail_if_all_are_bad(self, rejects: list[Rejected]) -> None:
        if len(rejects) >= _ALL_BAD_LIMIT or not self._store.listings.has_any(self._source_id):
            problem = f"no record of a page of {len(rejects)} is usable: {rejects[0].reason}"
            raise SourceError(problem, kind="shape")
