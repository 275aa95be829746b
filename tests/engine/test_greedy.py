"""Sources that would take all the memory or time, or that kill the process."""

import threading
import time
from dataclasses import replace

import pytest
from msgspec import structs

from collector import Candidate, Page
from collector.formats.html_limits import parse_page
from collector.model.deadline import Deadline
from collector.model.errors import ConfigError, OutOfTime, SourceError
from collector.model.limits import MB
from collector.model.memory import Allowance, Memory, megabytes_available
from collector.state.rows import update
from tests.support.editions import CARDS


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize(
    ("options", "parts"),
    [
        (
            {"connector": "xml", "records": "/r/p"},
            (b"<r><p><id>1</id>", b"<a>%b</a>" % (b"x" * 14), 510_000, b"</p></r>"),
        ),
        ({"connector": "json"}, (b'{"id":1}\n{"id":2,"a":[', b"{}, ", 3_000_000, b"{}]}\n")),
        ({"connector": "csv"}, (b"id,a\n" + b"1,2\n" * 200 + b"2,", b"abc,", 3_000_000, b"\n")),
    ],
    ids=["xml", "lines", "csv"],
)
def test_a_streamed_record_of_over_a_million_parts_is_refused_unparsed(local, site, options, parts):
    start, part, times, end = parts
    error = local.collect(site, start + part * times + end, id="id", **options).error
    assert (error.kind, "1,000,000" in error.message) == ("limit", True)


def test_a_reply_of_millions_of_objects_is_refused_unparsed(local, site):
    error = local.collect(site, b"[" + b"{}," * 2_000_000 + b"{}]", id="id").error
    assert (error.kind, "2,000,000 tags or objects" in error.message) == ("limit", True)


def test_a_large_reply_waits_for_room_and_a_small_one_does_not():
    memory, large = Memory(256), b"[" + b" " * 15 * MB
    first, second, small = (Allowance(memory, Deadline(0.2)) for _ in range(3))
    first.parse(large)
    small.parse(b"[]")
    with pytest.raises(OutOfTime):
        second.parse(large)
    first.release()
    second.parse(large)


def test_more_large_replies_than_there_are_places_all_finish(local, site):
    local.runtime = replace(local.runtime, memory=Memory(128))
    url = site.serve("/", b'[{"id":1}' + b" " * 3 * MB + b"]")
    local.define_all({f"s{n}": {"url": url, "id": "id"} for n in range(8)})
    assert local.tick(60).totals["new"] == 8


def test_where_the_amount_comes_from():
    function = {"AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "512"}
    assert [megabytes_available(each) for each in (function, function | {"COLLECTOR_MEMORY_MB": "300"})] == [
        512,
        300,
    ]
    assert megabytes_available({}) >= 128
    with pytest.raises(ConfigError, match="COLLECTOR_MEMORY_MB"):
        megabytes_available({"COLLECTOR_MEMORY_MB": "1GB"})


@pytest.mark.parametrize(
    "markup",
    [
        "".join(f'<p class=card><font id="f{n}">Flat</p>' for n in range(6000)),
        "<p>" + "".join(f'<b id="{n}">' for n in range(150)) + "<p class=card>x" * 20_000,
        f'<p><i title="{"x" * 100_000}">' + "<p class=card>x" * 5000,
        "<x-flat class=card>Flat" * 1200 + "</html>",
    ],
    ids=["many unclosed tags", "a few, in many blocks", "a long one", "cards in cards"],
)
def test_a_small_page_that_would_grow_is_refused(local, site, markup):
    assert (
        local.collect(site, markup.encode(), connector="html", records=".card", id="@id").error.kind
        == "limit"
    )


@pytest.mark.parametrize(
    "card",
    ["<font id={}>Flat</p><table><td>900</table>", '<font title="<{}">Flat</p>'],
    ids=["a table between them", "a bracket in an attribute"],
)
def test_unclosed_tags_are_counted_past(local, site, card):
    markup = "<div>" + "".join(f"<p class=card>{card.format(n)}" for n in range(1200))
    local.define(url=site.serve("/", f"{markup}</html>".encode()), **CARDS)
    assert "200 levels" in local.run().error.message


@pytest.mark.parametrize("case", [str.lower, str.upper])
@pytest.mark.parametrize(
    "name", ["b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u"]
)
def test_every_tag_that_a_parser_copies_is_counted(name, case):
    with pytest.raises(SourceError, match="unclosed tags"):
        parse_page((f'<p><{case(name)} title="{"x" * 100_000}">' + "<p>x" * 2000).encode())


def test_old_markup_with_unclosed_tags_is_read(local, site):
    rows = "".join(f'<tr class=card data-id={n}><td><font color="#{n:06}"><b>900' for n in range(2000))
    local.define(url=site.serve("/", f"<html><table>{rows}</table></html>".encode()), **CARDS)
    assert local.run().new == 2000


def test_a_pattern_that_backtracks_fails_its_source(local, site):
    sitemap = f"<urlset><url><loc>{site.url}/{'a' * 60}!</loc></url></urlset>".encode()
    error = local.collect(site, sitemap, connector="sitemap", match=r"/(a|aa|a+\B)+\1\d").error
    assert (error.kind, error.message.startswith("match took over the limit")) == ("limit", True)


def died_running(world, *names):
    for name in names:
        update(
            world.store.states,
            world.state(name),
            lambda state: structs.replace(
                state, lease_token="dead.1", lease_until=world.now(), status="in_progress"
            ),
        )


def test_suspects_run_one_at_a_time_after_the_others(either):
    running, seen, lock = set(), [], threading.Lock()

    def fetch(cursor, context):
        with lock:
            running.add(context.source_id)
        time.sleep(0.05)
        with lock:
            seen.append(sorted(running))
            running.remove(context.source_id)
        yield Page(candidates=[Candidate(id=1, raw={})], cursor=None)

    for name in "abcxy":
        either.script(fetch, name)
    died_running(either, *"abc")
    assert either.tick().totals["new"] == 5
    assert sorted(seen[2:]) == [["a"], ["b"], ["c"]]
    assert not any(state.has_crashed or state.stalls for state in either.store.states.all())


KILLER = """
import os, signal, time
from collector import Candidate, Connector, Page, register

@register("flaky")
class Flaky(Connector):
    kills: bool = False

    def fetch_new(self, cursor, context):
        time.sleep(0.1 if self.kills else 0.3)
        if self.kills:
            os.kill(os.getpid(), signal.SIGKILL)
        yield Page(candidates=[Candidate(id=1, raw={})], cursor=None)
"""


def test_the_source_that_kills_the_process_fails_and_no_other_does(shell):
    (folder := shell.folder / "collector_fn/connectors").mkdir(parents=True)
    (folder / "flaky.py").write_text(KILLER)
    shell.configure(**{name: {"connector": "flaky", "kills": name == "b"} for name in "abc"})
    assert [shell.spawn("run").code for _ in range(4)] == [-9, -9, -9, 2]
    statuses = shell("status", "--json").json
    assert [(each["health"], each["last_status"]) for each in statuses] == [
        ("healthy", "ok"), ("failing", "error"), ("healthy", "ok")
    ]  # fmt: skip
    assert "the process died" in statuses[1]["last_error"]
