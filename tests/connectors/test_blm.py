"""Rightmove's BLM, which the `csv` connector reads."""

import pytest

from collector.facts.reader import FactReader
from collector.model import rawjson
from tests.support.packed import blm

BLM = {"connector": "csv", "id": "AGENT_REF"}
ROWS = [("1_A", 'A "bright" flat, ~5 min\r\nto town~\n£££', 900), ("1_B", "~", ""), ("1_C", "", 700)]
PLAIN = blm([(f"R{n}", "Flat", 900) for n in range(3)], count=3)


def test_cells_are_stored_as_they_are_written(local, site):
    assert local.collect(site, blm(ROWS, count=3), **BLM).warnings == []
    assert local.records() == [{"AGENT_REF": a, "SUMMARY": b, "PRICE": str(c)} for a, b, c in ROWS]


@pytest.mark.parametrize(
    "body",
    [
        PLAIN.replace(b"\n", b" \r\n"),
        PLAIN.replace(b"~\n", b"~"),
        PLAIN.replace(b"^~", b"~"),
        PLAIN.replace(b"PRICE^~", b"PRICE^"),
        PLAIN.replace(b"PRICE^~", b"PRICE~"),
        PLAIN.replace(b"900^~", b"900~"),
        PLAIN.replace(b"~\n#END", b"\n#END"),
        PLAIN.replace(b"^", b"|").replace(b"~", "¬".encode()),
        PLAIN.decode().encode("utf-16"),
    ],
    ids=range(9),
)
def test_as_programs_write_it(local, site, body):
    assert local.collect(site, body, **BLM).warnings == []
    assert local.records() == [{"AGENT_REF": f"R{n}", "SUMMARY": "Flat", "PRICE": "900"} for n in range(3)]


def test_a_cut_anywhere_changes_and_removes_nothing(local, site):
    keys = BLM | {"track_changes": True, "track_removals": True}
    local.collect(site, PLAIN, **keys)
    for end in range(20, len(PLAIN) - 1, 3):
        report = local.collect(site, PLAIN[:end], **keys)
        assert report.error or "ends before its #END#, so the pass is partial" in report.warnings[0]
    assert [event["type"] for event in local.events()] == ["new"] * 3


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (PLAIN.replace(b"R1^Flat^900^~\n", b""), "says that it has 3 rows, but has 2"),
        (PLAIN.replace(b": 3\nG", b":\nG").replace(b"~\nR1", b"\nR1"), "have run together"),
        (PLAIN + PLAIN, "more rows after #END#"),
    ],
    ids=range(3),
)
def test_missing_rows_make_the_pass_partial(local, site, body, says):
    assert says in local.collect(site, body, **BLM).warnings[0]


def test_a_row_whose_cells_have_moved_is_kept_aside_and_is_not_gone(local, site):
    local.collect(site, PLAIN, **BLM, track_removals=True)
    for _ in range(3):
        report = local.collect(site, PLAIN.replace(b"R1^Flat^900", b"R1^50 m^2^"), **BLM, track_removals=True)
        assert local.rejects(report)[0]["reason"] == "the row has 4 cells, not 3"
        local.wait(days=1)
    assert len(local.active()) == 3


def test_a_stray_line_is_kept_aside_and_is_no_part_of_an_id(local, site):
    report = local.collect(site, PLAIN.replace(b"R1^", b"Second branch\nR1^"), **BLM)
    assert [record["AGENT_REF"] for record in local.records()] == ["R0", "R1", "R2"]
    assert [reject["reason"] for reject in local.rejects(report)] == ["the row has 1 cell, not 3"]


def test_a_file_with_no_rows_is_an_empty_source(local, site):
    assert local.collect(site, blm([], count=0), **BLM).outcome == "ok"
    assert (
        'Did you mean "AGENT_REF"' in local.collect(site, blm([]), **BLM | {"id": "AGENTREF"}).error.message
    )


@pytest.mark.parametrize(
    ("kind", "frequency", "period"),
    [("2", "0", "week"), ("2", "", "month"), ("2", "2", None), ("1", "1", None)],
)
def test_its_facts_need_no_paths(kind, frequency, period):
    row = {
        "AGENT_REF": "1",
        "POSTCODE1": "LS1",
        "POSTCODE2": "4AB",
        "PRICE": "300",
        "MEDIA_IMAGE_00": "1.jpg",
    }
    raw = rawjson.encode(row | {"TRANS_TYPE_ID": kind, "LET_RENT_FREQUENCY": frequency})
    facts = FactReader({}, country="GB", connector="csv").read(raw, rawjson.MEDIA_TYPE)
    assert (facts.price, facts.currency, facts.period, facts.postcode, facts.image) == (
        300,
        "GBP",
        period,
        "LS1 4AB",
        None,
    )
