import json
import re

import pytest

from collector.config.file import load_sources
from collector.connectors.registry import Registry
from collector.model.errors import ConfigError
from collector.model.source import SOURCE_ID
from tests.support.shell import toml

URL = "https://portal.example/{city}"


@pytest.fixture
def load(tmp_path):
    def load(defaults=None, more="", name="portal", **options):
        tables = {
            "defaults": defaults or {},
            f'sources."{name}"': {"connector": "json", "id": "id", **options},
        }
        lines = [
            f"[{title}]\n" + "".join(f"{k} = {toml(v)}\n" for k, v in keys.items())
            for title, keys in tables.items()
        ]
        (tmp_path / "sources.toml").write_text("".join(lines) + more)
        return {source.id: source for source in load_sources(tmp_path / "sources.toml", Registry())}

    return load


def test_each_combination_is_a_source_named_in_order_of_key(load):
    sources = load(url=URL, params={"rooms": "{beds}"}, each={"city": ["berlin", "bad-ems"], "beds": [1, 2]})
    assert sorted(sources) == ["portal.1.bad-ems", "portal.1.berlin", "portal.2.bad-ems", "portal.2.berlin"]
    assert {source.table for source in sources.values()} == {"portal"}


def test_a_slug_that_loses_something_has_a_hash(load):
    cities = ["München", "munchen", "New York", "new-york", "a.b", "東京", "大阪", "", "x" * 80, "x" * 81]
    names = list(load(url=URL, each={"city": cities}))
    assert all(map(SOURCE_ID.fullmatch, names))
    assert [re.sub("[0-9a-f]{8}$", "#", name).removeprefix("portal.") for name in names] == [
        *("munchen-#", "munchen", "new-york-#", "new-york", "a-b-#", "#", "#", "#"),
        *["x" * 48 + "-#"] * 2,
    ]


def test_adding_a_value_to_hundreds_disturbs_no_other(load):
    cities = [f"Town {n}" for n in range(300)]
    before, after = (load(url=URL, each={"city": each}) for each in (cities, ["town-1", *reversed(cities)]))
    assert (len(after), before.items() <= after.items()) == (301, True)


@pytest.mark.parametrize(
    ("key", "written", "headers", "filled"),
    [
        ("url", "https://a.example/{v}?q={v}&{w}", {}, "https://a.example/%22%C3%A9%22%20%26%2F%7Bn%7D?q=%22%C3%A9%22%20%26%2F%7Bn%7D&{w}"),
        ("params", {"q": ["in {v}"], "n{n}": "{n}"}, {}, {"q": ['in "é" &/{n}'], "n2": 2}),
        ("body", {"query": "{ flats {id} }", "at": {"v": "{v}"}}, {}, {"query": "{ flats {id} }", "at": {"v": '"é" &/{n}'}}),
        ("body", '{"v": "{v}", "n": {n}}', {}, '{"v": "\\"é\\" &/{n}", "n": 2}'),
        ("body", "v={v}&n={n}", {}, "v=%22%C3%A9%22+%26%2F%7Bn%7D&n=2"),
        ("body", "<v>{v}</v>", {}, "<v>&quot;é&quot; &amp;/{n}</v>"),
        ("body", "v={v}", {"Content-Type": "text/plain"}, 'v="é" &/{n}'),
    ],
)  # fmt: skip
def test_a_value_is_escaped_for_its_place(load, key, written, headers, filled):
    options = {"url": "https://a.example/{n}/{v}", "method": "POST", "headers": headers, key: written}
    (source,) = load({"each": {"v": ['"é" &/{n}'], "n": [2]}}, **options).values()
    assert source.options[key] == filled


def test_a_value_may_be_part_of_a_host_or_of_a_files_name(load, tmp_path):
    (source,) = load(url="https://{city}.example/", each={"city": ["köln"]}).values()
    assert source.options["url"] == "https://köln.example/"
    (source,) = load(url="{city}.json", each={"city": ["a b"]}).values()
    assert source.options["url"] == (tmp_path / "a b.json").resolve().as_uri()


def test_without_it_braces_are_plain_text_and_a_default_reaches_only_those_that_use_it(load):
    assert load(url=URL)["portal"].options == {"id": "id", "url": URL}
    assert list(load({"each": {"town": ["a"]}}, url=URL)) == ["portal"]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"each": ["a"]}, "each: must be a table"),
        ({"each": {"city": []}}, "each.city: must be a list"),
        ({"each": {"city": "berlin"}}, "each.city: must be a list"),
        ({"each": {"city": [["a"]]}}, "each.city: must be a list"),
        ({"each": {"city": [2, "2"]}}, '"2" is there twice'),
        ({"each": {"cty": ["a"]}}, "{cty} is not in url"),
        ({"each": {"city": ["a/b"]}, "url": "https://{city}.example"}, "cannot be part of the host"),
        ({"each": {"city": list(range(101)), "b": list(range(100))}, "url": URL + "{b}"}, "10,100 sources"),
        ({"each": {"city": ["a"]}, "more": f'[sources."portal.a"]\nconnector="page"\nurl={json.dumps(URL)}'}, "also a name"),
        ({"cron": "0 9 * * *", "every": "1h"}, "cron: it takes the place of every"),
        ({"cron": "0 0 9 * * *"}, "cron: needs five fields"),
        ({"cron": "0 25 * * *"}, "cron: bad hour"),
        ({"cron": "0 0 31 2 *"}, "cron: bad day"),
        ({"cron": "0 0 */20 2 MON#5"}, "cron: no date"),
        ({"timezone": "Berlin"}, 'Did you mean "Europe/Berlin"'),
        ({"timezone": "+01:00"}, "timezone: .* is not the IANA name"),
        ({"timezone": "Europe"}, "timezone: .* is not the IANA name"),
        ({"quota": "50/week"}, "quota: write a whole number"),
        ({"quota": "0/day"}, "quota: write a whole number"),
        ({"quota": 50}, "quota: write a whole number"),
        ({"max_pages": 0}, "max_pages: must be greater"),
        ({"max_pages": True}, "max_pages: must be a whole number"),
        ({"strip": "sid"}, "strip: must be a list"),
        ({"strip": ["?sid="]}, "strip: .* is not the name of a parameter"),
    ],
)  # fmt: skip
def test_a_mistake_is_named(load, options, problem):
    with pytest.raises(ConfigError, match=problem):
        load(**{"url": URL, **options})


def test_a_sources_own_schedule_replaces_a_default_of_the_other_kind(load):
    assert "every" not in load({"every": "1h"}, url=URL, cron="0 9 * * *")["portal"].options
    assert "cron" not in load({"cron": "0 9 * * *"}, url=URL, every="1h")["portal"].options


def test_the_rows_of_a_list_share_its_quota_and_may_have_their_own_period(load, tmp_path):
    (tmp_path / "urls.csv").write_text("url,frequency\nhttps://a.example/1,\nhttps://a.example/2,1h\n")
    more = '[[url_lists]]\nfile = "urls.csv"\nquota = "9/day"\ncron = "0 9 * * *"'
    _, *listed = load(url=URL, more=more).values()
    assert [(x.table, "cron" in x.options) for x in listed] == [
        ("list:urls.csv", True),
        ("list:urls.csv", False),
    ]


def test_a_feed_takes_no_default_id(load):
    more = f'[sources.news]\nconnector = "feed"\nurl = "{URL}"'
    assert "id" not in load({"id": "ref"}, url=URL, more=more)["news"].options
