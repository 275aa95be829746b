"""Drafts a source for a table: finds its header and its rows."""

import re
from dataclasses import replace
from itertools import islice

from collector.formats.blm import blm_rows, split_at_data
from collector.formats.csv_table import PREAMBLE_LINES, Header, possible_headers, rows_of
from collector.formats.metadata import ReplyMetadata
from collector.model.errors import CutShort
from collector.suggest.columns import Flat, reads_as_names
from collector.suggest.draft import Draft, NothingFound
from collector.suggest.records import describe_key_facts, describe_records
from collector.suggest.sample import Sample

_OTHER_SEPARATOR = re.compile(r"[\t;|]")
_ROWS_TRIED = 30


def draft_csv(sample: Sample) -> Draft:
    if b"\0\0" in sample.utf8[:1000] or sample.utf8.startswith(b"%PDF"):
        raise NothingFound("it is not text, a zip archive or an .xlsx workbook")
    lines = sample.utf8.splitlines(keepends=True)
    # A sheet's text starts with its header, which has been found by its cells.
    header, above = (
        next(possible_headers(lines[:PREAMBLE_LINES])) if sample.is_a_sheet else _find_header(lines)
    )
    rows = [line.cells for line in rows_of(iter(lines[above:]), header) if header.fits(line.cells)]
    records = _records(header, rows[: None if sample.is_whole else -1])
    if not records:
        raise NothingFound("its table has no rows")
    draft = Draft("csv", sample.count(len(records), "row") + ("" if sample.is_a_sheet else " of CSV"))
    describe_records(draft, records, is_whole=sample.is_whole)
    describe_key_facts(draft, records, sample.evidence, sample.units)
    return draft


def draft_blm(sample: Sample) -> Draft:
    """Drafts a source for a BLM file, whose format says where the id and the facts are."""
    layout, _, lines = split_at_data(iter(sample.utf8.splitlines(keepends=True)))
    header, rows = layout.header, []
    try:
        for line in blm_rows(lines, layout, ReplyMetadata()):
            rows += [line.cells] if header.fits(line.cells) else []
    except CutShort as cut:
        if sample.is_whole:
            raise NothingFound(str(cut)) from None
    records = _records(header, rows)
    draft = Draft("csv", f"{sample.count(len(records), 'row')} of BLM")
    is_standard = "AGENT_REF" in header.names
    draft.set("id", "AGENT_REF" if is_standard else None)
    describe_records(draft, records, is_whole=sample.is_whole)
    if is_standard:
        draft.options |= {"country": "GB", "facts": {}}
    else:
        describe_key_facts(draft, records, replace(sample.evidence, countries=["GB"]))
    return draft


def _records(header: Header, rows: list[list[str]]) -> list[Flat]:
    # By `column`, so that of two columns with one name the first counts, as it does in a run.
    columns = {name: header.column(name) or 0 for name in header.names if name}
    records: list[Flat] = [
        {name: cells[at].strip() for name, at in columns.items() if at < len(cells) and cells[at].strip()}
        for cells in rows
    ]
    return list(filter(None, records))


def _find_header(lines: list[bytes]) -> tuple[Header, int]:
    """The header and its line: under each separator the first row that could be it, and then the widest."""
    first: dict[str, tuple[Header, int]] = {}
    for header, above in possible_headers(lines[:PREAMBLE_LINES]):
        if (
            header.separator not in first
            and reads_as_names(header.names)
            and _heads_a_table(header, lines[above:])
        ):
            first[header.separator] = (header, above)
    if not first:
        raise NothingFound(
            "it is not JSON or XML, nor a table with a header and rows" if lines else "it is empty"
        )
    return max(first.values(), key=lambda found: len(found[0].names))


def _heads_a_table(header: Header, below: list[bytes]) -> bool:
    lines = islice(rows_of(iter(below[:500]), header), _ROWS_TRIED)
    rows = [line.cells for line in lines if "".join(line.cells).strip()]
    # Split on the wrong separator, the right one is left inside the cells of every row.
    leftovers = set(_OTHER_SEPARATOR.findall("".join(header.names)))
    fitting = [header.fits(cells) and leftovers.isdisjoint("".join(cells)) for cells in rows]
    return sum(fitting) * 2 > len(fitting)
