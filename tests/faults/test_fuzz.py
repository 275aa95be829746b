"""The parsers written here, on any input: an answer or their own clear error, and never a crash."""

import re
from contextlib import ExitStack, suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st

from collector.config.url_lists import url_rows
from collector.formats.blm import blm_rows, split_at_data
from collector.formats.csv_table import rows_of, split_at_header
from collector.formats.cutting import cut_json, cut_xml
from collector.formats.dates import AmbiguousDate, UnknownZone, read_time
from collector.formats.embedded_json import Flight
from collector.formats.json_paths import json_path
from collector.formats.json_wrappers import json_in_script, unwrapped
from collector.formats.metadata import ReplyMetadata
from collector.formats.packing import unpack
from collector.formats.rows import WantedFile, WantedTable
from collector.formats.workbook.numbers import writer_for
from collector.formats.xml_stream import Splitter
from collector.formats.xml_tree import tree_of
from collector.formats.zip_archive import spooled
from collector.http.retry import retry_after_seconds
from collector.model.deadline import Deadline
from collector.model.errors import SourceError
from collector.model.fields import field_paths
from collector.model.times import format_duration, format_time, parse_duration, parse_rate, parse_time
from collector.toastmasters.reports import PAYMENTS, read_table
from tests.support.packed import blm, book_of, saved, unzipped, zipped

thoroughly = settings(max_examples=3 * settings().max_examples)


def text_of(*pieces):
    """Mostly the parser's own tokens, so that it gets past its first check."""
    piece = st.sampled_from(pieces) | st.integers(0, 10**12).map(str) | st.text(max_size=2)
    return st.lists(piece, max_size=12).map("".join)


@thoroughly
@given(text_of(*"wdhms./ ", "9999999w", "0", "1e400"))
def test_durations_and_rates(text):
    with suppress(ValueError):
        duration = parse_duration(text)
        assert duration >= timedelta(0)
    with suppress(ValueError):
        assert parse_rate(text) >= timedelta(0)


@given(st.integers(1, 9_999_999))
def test_a_duration_reads_back(seconds):
    assert parse_duration(format_duration(timedelta(seconds=seconds))).total_seconds() == seconds


TIME_PIECES = ("0001-01-01", "9999-12-31", "2026-02-30", "T", "23:59:60", "Z", "+23:59", "-", "/", ".", " ", ":", "Mon, ", "mars", "Feb", "GMT", "PM", "31")  # fmt: skip


@thoroughly
@given(
    text_of(*TIME_PIECES) | st.floats() | st.integers(), st.sampled_from([None, "day_first", "month_first"])
)
def test_timestamps(value, order):
    moments = [parse_time(value)]
    with suppress(AmbiguousDate, UnknownZone):
        moments.append(read_time(value, order))
    for moment in filter(None, moments):
        assert moment.utcoffset() == timedelta(0)
    wait = retry_after_seconds({"Retry-After": str(value)}, datetime(2026, 1, 1, tzinfo=UTC))
    assert wait is None or wait >= 0


@given(st.datetimes(timezones=st.just(UTC)))
def test_a_time_reads_back_to_the_millisecond(moment):
    assert timedelta(0) <= moment - parse_time(format_time(moment)) < timedelta(milliseconds=1)


CSV_PIECES = (*',;\t|"\r\n #', "\0", "id", "url", "sep=", "https://a.example/", "1h")


@thoroughly
@given(text_of(*CSV_PIECES))
def test_no_csv_loses_a_byte(text):
    lines = text.encode().splitlines(keepends=True)
    header, above, rest = split_at_header(iter(lines), ["id"])
    below = [line.text for line in rows_of(rest, header)] if header else list(rest)
    assert b"".join([*above, *below]) == text.encode()


@thoroughly
@given(
    st.lists(st.text(st.sampled_from("Report 12/:,;-é"), max_size=20), max_size=5), st.sampled_from(",;\t|")
)
def test_the_header_is_found_below_any_preamble(preamble, separator):
    table = [separator.join(cells) for cells in (("id", "rent", "city"), ("1", "900", "Lyon"))]
    header, _, rest = split_at_header((f"{line}\n".encode() for line in preamble + table), ["id"])
    assert [line.cells for line in rows_of(rest, header)] == [["1", "900", "Lyon"]]


@thoroughly
@given(text_of(*CSV_PIECES))
def test_lists_of_urls(text):
    for row in url_rows(text.encode()):
        assert 1 <= row.line <= len(text.encode().splitlines())


@thoroughly
@given(text_of(*'{}[]:,"\\ <>/=', '"a"', "<a>", "</a>", "<a/>", "<!--", "-->", "null"))
def test_cutting_nothing_changes_nothing(text):
    for cut in (cut_json, cut_xml):
        with suppress(ValueError):
            assert cut(text.encode(), field_paths(["absent"]), set()).strip() == text.encode().strip()


@thoroughly
@given(text_of("Month of ", "As of ", "Oct", "SEPTEMBER", "11/08/2023", "2/30/24", "0/0/0000", *'/,"\n '))
def test_footers(text):
    export = f'"District","Club","Total to Date"\r\n"61","7","20"\r\n{text}'.encode()
    with suppress(SourceError):
        footer = read_table(PAYMENTS, export, "61").footer
        assert footer is None or (1 <= footer.month <= 12 and str(footer.as_of.year)[-2:] in text)


def unpacked(data):
    table = WantedTable(None, lambda cells: "id" in cells, "id".__eq__, "link".__eq__, "an id")
    with ExitStack() as cleanup, suppress(SourceError):
        stored = spooled([data], cleanup)
        b"".join(
            unpack(stored, WantedFile(None, (".csv",), table), ReplyMetadata(), Deadline(), cleanup).chunks
        )


@cache
def workbook_parts():
    book = book_of(A=[["id", "link", "at"], [1, "View", date(2026, 1, 2)], [2.5, "=A1", True]])
    book["A"].merge_cells("A3:A4")
    book["A"]["B2"].hyperlink = "https://a.example/"
    return {
        name: part for name, part in unzipped(saved(book)).items() if not re.search("theme|docProps", name)
    }


@thoroughly
@given(st.integers(4, 230), st.binary(min_size=1, max_size=4))
def test_damaged_archives(at, noise):
    data = zipped({"a.csv": "id\n1\n", "b.jpg": "b"})
    unpacked(data[:at] + noise + data[at + len(noise) :])


@thoroughly
@given(st.randoms(), text_of(*'A:"<>/-.', "XFE", "1e999", "²", "_xD800_", "[h]", "0;", "../"))
def test_damaged_workbooks(random, noise):
    parts = workbook_parts()
    name = random.choice([*parts, *["xl/worksheets/sheet1.xml"] * 6])
    value = random.choice(list(re.finditer(rb'(?<==")[^"]*|(?<=>)[^<]+', parts[name])))
    edited = parts[name][: value.start()] + noise.encode() + parts[name][value.end() :]
    unpacked(zipped(parts | {name: edited}))


@thoroughly
@given(
    text_of(*'0#ydmhs.,%;"\\[]_*Ee+', "[h]", "General"),
    st.floats().map(str) | text_of(*"-.E²"),
    st.booleans(),
)
def test_number_formats(code, value, counts_from_1904):
    assert isinstance(writer_for(code, counts_from_1904)(value), str)


@thoroughly
@given(text_of(*"^~\r\n a", "^~\n", "#END#"))
def test_no_blm_loses_a_byte(text):
    layout, _, lines = split_at_data(iter(blm([], end=text).splitlines(keepends=True)))
    with suppress(SourceError):
        assert f"\n{text}".encode().startswith(
            b"".join(row.text for row in blm_rows(lines, layout, ReplyMetadata()))
        )


@thoroughly
@given(
    text_of(
        *"\"'`\\[]{}();=",
        "f(",
        "JSON.parse(",
        ")]}'",
        "\\u{",
        "\\ud800",
        "__next_f.push([1,",
        "a:",
        "T1,",
        "$a",
    )
)
def test_scripts(text):
    assert all(isinstance(value.decode(), str) for value in [unwrapped(text.encode()), *json_in_script(text)])
    with suppress(SourceError):
        assert Flight([text]).document(json_path("a")).startswith(b"{")


@thoroughly
@given(text_of(*'<>/"&', "<a>", "</a>", "<a", "<b>", "</b>", "</r>", "<!--", "<![CDATA[", "]]>", "<?"))
def test_damaged_xml_gives_records_that_are_in_it(text):
    data = f"<r>{text}</r>".encode()
    with suppress(SourceError):
        for record in Splitter([("r", "*")]).records([data]):
            assert (record.raw in data, bool(tree_of(record).tag)) == (True, True)
