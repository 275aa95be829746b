"""drop keeps fields out of everything stored."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector import Candidate, Connector, Page, register
from collector.config.definition import define
from collector.connectors.registry import Registry
from collector.formats.cutting import cut_json, cut_xml
from collector.model.errors import ConfigError
from collector.model.fields import field_paths
from collector.runtime.budget import Budget
from tests.support.files import ServedFile
from tests.support.world import source_of


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("name", "raw", "kept"),
    [
        ("phone", r'{"a":30.40,"Phone":"5","b":"\u00e9\ud800","phone":6}', r'{"a":30.40,"b":"\u00e9\ud800"}'),
        ("agent.phone", '{"agent":[{"phone":5,"n":1},7,{}],"phone":2}', '{"agent":[{"n":1},7,{}],"phone":2}'),
        ("photos[*].url", '{"photos":[{"url":"x"}]}', '{"photos":[{}]}'),
        ("*.phone", '{"a":{"phone":1},"b":{"phone":2}}', '{"a":{},"b":{}}'),
        ("Tel. no", '{ "tel. no" : "}" , "b" : [ ] }', '{ "b" : [ ] }'),
        ('"@odata.etag"', '{"@odata.etag":1,"@odata.id":2}', '{"@odata.id":2}'),
    ],
)
def test_json_loses_nothing_else(name, raw, kept):
    assert cut_json(raw.encode(), field_paths([name]), set()) == kept.encode()


VALUES = st.recursive(
    st.none() | st.integers() | st.text('"\\,:{}[]é'),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "b", "phone"]), inner),
)


@given(st.dictionaries(st.sampled_from(["a", "phone", "z"]), VALUES), st.sampled_from([None, 1]))
def test_any_object_loses_just_that_key(record, indent):
    kept = cut_json(json.dumps(record, indent=indent).encode(), field_paths(["phone", "a.absent"]), set())
    assert json.loads(kept) == {key: value for key, value in record.items() if key != "phone"}


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("agent/tel", """<p a='>' k:mail="m"><agent>A  </agent><!-- <tel> --><tel/></p>"""),
        ("k:agent", """<p a='>' k:mail="m"><!-- <tel> --><tel/></p>"""),
        (
            "@mail",
            """<p a='>'><agent>A <k:tel><![CDATA[</k:tel>]]><b/></k:tel> </agent><!-- <tel> --><tel/></p>""",
        ),
    ],
)
def test_xml_loses_nothing_else(name, kept):
    raw = b"""<p a='>' k:mail="m"><agent>A <k:tel><![CDATA[</k:tel>]]><b/></k:tel> </agent><!-- <tel> --><tel/></p>"""
    assert cut_xml(raw, field_paths([name]), set()) == kept.encode()


CARDS = {"connector": "html", "records": "li", "id": "@id"}


@pytest.mark.parametrize(
    ("options", "body"),
    [
        ({"id": "id"}, '[{"id":1,"phone":"555-0100","rent":900},{"phone":"555-0100"}]'),
        ({"id": "id"}, '{"id":1,"phone":"555-0100","rent":900}\n{"id":2}\n{"phone":"555-0100\n'),
        ({"connector": "csv", "id": "id"}, "id,Phone,rent\n1,555-0100,900\n2,2,2\n,555-0100,9\n3,555-0100,9,9,9"),
        ({"connector": "xml", "records": "/r/p", "id": "id"}, "<r><p><id>1</id><phone>555-0100</phone><rent>900</rent></p><p><phone>555-0100</phone></p></r>"),
        ({**CARDS, "fields": {"phone": "a", "all": "p"}}, '<li id=1><p>900<a href="tel:555-0100">555-0100</a><li><a>555-0100</a>'),
        ({**CARDS, "drop": ["@data-tel", "b.tel"]}, "<li id=1 data-tel=555-0100>900<b class=tel>555-0100</b><li data-tel=555-0100>"),
    ],
)  # fmt: skip
def test_no_file_holds_a_dropped_value(local, site, tmp_path, options, body):
    for rent in ("900", "850"):
        report = local.collect(
            site, body.replace("900", rent).encode(), **{"drop": ["phone"], "track_changes": True, **options}
        )
    assert (report.changed, report.rejected > 0) == (1, True)
    assert b"850" in everything_in(tmp_path)
    assert b"555-0100" not in everything_in(tmp_path)


def test_no_working_copy_is_made_of_a_file_with_dropped_fields(local, site, tmp_path):
    table = "\n".join(["id,phone,text", *(f"{n},555-0100,{'x' * 100}" for n in range(3500))])
    file = ServedFile(site, table.encode(), ranges=False)
    local.define(connector="csv", url=file.url, id="id", drop=["phone"])
    while local.run_pages(1, budget=Budget(600)).outcome == "unfinished":
        assert b"555-0100" not in everything_in(tmp_path)
    assert (len(local.ids()), local.state().epoch) == (3500, 4)


def test_later_versions_lack_what_was_dropped_since(local, site):
    flats = [{"id": number, "phone": "555-0100"} for number in range(3)]
    local.collect(site, flats, id="id")
    local.collect(site, flats[:2], id="id", drop=["phone"], track_changes=True, track_removals=True)
    assert ([event["type"] for event in local.events()], local.records()[2]) == (
        ["new"] * 3 + ["removed"],
        {"id": 2},
    )


def test_a_name_that_matches_nothing_is_reported(local, site):
    report = local.collect(site, [{"id": 1, "phone": 5}], id="id", drop=["fone", "phone"])
    assert report.warnings == ['drop = "fone" matches nothing in these records. Check its spelling']


def test_records_that_cannot_be_cut_are_not_stored(local):
    page = Page(candidates=[Candidate(id=1, raw="phone: 5", media_type="text/plain")], cursor=None)
    local.script(lambda *_: [page], drop=["phone"])
    assert (local.run().error.kind, local.ids()) == ("config", set())


@pytest.mark.parametrize(
    ("drop", "problem"),
    [(["id"], "also the id"), (["photos[0]"], "does not name a field"), ("phone", "must be a list")],
)
def test_mistakes(drop, problem):
    with pytest.raises(ConfigError, match=f"drop: .*{problem}"):
        define(source_of("acme", {"url": "https://example.com", "id": "id", "drop": drop}), Registry())


@register("has-its-own-drop")
class HasItsOwnDrop(Connector):
    drop: int

    def fetch_new(self, cursor, context):
        yield Page(candidates=[Candidate(id=self.drop, raw={})], cursor=None)


def test_a_connectors_own_key_of_that_name_keeps_its_meaning(local):
    local.define(connector="has-its-own-drop", drop=7)
    assert (local.run().outcome, local.ids()) == ("ok", {"7"})


@pytest.mark.parametrize(
    ("options", "drop", "start", "record", "end"),
    [
        ({"id": "id"}, "agent.phone", "", '{"id":%d,"agent":{"phone":"555"},"rent":900}\n', ""),
        ({"connector": "xml", "records": "/r/p", "id": "@id"}, "a/@tel", "<r>", '<p id="%d"><a tel="555"/><b>900</b></p>', "</r>"),
        (CARDS, "a.tel", "", "<li id=%d>900 <a class=tel>555</a>", ""),
        ({**CARDS, "records": "tr", "fields": {"all": "td"}}, "a", "<table>", "<tr id=%d><td>900 <a>555</a>", ""),
    ],
)  # fmt: skip
def test_a_new_drop_makes_no_change_and_stays_out_of_later_versions(
    local, site, options, drop, start, record, end
):
    def poll(*records, **more):
        return local.collect(
            site,
            "".join([start, *records, end]).encode(),
            track_changes=True,
            track_removals=True,
            **options,
            **more,
        )

    poll(record % 1, record % 2, record % 3)
    report = poll(record % 1, record.replace("900", "850") % 2, drop=[drop])
    assert (report.duplicate, report.changed, report.removed) == (1, 1, 1)
    for listing in local.listings()[1:]:
        assert b"555" not in b"".join(filter(None, [listing.raw, listing.fields, listing.diff]))


def test_a_bad_row_that_only_starts_like_markup_is_withheld(local, site):
    report = local.collect(
        site, b"a,id,phone\nx,1,5\n<b>Hi</b>,2,555,extra", connector="csv", id="id", drop=["phone"]
    )
    assert "555" not in local.rejects(report)[0]["raw"]


def test_a_misspelt_name_is_named_in_every_run_among_any_number_of_other_warnings(local):
    def pages(cursor, context):
        for page in range(int(cursor or 0), 3):
            warnings = [f"{letter * 9} {page}" for letter in "abcdefghijklmnopqrstuvwxyz"]
            record = {"id": page, "phone": "555"} | ({"fax": "555"} if page == 0 else {})
            yield Page(candidates=[Candidate(id=page, raw=record)], cursor=str(page + 1), warnings=warnings)

    local.script(pages, drop=["phnoe", "fax"])
    for report in [local.run_pages(1), local.run(), local.run()]:
        assert [warning.split('"')[1] for warning in report.warnings if "drop" in warning] == ["phnoe"]


def test_a_misspelt_selector_is_named(local, site):
    report = local.collect(site, b"<li id=1><b class=tel>555</b></li>", **CARDS, drop=["b.tle"])
    assert 'drop = "b.tle" matches nothing' in report.warnings[0]


@pytest.mark.parametrize(
    ("options", "body"),
    [
        ({"id": "id", "link": "agent.urls[0]"}, '[{"id":1,"agent":{"urls":["/555"]}}]'),
        ({"connector": "xml", "records": "/r/p", "id": "id", "link": "agent/@url"}, '<r><p><id>1</id><agent url="/555"/></p></r>'),
        ({**CARDS, "link": "a@href", "drop": ["p.agent"]}, '<li id=1><p class=agent><a href="/555">A</a></p></li>'),
    ],
)  # fmt: skip
def test_a_link_within_a_dropped_field_goes_with_it(local, site, options, body):
    local.collect(site, body.encode(), **{"drop": ["agent"], **options})
    assert [listing.url for listing in local.listings()] == [None]
