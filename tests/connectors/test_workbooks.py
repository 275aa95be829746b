"""Workbooks as people and programs save them."""

import io
import shutil
import subprocess
import sys
from datetime import date, datetime, time, timedelta

import pytest
import xlsxwriter
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from collector.formats.workbook.numbers import writer_for
from collector.model import limits
from tests.support.packed import XMLNS, book_of, inline, saved, unzipped, with_sheet, zipped

CSV = {"connector": "csv", "id": "id"}
# A value, its number format, and the text that it is stored as.
CELLS = [
    (42, "00000", "00042"),
    (7, '"FL-"000', "FL-007"),
    (123456789, "00000\\-0000", "12345-6789"),
    (123456789012345, "General", "123456789012345"),
    (123456789012, "0.00E+00", "123456789012"),
    ("0012345678901234567890", "@", "0012345678901234567890"),
    (1150.5, '#,##0\\ "€"', "1150.5"),
    (-3, "0;[Red]0", "-3"),
    (72.5, '0.0\\ "m²"', "72.5"),
    (0.1 + 0.2, "General", "0.3"),
    (0.07, "0%", "7%"),
    (date(2026, 1, 2), "mm-dd-yy", "2026-01-02"),
    (date(2026, 1, 3), "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2026-01-03"),
    (datetime.fromisoformat("2026-03-29 23:59:59"), "dd.mm.yyyy hh:mm", "2026-03-29 23:59:59"),
    (time(9, 15), "h:mm AM/PM", "09:15:00"),
    (timedelta(hours=30), "[h]:mm", "30:00:00"),
    (True, "General", "TRUE"),
    (' a, "b"\nc é😀 <&>', "General", ' a, "b"\nc é😀 <&>'),
]
TEXTS = {str(n): text for n, (_, _, text) in enumerate(CELLS)}


def by_openpyxl(counts_from_1904=False):
    book = book_of(Flats=[["Flats to let"], [], ["id", "value"]])
    if counts_from_1904:
        book.epoch = CALENDAR_MAC_1904
    for n, (value, code, _) in enumerate(CELLS):
        book["Flats"].cell(4 + 2 * n, 1, n)
        book["Flats"].cell(4 + 2 * n, 2, value).number_format = code
    return saved(book)


def by_xlsxwriter(**options):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), options) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("C1:F1", "Flats to let")
        sheet.write_row("C2", ["id", "value"])
        for n, (value, code, _) in enumerate(CELLS):
            sheet.write(n + 2, 2, n)
            sheet.write(n + 2, 3, value, book.add_format({"num_format": code}))
    return buffer.getvalue()


def values(world):
    return {record["id"]: record["value"] for record in world.records()}


@pytest.mark.parametrize(
    "write",
    [
        by_openpyxl,
        lambda: by_openpyxl(counts_from_1904=True),
        by_xlsxwriter,
        lambda: by_xlsxwriter(constant_memory=True, date_1904=True),
    ],
)
def test_every_kind_of_cell(local, site, write):
    assert (local.collect(site, write(), **CSV).warnings, values(local)) == ([], TEXTS)


@pytest.mark.integration
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
@pytest.mark.parametrize(("kind", "says"), [("xlsx", None), ("xls", "(.xls)"), ("ods", "(.ods)")])
def test_as_libreoffice_saves_it(local, site, tmp_path, kind, says):
    (tmp_path / "a.xlsx").write_bytes(by_openpyxl(counts_from_1904=True))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", kind, "--outdir", "out", "a.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    report = local.collect(site, (tmp_path / f"out/a.{kind}").read_bytes(), **CSV)
    assert says in report.error.message if says else values(local) == TEXTS


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        ("1", "yyyy-mm-dd", "1900-01-01"),
        ("61", "d/m/yy", "1900-03-01"),
        ("46024.999999999", "yyyy-mm-dd hh:mm", "2026-01-03 00:00:00"),
        ("46024.5", "mmm-yy", "2026-01-02 12:00:00"),
        ("46024", '[$-411]ggge"年"m"月"d"日"', "2026-01-02"),
        ("0.000014", "mm:ss.0", "00:00:01.210"),
        ("1E+30", "yyyy", "1E+30"),
        ("900", "[$CHF-807] #,##0", "900"),
        ("900", '0 "days"', "900"),
        ("900", "0 m2", "900"),
        ("900", '_("$"* #,##0_);_("$"* \\(#,##0\\)', "900"),
        ("900", 'General "months"', "900"),
        ("1234567", "000", "1234567"),
        ("2134", "[<=99999]00000;00000\\-0000", "02134"),
        ("21341234", "[<=99999]00000;00000\\-0000", "02134-1234"),
        ("2125551234", "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(212) 555-1234"),
        ("900", '[>=1000000]0.0,,"M";[>=1000]0,"k";General', "900"),
        ("4.5", "000", "4.5"),
        ("1.2E-5", "General", "0.000012"),
        ("1.2345678E7", "General", "12345678"),
        ("7.0", "General", "7"),
    ],
)
def test_number_formats(value, code, text):
    assert writer_for(code, False)(value) == text


def test_a_table_has_the_same_records_as_csv_and_as_a_workbook(local, site):
    table = [["Building", "Unit", "Rent", "Seen"], ["A", 1, 900.5, date(2026, 1, 2)], ["A", "02", None, None]]
    text = "".join(",".join(str(cell or "") for cell in row) + "\n" for row in table)
    keys = {"connector": "csv", "id": ["building", "unit"], "updated": "Seen", "track_changes": True}
    assert local.collect(site, saved(book_of(A=table)), **keys).new == 2
    assert "2026-01-02T00:00:00Z" in local.state().cursor
    report = local.collect(site, text.encode(), **keys)
    assert (report.new, report.changed, report.duplicate) == (0, 0, 2)


def test_a_fraction_cannot_be_taken_for_thousands_and_an_id_is_left_alone(local, site):
    local.collect(site, saved(book_of(A=[["id", "value"], [1.001, 72.125]])), **CSV)
    assert values(local) == {"1.001": "72.1250"}


def test_a_long_id_is_whole_or_kept_aside(local, site):
    numbers = ("1234567890123456789", "1.2345678901234568E+18", "1.23456789012346E+018")
    rows = "".join(f"<row><c><v>{number}</v></c></row>" for number in numbers)
    report = local.collect(
        site, with_sheet(f'{inline("id")}{rows}<row><c t="e"><v>#REF!</v></c></row>'), **CSV
    )
    assert local.ids() == {"1234567890123456789"}
    assert [reject["reason"][:21] for reject in local.rejects(report)] == [
        *["a spreadsheet has rou"] * 2,
        "the id is a formula's",
    ]


def test_strings_of_every_kind(local, site):
    strings = f"<sst {XMLNS}><si/><si><r><t>Bright </t></r><r><rPr/><t>attic</t></r><rPh><t>sound</t></rPh></si></sst>"
    cells = [
        '<c t="s"><v>0</v></c>',
        '<c t="s"><v>1</v></c>',
        '<c t="inlineStr"><is><t>a_x000D_b_x005F_x000D_</t></is></c>',
        '<c t="str"><f>A1</f><v>text</v></c>',
        '<c t="str"><f>""</f><v></v></c>',
        '<c t="d"><v>2026-01-02T10:00:00</v></c>',
    ]
    rows = "".join(f"<row><c><v>{n}</v></c>{cell}</row><row/>" for n, cell in enumerate(cells))
    report = local.collect(site, with_sheet(inline("id", "value") + rows, strings=strings), **CSV)
    assert list(values(local).values()) == [
        "",
        "Bright attic",
        "a\rb_x000D_",
        "text",
        "",
        "2026-01-02 10:00:00",
    ]
    assert report.warnings == []


@pytest.mark.parametrize(
    "edit",
    [
        lambda xml: xml.replace(b'ref="A1:B3"', b'ref="A1"'),
        lambda xml: xml.replace(b'ref="A1:B3"', b'ref="A1:XFD1048576"'),
        lambda xml: xml.replace(b"<", b"<x:").replace(b"<x:/", b"</x:").replace(b"xmlns=", b"xmlns:x="),
        lambda xml: xml.replace(b"<row", b"\r\n  <row").replace(b"<c ", b"\r\n    <c "),
        lambda xml: xml.decode().encode("utf-16"),
    ],
    ids=["too small", "too large", "prefixes", "indented", "UTF-16"],
)
def test_sheets_as_other_programs_write_them(local, site, edit):
    rich = CellRichText("Bright ", TextBlock(InlineFont(b=True), "attic"))
    parts = unzipped(saved(book_of(A=[["id", "value"], [1, rich], [2, 800]])))
    edited = {"xl/worksheets/sheet1.xml": edit(parts["xl/worksheets/sheet1.xml"])}
    assert edited.items() - parts.items()
    local.collect(site, zipped(parts | edited), **CSV)
    assert local.records() == [{"id": "1", "value": "Bright attic"}, {"id": "2", "value": "800"}]


def test_a_strict_workbook(local, site):
    def strict(xml):
        usual, other = b"http://schemas.openxmlformats.org/", b"http://purl.oclc.org/ooxml/"
        for kind in (b"spreadsheetml", b"officeDocument"):
            xml = xml.replace(usual + kind + b"/2006", other + kind)
        return xml

    local.collect(site, zipped({name: strict(x) for name, x in unzipped(by_xlsxwriter()).items()}), **CSV)
    assert values(local) == TEXTS


def test_what_openpyxl_would_refuse_is_read(local, site):
    rows = inline("id", "value") + "<row><c><v>007</v></c><c><v>NaN</v></c></row>"
    after = '<autoFilter ref="?"/><mergeCells><mergeCell ref="C:D"/></mergeCells>'
    local.collect(site, with_sheet(rows, after=after), **CSV)
    assert values(local) == {"007": "NaN"}


@pytest.mark.parametrize("stray", ["XFD2", "XFD150", "A1048576", "XFD1048576"])
def test_a_stray_far_cell_widens_no_row_and_costs_no_listing(local, site, monkeypatch, stray):
    book = book_of(A=[["id", "value", "town"], *([n, 900] for n in range(200))])
    book["A"][stray] = "x"
    monkeypatch.setattr(limits, "STREAM_BYTES", 20_000)
    report = local.collect(site, saved(book), **CSV)
    assert (report.error, values(local)) == (None, dict.fromkeys(map(str, range(200)), "900"))


def test_a_column_with_no_name_goes_by_its_number(local, site):
    local.collect(site, saved(book_of(A=[[None, "id"], [None, 1, None, None, "note"]])), **CSV)
    assert local.records() == [{"id": "1", "column_5": "note"}]


def test_openpyxl_is_not_loaded_for_other_files():
    code = (
        "import sys, collector.suggest.sample, collector.formats.packing; sys.exit('openpyxl' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_formula_with_no_stored_result_is_reported(local, site):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["id", 1, 2, 3])
        sheet.write_column("B1", ["value", "=450*2", None, 0])
        sheet.write_formula("B3", "=400*2", None, 800)
    for body in (buffer.getvalue(), saved(book_of(A=[["id", "value"], [1, "=450*2"]]))):
        assert (
            "no stored result and are read as empty, such as that in B2"
            in local.collect(site, body, **CSV).warnings[0]
        )
    assert values(local) == {"1": "", "2": "800", "3": "0"}


@pytest.mark.parametrize(("last", "warnings"), [("0", 1), ("1", 0)])
def test_long_ids_that_all_end_in_zeros_are_reported(local, site, last, warnings):
    rows = "".join(f"<row><c><v>12345678901234{end}</v></c></row>" for end in ("10", "20", "30", f"4{last}"))
    report = local.collect(site, with_sheet(inline("id") + rows), **CSV)
    assert (report.new, ["15th digit" in text for text in report.warnings]) == (4, [True] * warnings)


def test_a_labelled_note_below_the_table_is_no_listing(local, site):
    rows = [
        ["id", "name", "rent"],
        ["North", "Attic"],
        [],
        ["Source:", "Housing office"],
        ["As of: ", None, 2026],
    ]
    assert (local.collect(site, saved(book_of(A=rows)), **CSV).rejected, local.ids()) == (2, {"North"})


def test_merged_cells_headings_and_notes(local, site):
    book = book_of(
        A=[
            ["Building", "Unit"],
            [],
            ["Building", "Unit", "Rent", None, "Floor", "Pets"],
            [None, None, "Cold", "Warm"],
            ["Leipzig"],
            ["North", 1, 900, 1000],
            [None, 2, 800, 950],
            ["South", 1, 700, 850],
            ["Total", None, 2400],
            ["Rents exclude bills"],
            ["Building", "Unit", "Sold"],
        ]
    )
    for cells in ("A3:A4", "B3:B4", "C3:D3", "A5:D5", "A6:A7"):
        book["A"].merge_cells(cells)
    assert local.collect(site, saved(book), connector="csv", id=["Building", "Unit"]).rejected == 4
    assert [list(record.values())[:4] for record in local.records()] == [
        ["North", "1", "900", "1000"],
        ["North", "2", "800", "950"],
        ["South", "1", "700", "850"],
    ]
    assert list(local.records()[0]) == ["Building", "Unit", "Cold", "Warm", "Floor", "Pets"]


def test_the_link_column_is_read_as_its_hyperlinks(local, site):
    book = book_of(A=[["id", "page"], [1, "View"], [2, '=HYPERLINK("https://x.example/2","View")']])
    book["A"]["A2"].hyperlink = book["A"]["B2"].hyperlink = "https://x.example/1?a=1&b=2"
    local.collect(site, saved(book), **CSV, link="page")
    assert {each.source_item_id: each.url for each in local.listings()} == {
        "1": "https://x.example/1?a=1&b=2",
        "2": "https://x.example/2",
    }


def table(*ids):
    return [["id", "rent", "town", "rooms"], *([n, 900] for n in ids)]


def test_the_sheet_with_the_table_is_found(local, site):
    book = book_of(
        Cover=[["Report"]],
        Legend=[["id", "The flat's number"], ["rent", "In €"]],
        Old=table(9),
        Flats=table(1),
    )
    book["Old"].sheet_state = "hidden"
    assert (local.collect(site, saved(book), **CSV).warnings, local.ids()) == ([], {"1"})
    local.collect(site, saved(book), **CSV, sheet="old")
    assert local.ids() == {"1", "9"}


def test_one_of_several_tables_is_a_partial_pass(local, site):
    local.collect(site, saved(book_of(Leeds=table(1))), **CSV, track_removals=True)
    for _ in range(3):
        report = local.collect(
            site, saved(book_of(York=table(2), Leeds=table(1))), **CSV, track_removals=True
        )
        assert (
            'York, Leeds. Only one is read, so the pass is partial. Set sheet = "York"' in report.warnings[0]
        )
        local.wait(days=1)
    assert local.active() == {"1", "2"}


def only_hidden():
    book = book_of(Cover=[["Report"]], Old=table(9))
    book["Old"].sheet_state = "veryHidden"
    return saved(book)


@pytest.mark.parametrize(
    ("body", "keys", "says"),
    [
        (saved(book_of(Flats=table(1))), {"sheet": "Flat"}, 'Did you mean "Flats"?'),
        (saved(book_of(Flats=table(1))), {"id": "ref"}, "The columns seem to be: id, rent, town, rooms"),
        (saved(book_of(Flats=[])), {}, "It is empty"),
        (only_hidden(), {}, 'only a hidden sheet has a column for id = "id". To read it, set sheet = "Old"'),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\nid\n1\n", {}, "(.xls), or has a password"),
        (zipped({"mimetype": "", "META-INF/manifest.xml": "", "content.xml": ""}), {}, "(.ods)"),
        (with_sheet(inline("id") + '<row><c t="s"><v>5</v></c></row>'), {}, "the workbook is damaged"),
        (
            with_sheet(inline("id") + inline("&a;"), '<!DOCTYPE w [<!ENTITY a "b">]>'),
            {},
            "is damaged",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_refused(local, site, body, keys, says):
    assert says in local.collect(site, body, **CSV | keys).error.message
