"""Archives, workbooks, BLM and wrapped data: each suggestion is saved unchanged and run."""

import json

import pytest

from tests.connectors.test_feed import flats as xml_of
from tests.connectors.test_feed import json_feed, rss
from tests.connectors.test_wrapped import WRAPPERS, element, next_page
from tests.suggest.support import collected, suggested
from tests.support.packed import blm, book_of, saved, zipped

FLATS = [
    {"id": n, "title": f"Flat {n}", "rent": 900 + n, "url": f"https://x.example/{n}"} for n in range(1, 7)
]
TABLE = [list(FLATS[0]), *(list(flat.values()) for flat in FLATS)]
CSV = "".join(",".join(map(str, row)) + "\n" for row in TABLE)
JSON = json.dumps({"items": FLATS})
ELEMENTS = ["".join(f"<{key}>{value}</{key}>" for key, value in flat.items()) for flat in FLATS]
AGENTS = [["id", "phone"], *([f"a{n}", n] for n in range(50))]
MENU = [{"id": "home", "label": "Home"}, {"id": "help", "label": "Help"}]
BLM = blm([row[:3] for row in TABLE[1:]])


def workbook():
    book = book_of(
        Cover=[["Report"]], Agents=AGENTS, Flats=[["To let"], [], *([None, *row] for row in TABLE)]
    )
    return saved(book)


CASES = {
    "a zipped table": (zipped({"a.csv": CSV, "1.jpg": ""}), {"connector": "csv", "member": None}),
    "one of two": (zipped({"agents.csv": "id,phone\n" + "1,2\n" * 99, "b.csv": CSV}), {"member": "b.csv"}),
    "zipped JSON": (zipped({"a.json": JSON}), {"records": "items"}),
    "zipped XML": (zipped({"a.xml": xml_of(*(f"<flat>{x}</flat>" for x in ELEMENTS))}), {"records": "/all/flat"}),
    "one sheet": (saved(book_of(A=TABLE, B=[])), {"connector": "csv", "sheet": None}),
    "several sheets": (workbook(), {"sheet": "Flats", "link": "url"}),
    "a zipped workbook": (zipped({"a.xlsx": workbook()}), {"sheet": "Flats", "member": None}),
    "BLM": (BLM, {"id": "AGENT_REF", "country": "GB"}),
    "zipped BLM": (zipped({"a.blm": BLM, "1.jpg": ""}), {"id": "AGENT_REF"}),
    **{name: (wrap(JSON), {"records": "items"}) for name, wrap in WRAPPERS.items()},
    **{
        f"{name} in a script": (f"<html><script>var a = 1</script><script>{WRAPPERS[name](JSON)}</script></html>", {"records": "items"})
        for name in ("JSONP", "JSON.parse", "single quotes")
    },
    "a later JSON.parse": (f"<html><script>if (a) {{ b = JSON.parse({json.dumps(JSON)}) }}</script></html>", {"records": "items"}),
    "Next.js": (next_page(element(children=element(data={"hits": FLATS}))), {"records": "data.hits"}),
    "Next.js cards": (next_page([element(flat=flat) for flat in FLATS]), {"records": "flat"}),
    "Next.js with a menu": (next_page(element(items=MENU), element(items=FLATS[:2]), element(items=FLATS[2:])), {}),
    "JSON Feed": (json_feed(*FLATS), {"connector": "feed"}),
    "a damaged item": (rss(*ELEMENTS, "<a>"), {"connector": "feed"}),
    "a damaged record": (xml_of(*(f"<flat>{x}</flat>" for x in [ELEMENTS[0], "<a>", *ELEMENTS[1:]])), {"records": "/all/flat"}),
    "several names": (xml_of("<made>today</made>", *(f"<{n}>{x}</{n}>" for n, x in zip("aabbbc", ELEMENTS, strict=True))), {"records": "/all/*"}),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_the_flats_are_collected_with_their_prices(shell, case):
    content, keys = CASES[case]
    options, lines = collected(shell, content, "saved")
    assert {key: options.get(key) for key in keys} == keys
    assert {line["source_item_id"]: line["facts"]["price"] for line in lines} == {
        str(n): 900 + n for n in range(1, 7)
    }


def test_what_is_left_out_is_named(shell):
    assert 'also records in: the sheet "Agents"' in suggested(shell, workbook(), "saved")[1]


def test_a_workbook_on_a_server_is_added(shell, site):
    assert shell("add", site.serve("/flats.xlsx", workbook())).code == 0
    assert shell("run", "--json").json["sources"][0]["new"] == 6


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("https://x.example/1\r\nhttps://x.example/2\r\n", {"connector": "sitemap", "facts": {}}),
        (rss(*(f"<guid>none</guid><link>/{n}</link>" for n in (1, 2))), {"id": "link"}),
        (
            '<html><script type="application/ld+json">{&quot;@type&quot;: &quot;Apartment&quot;}</script></html>',
            {"connector": "jsonld"},
        ),
    ],
)
def test_other_forms(shell, content, keys):
    assert keys.items() <= suggested(shell, content, "saved")[0].items()


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (zipped({"1.jpg": "", "2.jpg": ""}), "It holds 1.jpg, 2.jpg"),
        (zipped({"a.csv": ""}), "a.csv: it is empty"),
        (zipped({"a.csv": CSV})[:-30], "cut short"),
        (saved(book_of(A=[["Report"]])), "no visible sheet"),
        (BLM[:-10], "ends before its #END#"),
        (b"\xd0\xcf\x11\xe0", "(.xls)"),
        (b'// flats\n{"id": 1, "rent": 900}\n{"id": 2, "rent": 950}\n', "above line 2"),
        (b'Flats\n```json\n[\n {\n  "id": 1,\n  "rent": 900\n }\n]\n```\n', "above line 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_refused(shell, content, says):
    (shell.folder / "saved").write_bytes(content)
    result = shell("suggest", "saved")
    assert (result.code, says in result.err) == (2, True), result.err
