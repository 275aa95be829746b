"""Stores one page: erasures, rejects, then listings. Saving the cursor is the caller's next step."""

from secrets import token_hex

from collector.config.definition import Definition
from collector.engine.failures import safe_message
from collector.engine.intake import Intake, Refused
from collector.engine.runtime import Runtime
from collector.engine.tracker import Tracker
from collector.engine.turn import Turn
from collector.model import rawjson
from collector.model.deadline import Deadline
from collector.model.errors import OutOfTime, SourceError
from collector.model.listing import Listing
from collector.model.secrets import Secrets
from collector.model.text import count, digest

# This many bad records with no good one among them is a changed source, not bad luck.
_ALL_BAD_LIMIT = 10
_REJECTS_FORMAT = 1


def rejects_folder(source_id: str) -> str:
    return f"rejects/{source_id}"


class PageWriter:
    def __init__(
        self, runtime: Runtime, definition: Definition, turn: Turn, secrets: Secrets, deadline: Deadline
    ) -> None:
        self._store = runtime.store
        self._clock = runtime.clock
        self._keeping = definition.keeping
        self._turn = turn
        self._report = turn.report
        self._secrets = secrets
        self._deadline = deadline
        self.tracker = Tracker(runtime, definition, turn, deadline)

    def write(self, intake: Intake) -> str | None:
        """Returns the digest to save with the page's cursor, once all of the page is stored."""
        for warning in intake.warnings:
            self.warn(warning)
        if intake.erase:
            self._erase(intake.erase)
        if not intake.size:
            return self._turn.state.page_digest
        page_digest = self._digest_of(intake)
        is_known = page_digest == self._turn.state.page_digest
        self._report.fetched += intake.repeats
        self._report.duplicate += intake.repeats
        if intake.refused:
            self._keep_aside(intake.refused, is_known=is_known)
        if not intake.accepted and not intake.repeats:
            self._fail_if_all_are_bad(intake.refused)
        elif is_known:
            self._report.fetched += len(intake.accepted)
            self._report.duplicate += len(intake.accepted)
        else:
            self._store_listings(self._listings_of(intake))
        return page_digest

    def warn(self, message: str) -> None:
        self._report.warn(safe_message(message, self._secrets))

    def _digest_of(self, intake: Intake) -> str:
        """It differs when the keys do that decide what a page leads to."""
        keeping = self._keeping
        mode = keeping.model_dump_json() if keeping.is_tracking else ""
        return intake.digest(mode, of_contents=keeping.track_changes)

    def _erase(self, item_ids: list[str]) -> None:
        listings = self._store.listings
        for item_id in sorted(listings.known(self._report.id, item_ids, self._deadline)):
            self._deadline.check()
            self._turn.unsettle()
            self._turn.erased += listings.erase(self._report.id, item_id)

    def _listings_of(self, intake: Intake) -> list[Listing]:
        now, state, random = self._clock(), self._turn.state, token_hex(16 * len(intake.accepted))
        listings = [
            Listing(
                source_id=state.source_id,
                source_item_id=item_id,
                url=record.url and self._secrets.redact_query(record.url),
                media_type=record.media_type,
                raw=record.raw,
                fields=record.fields,
                first_seen_at=now,
                at=now,
                event_id=random[32 * number : 32 * number + 32],
                backfill=state.last_full_at is None,
                epoch=state.epoch,
            )
            for number, (item_id, record) in enumerate(intake.accepted.items())
        ]
        if self._secrets.are_in_use and any(self._secrets.appear_in_bytes(item.raw) for item in listings):
            self.warn("the source repeats one of its secrets inside records, which are stored as sent")
        return listings

    def _store_listings(self, listings: list[Listing]) -> None:
        report = self._report
        settled = report.new + report.changed + report.duplicate
        try:
            if self._keeping.is_tracking:
                self.tracker.store(listings)
                return
            written = self._store.listings.add(listings, self._deadline)
            report.new += written.new
            report.duplicate += written.known
            if written.new + written.known < len(listings):
                raise OutOfTime
        finally:
            report.fetched += report.new + report.changed + report.duplicate - settled

    def _keep_aside(self, refused: list[Refused], *, is_known: bool) -> None:
        """The file is named by its content, so meeting the same records again adds nothing."""
        lines = b"".join(
            rawjson.encode(
                {
                    "format": _REJECTS_FORMAT,
                    "reason": safe_message(reason, self._secrets),
                    "raw": self._secrets.redact(raw.decode("utf-8", "surrogateescape")),
                }
            )
            + b"\n"
            for raw, reason, _ in refused
        )
        key = f"{rejects_folder(self._report.id)}/{digest(lines)}.jsonl"
        if not is_known:
            self._store.archive.put(key, lines)
        self._turn.reject_files.append(key)
        self._report.fetched += len(refused)
        self._report.rejected += len(refused)
        self.warn(f"{count(len(refused), 'record')} kept aside in {key}: {refused[0].reason}")

    def _fail_if_all_are_bad(self, refused: list[Refused]) -> None:
        if len(refused) >= _ALL_BAD_LIMIT or not self._store.listings.has_any(self._report.id):
            raise SourceError(
                f"no record of a page of {len(refused)} is usable: {refused[0].reason}", kind="shape"
            )
