"""Each limit, met by the real command under a cap on memory and CPU time."""

import gzip
import resource
import struct
import zlib

import pytest

from collector.model.limits import MB
from tests.support.packed import XMLNS, inline, unzipped, with_sheet, zipped
from tests.support.site import Reply, Wire

MEMORY, CPU_SECONDS = 400 * MB, 100


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def bomb(start, filler, megabytes):
    """Gzip members one after another, each a megabyte of the filler."""
    return (
        gzip.compress(start)
        + gzip.compress(filler * (MB // len(filler)), zlib.Z_BEST_COMPRESSION) * megabytes
    )


def zip_bomb(name, start, filler, megabytes, stated=None, beside=()):
    """One packed megabyte, repeated. It is stored as it is, and then declared to be packed."""
    packer = zlib.compressobj(wbits=-15)
    head, block = (
        packer.compress(data) + packer.flush(zlib.Z_FULL_FLUSH)
        for data in (start, filler * (MB // len(filler)))
    )
    data = bytearray(zipped({**dict(beside), name: head + block * megabytes + packer.flush()}, method=0))
    entry = data.rindex(b"PK\x01\x02")
    struct.pack_into("<H", data, entry + 10, 8)
    struct.pack_into("<I", data, entry + 24, (stated or megabytes) * MB)
    return bytes(data)


def workbook_bomb(part, start, filler, megabytes):
    start = start.replace(b">", b" %b>" % XMLNS.encode(), 1)
    parts = unzipped(with_sheet(inline("id") + inline(1)))
    parts.pop(part, None)
    return zip_bomb(part, start, filler, megabytes, beside=parts)


def one_text_everywhere():
    rows = inline("id") + ("<row>" + '<c t="s"><v>0</v></c>' * 2000 + "</row>") * 100
    return with_sheet(rows, strings=f"<sst {XMLNS}><si><t>{'x' * MB}</t></si></sst>")


def endless(start):
    def pieces():
        yield b"HTTP/1.1 200 OK\r\n\r\n" + start
        while True:
            yield b" " * MB

    return lambda request: Wire(pieces())


ON_THE_WIRE = {"Content-Encoding": "gzip"}
WHOLE, XML = {"records": "items"}, {"connector": "xml", "records": "/r/p"}
CSV = {"connector": "csv"}
LINES = b'{"id":1}\n{"id":2}\n'
CASES = {
    "an endless body": (WHOLE, lambda: endless(b'{"items":['), "50 MB"),
    "a gzip bomb on the wire": (WHOLE, lambda: Reply(bomb(b"[", b" ", 4000), headers=ON_THE_WIRE), "50 MB"),
    "a gzip bomb as a file": ({}, lambda: bomb(b"[", b" ", 4000), "50 MB"),
    "a gzip bomb in a gzip bomb": (WHOLE, lambda: Reply(gzip.compress(bomb(b"[", b" ", 4000)), headers=ON_THE_WIRE), "50 MB"),
    "a stream that says it is too long": ({"connector": "csv"}, lambda: Reply(b"id", headers={"Content-Length": 3000 * MB}), "2 GB"),
    "a stream that unpacks too long": ({}, lambda: bomb(LINES, b" " * 65535 + b"\n", 2100), "2 GB"),
    "a zip bomb": (CSV, lambda: zip_bomb("a.csv", b"id\n", b"1\n", 4000), "2 GB"),
    "a zip bomb under the limit": (CSV, lambda: zip_bomb("a.csv", b"id\n", b"\n", 2000), "zip bomb"),
    "a zip bomb that hides its size": (CSV, lambda: zip_bomb("a.csv", b"id\n", b"x", 4000, stated=1), "damaged"),
    "a zip bomb of JSON": (WHOLE, lambda: zip_bomb("a.json", b"[", b" ", 200), "zip bomb"),
    "a zip bomb in a zip": (CSV, lambda: zipped({"a.zip": zip_bomb("a.csv", b"id\n", b"1\n", 4000)}), "itself packed"),
    "a zip of endless files": (CSV, lambda: zipped({f"{n}.csv": "" for n in range(90_000)}, method=0), "4 MB"),
    "a sheet that is a bomb": (CSV, lambda: workbook_bomb("xl/a.xml", b"<worksheet><sheetData>", b"<row/>", 4000), "256 MB"),
    "endless empty rows": (CSV, lambda: workbook_bomb("xl/a.xml", b"<worksheet><sheetData>", b"<row/>", 15), "2,000,000"),
    "an endless row of a sheet": (CSV, lambda: workbook_bomb("xl/a.xml", b"<worksheet><sheetData><row>", b"<c/>", 15), "4 MB"),
    "texts that are a bomb": (CSV, lambda: workbook_bomb("xl/strings.xml", b"<sst>", b"<si/>", 1000), "128 MB"),
    "one text in every cell": (CSV, one_text_everywhere, "20 MB"),
    "an endless CSV row": ({"connector": "csv"}, lambda: bomb(b"id,a\n1,2\n3,", b"x", 4000), "10 MB"),
    "an endless XML record": (XML, lambda: bomb(b"<r><p><id>1</id>", b"x", 4000), "10 MB"),
    "a large record": ({}, lambda: LINES + b'{"id":3,"a":"%b"}' % (b"x" * 11 * MB), "10 MB"),
    "deep JSON": ({}, lambda: b"[" * 1_000_000, "200 levels"),
    "a deep record": ({}, lambda: LINES + b'{"id":3,"a":%b}' % (b"[" * 201 + b"]" * 201), "200 levels"),
    "deep XML": (XML, lambda: b"<r><p>" + b"<a>" * 1_000_000, "200 levels"),
    "deep HTML": ({"connector": "html", "records": "p", "rate": "100/s"}, lambda: b"<div>" * 1_000_000, "200 levels"),
    "redirects": ({}, lambda: Reply(status=302, headers={"Location": "/data"}), "10 redirects"),
}  # fmt: skip


@pytest.mark.integration
@pytest.mark.parametrize("case", CASES)
def test_a_limit_is_named_and_costs_no_other_source(shell, site, case):
    options, reply, limit = CASES[case]
    shell.configure(
        hostile={"url": site.serve("/data", reply()), "id": "id", **options},
        plain={"url": site.serve("/plain", [{"id": 1}]), "id": "id"},
    )
    result = shell.finish(shell.start("run", "--json", preexec_fn=capped))
    assert (result.code in (0, 1), limit in result.err) == (True, True), result.err
    assert len(shell("export", "plain").lines) == 1
