"""The keys `facts` and `country`, from sources.toml to what the commands print."""

import csv
import io
import json
import re
import subprocess
import sys

import pytest

from collector.facts.reader import FactReader
from tests.support.api import Api, rows
from tools.support import ROOT

NULLS = dict.fromkeys(FactReader.columns)
OWN = """
from pydantic import Field
from collector import Candidate, Connector, Page, register

@register("{name}")
class Own(Connector):
    {field}

    def fetch_new(self, cursor, context):
        yield Page(candidates=[Candidate(id=1, raw={{"rent": 900, "got": self.model_dump()}})], cursor=None)
"""


def own_connector(shell, name, field="pass"):
    folder = shell.folder / "collector_fn/connectors"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"own_{name}.py").write_text(OWN.format(name=name, field=field))
    return folder / f"own_{name}.py"


def page_of(*cards):
    return ("<!doctype html><main>" + "".join(cards) + "</main>").encode()


def test_the_example_in_the_docs(shell, site):
    card, config, shown = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/facts.md").read_text(), re.DOTALL)[:3]
    site.serve("/rent", page_of(card))
    defaults = '[defaults]\nallow_private = ["127.0.0.1"]\nrate = "999/s"\n'
    (shell.folder / "sources.toml").write_text(defaults + config.replace("https://portal.example", site.url))
    assert shell("run").code == 0
    assert shell("export").lines[0]["facts"] == json.loads(shown.replace("https://portal.example", site.url))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"facts": "rent"}, "facts: must be a table"),
        ({"facts": {"prize": "rent"}}, 'facts.prize: unknown fact. Did you mean "price"?'),
        ({"facts": {"monthly_price": "rent"}}, "facts.monthly_price: it is derived"),
        ({"facts": {"price": 900}}, "facts.price: must be a path in quotes"),
        ({"facts": {"price": []}}, "facts.price: the list is empty"),
        ({"facts": {"price": ["a", ".b"]}}, 'facts.price: ".b" is not a JMESPath expression'),
        ({"facts": {"price": {"paht": "a"}}}, 'facts.price.paht: unknown key. Did you mean "path"?'),
        (
            {"facts": {"price": {"path": "a", "value": 1}}},
            "facts.price: give a path or a value, and not both",
        ),
        ({"facts": {"price": {"path": "a", "unit": "sqft"}}}, "facts.price.unit: only area takes a unit"),
        ({"facts": {"area": {"path": "a", "unit": "acre"}}}, 'facts.area.unit: unknown unit "acre"'),
        (
            {"facts": {"period": {"value": "monthly"}}},
            'facts.period.value: must be "night", "week", "month" or',
        ),
        ({"facts": {"currency": {"value": "EURR"}}}, "facts.currency.value: must be an ISO 4217 code"),
        ({"connector": "html", "records": "p", "facts": {"price": "p["}}, '"p[" is not a CSS selector'),
        ({"connector": "xml", "records": "a/b", "facts": {"city": "../@id"}}, "only the record is stored"),
        ({"country": "Germany"}, "country: must be a country's two-letter ISO 3166 code"),
        ({"country": "UK"}, 'Did you mean "GB"?'),
        ({"contry": "DE"}, 'contry: unknown key. Did you mean "country"?'),
        ({'"#engine"': {"keys": []}}, "#engine: this name is reserved"),
    ],
)
def test_a_mistake_is_named(shell, keys, message):
    shell.configure(acme={"url": "https://example.com", "id": "id", **keys})
    result = shell("apply")
    assert (result.code, message in result.err) == (2, True), result.err


def test_an_edit_mends_all_history_with_no_request_and_keeps_the_cursor(shell, site):
    source = Api(site, [{"id": 1, "rent": "$900", "updated_at": "2026-01-01T00:00:00Z"}]).source(
        updated="updated_at", since={"param": "since"}
    )
    shell.configure(acme=source | {"facts": {"price": "cost"}})
    shell("run")
    assert shell("export").lines[0]["facts"] == NULLS
    site.requests.clear()
    shell.configure(acme=source | {"facts": {"price": ["cost", "rent"]}, "country": "ca"})
    shell("apply")
    assert (shell("export").lines[0]["facts"], site.requests) == (
        NULLS | {"price": 900, "currency": "CAD"},
        [],
    )
    shell("run")
    assert "since" in site.requests[0].query


def test_events_have_facts_and_those_of_the_version_before(shell, site):
    flats = [{"id": n, "rent": 900} for n in range(3)]
    tracked = {"track_changes": True, "track_removals": True, "facts": {"price": "rent"}}
    shell.configure(acme={"url": site.serve("/", lambda request: flats), "id": "id", **tracked})
    for first in ([{"id": 0, "rent": 900}], [{"id": 0, "rent": 850}], [], [{"id": 0, "rent": 800}]):
        flats[:-2] = first
        shell("run", "--force")
    events = [event for event in shell("changes").lines if event["source_item_id"] == "0"]
    assert [(e["type"], e["facts"]["price"], e.get("previous_facts", {}).get("price")) for e in events] == [
        ("new", 900, None),
        ("changed", 850, 900),
        ("removed", 850, None),
        ("relisted", 800, 850),
    ]
    assert shell("changes", "--since", events[3]["at"]).lines == events[3:]


def test_csv_has_a_column_for_each_fact_only_where_a_source_has_facts(shell, site):
    url = site.serve("/", [{"id": 1, "price": "1.250,50 €", "name": "=1+1", "lng": -0.5}])
    table = {"price": "price", "title": "name", "longitude": "lng"}
    shell.configure(a={"url": url, "id": "id", "facts": table}, b={"url": url, "id": "id", "country": "DE"})
    shell("run")
    a, b = csv.DictReader(io.StringIO(shell("export", "--format", "csv", "--field", "price").out))
    assert [a[name] for name in ("raw.price", "price", "title", "longitude", "area")] == [
        *("1.250,50 €", "1250.5", "'=1+1", "-0.5", ""),
    ]
    assert [b[name] for name in NULLS] == [""] * len(NULLS)
    assert (
        shell("export", "b", "--format", "csv")
        .out.splitlines()[0]
        .endswith(",media_type,raw,out_of_view_since")
    )
    assert "facts" not in shell("export", "b").lines[0] | shell("changes", "b").lines[0]


def test_text_that_utf8_cannot_hold_is_exported(shell, site):
    shell.configure(
        a={"url": site.serve("/", rb'[{"id":1,"t":"a\ud800"}]'), "id": "id", "facts": {"title": "t"}}
    )
    shell("run")
    assert shell("export").lines[0]["facts"]["title"] == "a\ud800"


def test_preview_shows_facts_and_fields_and_what_a_country_would_settle(shell, site):
    url = site.serve("/", page_of('<p id="1"><b>New</b> $900</p>', '<p id="2">POA</p>'))
    source = {"connector": "html", "url": url, "records": "p", "id": "@id", "rate": "999/s"}
    source |= {"fields": {"tag": "b"}, "facts": {"price": ".", "area": "."}}
    shell.configure(acme=source)
    result = shell("preview", "acme")
    header, first, second, *rest = result.out.splitlines()
    assert [line.split()[-3:] for line in (header, first, second)] == [
        *(["price", "area", "fields.tag"], ["900", "-", "New"], ["-", "-", "-"]),
    ]
    assert rest[:2] == ["Facts found: price 1/2, area 0/2", "Fields found: tag 1/2"]
    assert "without a country, some records leave these facts unclear: currency." in result.err
    shell.configure(acme=source | {"country": "US"})
    seen = shell("preview", "acme", "--json").json
    assert seen["found"] == {"facts": {"price": 1, "currency": 1, "area": 0}, "fields": {"tag": 1}}
    assert (seen["listings"][0]["facts"], seen["warnings"]) == (NULLS | {"price": 900, "currency": "USD"}, [])


def test_contains_works_in_every_selector_and_looks_into_descendants(shell, site):
    cards = (
        '<div title=":contains(x)"><a href="/1"><b>To let</b></a><i>Tel. 1</i><u>Rent</u><s>900</s></div>',
        '<div><a href="/2">Sold</a></div>',
    )
    source = {"connector": "html", "url": site.serve("/", page_of(*cards)), "rate": "999/s"}
    source |= {"records": "div[title=':contains(x)']:contains('To let')", "id": "a:contains(To let)@href"}
    shell.configure(
        acme=source | {"drop": ['i:contains("Tel.")'], "fields": {"rent": "u:contains(Rent) + s"}}
    )
    shell("run")
    (line,) = shell("export").lines
    assert (line["source_item_id"], line["fields"], "Tel" in line["raw"]) == ("/1", {"rent": "900"}, False)


def test_a_source_without_facts_imports_none_of_the_package(shell, site):
    shell.configure(acme={"url": site.serve("/", rows(2)), "id": "id", "country": "DE"})
    script = (
        "import sys; from collector.cli.main import main; import collector.function.publisher\n"
        "codes = [main(words.split()) for words in ('run', 'preview acme', 'export --format csv', 'changes')]\n"
        "print(codes, [name for name in sys.modules if name.startswith('collector.facts')], file=sys.stderr)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
        == "[0, 0, 0, 0] []\n"
    )


def test_a_users_connector_has_facts_which_are_read_without_its_code(shell):
    module = own_connector(shell, "own", "drop: int = 0")
    shell.configure(acme={"connector": "own", "facts": {"price": "max([rent])"}, "country": "SE", "drop": 7})
    assert shell.spawn("run").code == 0
    module.unlink()
    assert shell("export").lines[0]["facts"] == NULLS | {"price": 900, "currency": "SEK"}
