"""Finds the fields that have died: most records used to have them, and none now does. Pure."""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile

from collector.config.definition import Definition
from collector.model.page import Accepted, Candidate
from collector.model.report import Failure
from collector.model.state import SourceState, fingerprints_of
from collector.model.text import count, quoted

# How many records must lack a field. A few new ones, or one stretch of a sorted list, may do so by chance.
_OF_A_WHOLE_PASS, FEWEST_TO_TELL, _OF_A_RESUMED_PASS = 3, 10, 100
_SAMPLE_FOR_FACTS, _SAMPLE_FOR_A_NEW_FACT = 20, 1000
_LINK = "link"


class FieldCounts:
    """Counts how many of a run's records have a value for each field and fact that the source's keys name."""

    def __init__(self, definition: Definition, fields_had: str | None) -> None:
        self._reads_all, self._facts = definition.coverage.whole == "always", definition.facts
        self._counts_links = bool(definition.coverage.reread and definition.source.options.get(_LINK))
        self._options = definition.source.options
        self._had = set((fields_had or "").split())
        self._having: Counter[str] = Counter()
        self._links: set[str] = set()
        self._records = self._records_read_for_facts = 0

    def count(self, candidates: Iterable[Candidate], records: Iterable[Accepted]) -> None:
        for candidate in candidates:
            self._records += 1
            if candidate.url and len(self._links) < 2:
                self._links.add(candidate.url)
            if self._counts_links:
                self._having[_LINK] += bool(candidate.url)
            for name, value in candidate.fields.items() if candidate.fields else ():
                self._having[f"fields.{name}"] += value is not None
        if self._facts and (names := self._facts.named_by_path):
            for record in takewhile(lambda _: self._needs_more_facts, records):
                facts = self._facts.read(record.raw, record.media_type, record.fields, record.url)
                self._having.update(
                    {f"facts.{name}": int(getattr(facts, name) is not None) for name in names}
                )
                self._records_read_for_facts += 1

    @property
    def has_links(self) -> bool:
        """Whether the records so far, if any, lead to pages of their own and not all to one."""
        return len(self._links) >= min(self._records, 2)

    @property
    def _needs_more_facts(self) -> bool:
        """Facts take time to read, so a sample will do unless one of them is missing."""
        is_one_missing = any(name.startswith("facts.") for name in self.missing)
        sample = _SAMPLE_FOR_A_NEW_FACT if self._unmatched else _SAMPLE_FOR_FACTS
        return self._records_read_for_facts < sample or is_one_missing

    @property
    def _unmatched(self) -> list[str]:
        """The facts that no record has had, in this run or as a rule before it."""
        missing = self.missing
        return [x for x, n in self._having.items() if not n and x.startswith("facts.") and x not in missing]

    def warnings(self, state: SourceState) -> list[str]:
        """Of each fact whose path may be misspelt. A few new records may lack a fact by chance."""
        has_read_all = state.open_pass == "full" or self._reads_all
        paths = self._options.get("facts", {})
        return [
            f"{name} = {json.dumps(paths.get(name.removeprefix('facts.')), ensure_ascii=False)} "
            f"gives a value for none of {count(self._records_read_for_facts, 'record')}. "
            "Check its spelling, or take it out if the source has none"
            for name in (self._unmatched if has_read_all and self._records >= _OF_A_WHOLE_PASS else ())
        ]

    @property
    def missing(self) -> list[str]:
        """The fields that most records had, and that none of this run has had so far."""
        return [
            name
            for name, number in self._having.items()
            if not number and fingerprints_of([name]) <= self._had
        ]

    def verdict(self, before: SourceState, state: SourceState) -> tuple[set[str], set[str], Failure | None]:
        """At a run's end: the fingerprints of the expected and of the dead fields, and the failure."""
        is_whole = self._reads_all or state.open_pass == "full"
        least = _OF_A_RESUMED_PASS if before.open_pass else _OF_A_WHOLE_PASS if is_whole else FEWEST_TO_TELL
        if self._records < least:
            still_dead = set((state.fields.dead or "").split()) - fingerprints_of(+self._having)
            return self._had, still_dead, None
        dead = self.missing
        common = (
            name
            for name, number in self._having.items()
            if number * 2 > (self._records_read_for_facts if name.startswith("facts.") else self._records)
        )
        message = (
            f"none of {self._records:,} records has {' or '.join(map(quoted, dead))}, "
            "which most used to have. The listings are stored. "
            "Mend the path, or take it out if the source has dropped it"
        )
        if any(name.startswith("facts.") for name in dead):
            message += '. For a fact, put the new path before the old one, as [".new", ".old"]'
        failure = Failure("shape", message) if dead else None
        return fingerprints_of([*dead, *common]), fingerprints_of(dead), failure
