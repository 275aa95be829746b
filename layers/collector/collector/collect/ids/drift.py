"""Notices when a poll's listings are new for a bad reason: their ids change, or polls are too rare."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from collector.collect.listings.prepare import PreparedPage
from collector.collect.recorder import Recorder
from collector.config.definition import Definition
from collector.model.errors import StoreError
from collector.model.journal import IdSample
from collector.model.links import names_a_visit, parameters_of, without_parameters
from collector.model.page import Accepted
from collector.model.text import clip, digest, quoted

_WINDOW_MOVED = (
    "nothing in this poll was in the last, so listings may have come and gone unseen. Poll more often"
)
# With these, samples add about 300 bytes to a journal.
_SAMPLES, _MOST_PARAMETERS = 10, 8
_FINGERPRINT_LENGTH, _PARAMETER_LENGTH = 6, 4
_MOST_COMPARED = 200


class Churn:
    """Compares one run's records with those of the poll before it."""

    def __init__(self, definition: Definition, recorder: Recorder) -> None:
        self._definition, self._recorder = definition, recorder
        self._ids_drift = False

    def note(self, page: PreparedPage) -> None:
        """Takes each page once it is written. The first of a pass stands for the rest."""
        recorder = self._recorder
        if recorder.samples is not None or recorder.before.open_pass or not page.accepted:
            return
        recorder.samples = samples_of(page.accepted)
        if not (recorder.counts.new and recorder.samples):
            return
        with suppress(StoreError):  # no run depends on the journal
            if warning := drift_warning(recorder.read_journal().samples, page.accepted, self._definition):
                recorder.warn(warning)
                self._ids_drift = True

    def warn_of_a_moved_window(self) -> None:
        before, counts = self._recorder.before, self._recorder.counts
        is_all_new = counts.new and not (counts.duplicate or counts.changed or before.open_pass)
        is_comparable = before.last_full_at and before.page_digest and not self._ids_drift
        if self._definition.coverage.is_newest_first and is_all_new and is_comparable:
            self._recorder.warn(_WINDOW_MOVED)


def samples_of(records: Mapping[str, Accepted]) -> tuple[IdSample, ...]:
    """Samples of a page's first records, but not of one that has only its id to be known by."""
    samples = (_sample(item_id, record.url) for item_id, record in islice(records.items(), _SAMPLES))
    return tuple(sample for sample in samples if sample.link or sample.address)


def drift_warning(
    before: Sequence[IdSample], records: Mapping[str, Accepted], definition: Definition
) -> str | None:
    """Compares the samples of the last poll's first page with this one's records."""
    if not before:
        return None
    now = {
        item_id: _sample(item_id, record.url) for item_id, record in islice(records.items(), _MOST_COMPARED)
    }
    present, known = {sample.id for sample in now.values()}, {sample.id for sample in before}
    gone = [sample for sample in before if sample.id not in present]
    fresh = {item_id: sample for item_id, sample in now.items() if sample.id not in known}
    if names := _changing_parameters(gone, fresh, list(now)):
        strip = json.dumps(list(dict.fromkeys([*definition.rules.strip, *names])), ensure_ascii=False)
        return (
            f"new ids differ from known ones only by {clip(' and '.join(names), 80)}, so listings are stored "
            f"again at each poll. Set strip = {strip}"
        )
    options, is_a_feed = definition.source.options, definition.source.connector == "feed"
    # Elsewhere than in a feed, one unit of a building may well take another's place under the same link.
    if _links_that_stayed(gone, before, fresh.values(), now.values()) >= (1 if is_a_feed else 2):
        path = "link" if is_a_feed else options.get("link") if definition.coverage.reread else None
        mend = f"Set id = {quoted(path)}" if path else "Make the link the id"
        what = "guids" if is_a_feed and "id" not in options else "ids"
        return f"{what} change while their links stay, so listings are stored again. {mend}"
    return None


def _changing_parameters(gone: list[IdSample], fresh: dict[str, IdSample], ids: list[str]) -> list[str]:
    """The parameters by which new ids differ from those that are gone.

    One id that differs so may be another listing's, unless the parameter is a well-known one.
    """
    changes: list[list[str]] = []
    for old in gone:
        differences = [
            [
                name
                for name, x in _parameters(item_id)
                if _parameter_fingerprint(name, x) not in old.parameters
            ]
            for item_id, new in fresh.items()
            if old.address and new.address == old.address
        ]
        if (names := min(differences, key=len, default=None)) and _are_told_apart_without(names, ids):
            changes.append(names)
    names = list(dict.fromkeys(name for change in changes for name in change))
    is_sure = len(changes) > 1 or all(map(names_a_visit, names))
    return names if is_sure and _are_told_apart_without(names, ids) else []


def _are_told_apart_without(names: list[str], ids: list[str]) -> bool:
    """Whether the ids still differ without these parameters.

    A few may fall together, since pages show a promoted listing twice.
    """
    return len({_without(item_id, names) for item_id in ids}) > len(ids) * 0.7


def _links_that_stayed(
    gone: list[IdSample], before: Iterable[IdSample], fresh: Iterable[IdSample], now: Iterable[IdSample]
) -> int:
    """Counts the links whose ids have changed.

    A link that several records share says nothing about any of them.
    """
    earlier, later = (Counter(sample.link for sample in samples) for samples in (before, now))
    links = {sample.link for sample in gone} & {sample.link for sample in fresh}
    return sum(bool(link) and earlier[link] == later[link] == 1 for link in links)


def _sample(item_id: str, link: str | None) -> IdSample:
    parameters = _parameters(item_id)
    address = _without(item_id, [name for name, _ in parameters])
    return IdSample(
        id=_fingerprint(item_id),
        link=_fingerprint(link) if link and not link.endswith(item_id) else "",
        address=_fingerprint(address) if parameters else "",
        parameters=tuple(_parameter_fingerprint(name, value) for name, value in parameters),
    )


def _parts(item_id: str) -> list[str]:
    """An id's parts. An id of several parts is stored as a JSON list."""
    return item_id[2:-2].split('","') if item_id.startswith('["') else [item_id]


def _parameters(item_id: str) -> list[tuple[str, str]]:
    return [pair for part in _parts(item_id) for pair in parameters_of(part)][:_MOST_PARAMETERS]


def _without(item_id: str, names: list[str]) -> str:
    return " ".join(without_parameters(part, names.__contains__) for part in _parts(item_id))


def _fingerprint(text: str) -> str:
    return digest(text, length=_FINGERPRINT_LENGTH)


def _parameter_fingerprint(name: str, value: str) -> str:
    return digest(name, value, length=_PARAMETER_LENGTH)
