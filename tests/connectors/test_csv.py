import gzip

import pytest

from collector.model import limits
from tests.support.site import Reply

CLEAN = 'id,title,rent\n1,Café,900\n2,"Loft, large",1200\n'
RECORDS = [{"id": "1", "title": "Café", "rent": "900"}, {"id": "2", "title": "Loft, large", "rent": "1200"}]
SEMICOLONS = "id;title;rent\n1;Café;900\n2;Loft, large;1200\n"

SAVED_AS = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": SEMICOLONS.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no last line end": CLEAN.strip().encode(),
    "semicolons": SEMICOLONS.encode(),
    "sep line": ("sep=^\n" + SEMICOLONS.replace(";", "^")).encode(),
    "title": ('Flats, "all" of them\nID,4711\n\n' + CLEAN).encode(),
    "empty rows": CLEAN.replace("900\n", "900\n\n,,\n  \n").encode(),
    "spaces in names": CLEAN.replace("id,title", " id ,title\xa0").encode(),
    "space after separator": 'id, title, rent\n1, Café, 900\n2, "Loft, large", 1200\n'.encode(),
    "trailing separator": CLEAN.replace("\n", ",\n").encode(),
    "header again": CLEAN.replace("900\n", "900\nid,title,rent\n").encode(),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_the_same_listings_however_it_was_saved(local, site, way):
    reply = Reply(SAVED_AS[way], headers={"Content-Type": "text/html; charset=utf-8"})
    report = local.collect(site, reply, connector="csv", id="id")
    assert (report.outcome, report.rejected, local.records()) == ("ok", 0, RECORDS)


def test_columns_are_found_in_any_letter_case(local, site):
    body = b"Listing  ID,URL,Unit\n 7 ,https://x.example/7,2.0\n"
    local.collect(site, body, connector="csv", id=["listing id", "UNIT"], link="url")
    (listing,) = local.listings()
    assert (listing.source_item_id, listing.url) == ('["7","2"]', "https://x.example/7")
    assert local.records() == [{"Listing  ID": " 7 ", "URL": "https://x.example/7", "Unit": "2.0"}]


def test_no_cell_is_lost_to_a_repeated_or_empty_name(local, site):
    local.collect(site, b"id,photo,photo,\n1,a,b,c\n2,a,b\n", connector="csv", id="id")
    assert local.records() == [
        {"id": "1", "photo": "a", "photo_3": "b", "column_4": "c"},
        {"id": "2", "photo": "a", "photo_3": "b"},
    ]


def test_a_cell_can_be_long_and_hold_line_breaks(local, site):
    text = "line\r\n" * 50_000
    local.collect(site, f'id,text\n1,"{text}"\n2,x\n'.encode(), connector="csv", id="id")
    assert [record["text"] for record in local.records()] == [text, "x"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('9,"never, closed,900', "a quote is not closed"),
        ("9,Loft, large,900", "the row has 4 cells, not 3"),
        ("Exported on Monday", "the row has 1 cell, not 3"),
        (",Loft,900", 'no id at id = "id"'),
        ("Total,,2100", "a row of totals"),
        ("1.23457E+17,Loft,900", "a spreadsheet has rounded the id"),
    ],
)
def test_a_bad_row_is_kept_aside_and_spoils_no_other(local, site, line, reason):
    report = local.collect(site, CLEAN.replace("900\n", f"900\n{line}\n").encode(), connector="csv", id="id")
    assert local.records() == RECORDS
    (reject,) = local.rejects(report)
    assert reason in reject["reason"]


def test_rows_that_share_an_id_and_differ_are_reported_however_far_apart(local, site):
    body = "id,rent\n" + "".join(f"{n},900\n" for n in range(2500)) + "8,900\n7,850\n"
    report = local.collect(site, body.encode(), connector="csv", id="id")
    assert (report.new, report.duplicate, report.rejected) == (2500, 1, 1)
    assert 'share an id, such as "7"' in report.warnings[0]


def test_an_ambiguous_date_names_the_option_that_settles_it(local, site):
    body = b"id,seen\n1,01/02/2026\n"
    report = local.collect(site, body, connector="csv", id="id", updated="seen")
    assert report.new == 1
    assert report.warnings == [
        'dates such as 01/02/2026 can be read two ways. Set date_order = "day_first" or "month_first"'
    ]
    assert (
        local.collect(site, body, connector="csv", id="id", updated="seen", date_order="day_first").warnings
        == []
    )
    assert "2026-02-01" in local.state().cursor


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (b"", "the file is empty"),
        (b"ref;ids\n1;2\n", 'no column for id = "id". Did you mean "ids"?'),
        (b"PK\x03\x04\x14\x00", "damaged or cut short"),
    ],
)
def test_a_file_with_no_such_table(local, site, body, says):
    assert says in local.collect(site, body, connector="csv", id="id").error.message


def test_a_header_with_no_rows_is_an_empty_source(local, site):
    assert local.collect(site, b"id,rent\n", connector="csv", id="id").outcome == "ok"


def test_csv_can_be_paged(local, site):
    def answer(request):
        return (
            "id,n\n" + "".join(f"{n},1\n" for n in range(25)[int(request.query["offset"]) :][:10])
        ).encode()

    assert local.collect(site, answer, connector="csv", id="id", paging={"kind": "offset"}).new == 25


def test_rows_between_two_stray_quotes_are_reported(local, site):
    body = b'id,title,rent\n1,"Cosy flat,900\n2,Loft,950\n3,TV 55",990\n4,"two\nlines",900\n'
    (warning,) = local.collect(site, body, connector="csv", id="id").warnings
    assert "a cell of the row 1 holds lines that look like rows" in warning


def test_a_quote_that_is_never_closed_costs_no_row(local, site, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 1000)
    body = b'id\ttitle\trent\n0\t"Cosy flat\t900\n' + b"".join(b"%d\tLoft\t950\n" % n for n in range(1, 500))
    assert local.collect(site, body, connector="csv", id="id").new == 500
    assert local.records()[0]["title"] == '"Cosy flat'


def test_a_second_table_does_not_hide_the_first(local, site):
    report = local.collect(site, (CLEAN + "\nid,a,b,c,d\n9,1,1,1,1\n").encode(), connector="csv", id="id")
    assert (local.records(), report.rejected) == (RECORDS, 2)


def test_one_part_of_a_compound_id_may_be_blank_but_not_all(local, site):
    report = local.collect(
        site, b"house,unit,rent\nElm,,900\nElm,2,800\n,,700\n", connector="csv", id=["house", "unit"]
    )
    assert (local.ids(), report.rejected) == ({'["Elm",""]', '["Elm","2"]'}, 1)
