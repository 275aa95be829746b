"""Detail pages as the commands and the Python API show, erase and copy them."""

import csv
import io
import os

import pyarrow.parquet as pq

import collector
from collector.stores.locations import open_location
from tests.details.portal import FACTS, flat_page
from tests.support.site import Reply


def prices(shell):
    return [
        (event.get("previous_facts", {}).get("price"), event["facts"]["price"])
        for event in shell("changes").lines
    ]


def poll(shell, portal, page, **record):
    portal.offer(1, page, **record)
    assert shell("run", "--force").code == 0


def files():
    store = open_location(os.environ.get("COLLECTOR_STORE", ".collector"))
    try:
        return len(store.archive.names("details/acme"))
    finally:
        store.close()


def test_every_way_of_reading_has_the_pages_facts(anywhere, portal):
    shell = anywhere
    portal.offer(1, rent=1000)
    portal.offer(2, Reply(status=410))
    shell.configure(acme=portal.source())
    assert (shell("apply").code, shell("run").code) == (0, 0)
    first, second = shell("export").lines
    assert (set(first["detail"]), second["detail"]) == ({"url", "fetched_at", "raw"}, None)
    assert (first["detail"]["url"], first["detail"]["raw"]) == (first["url"], flat_page().body.decode())
    facts = {name: value for name, value in first["facts"].items() if value}
    terms = {"price": 1000, "currency": "EUR", "period": "month", "monthly_price": 1000}
    assert facts == {"description": "Bright", "area": 50, "price_per_area": 20, **terms}
    assert "raw" not in shell("export", "--no-raw").lines[0]["detail"]
    assert shell("changes").lines[0]["facts"] == first["facts"]
    assert shell("changes", "--since", "2020-01-01").lines[0]["facts"] == first["facts"]
    assert shell("list", "--sort", "area", "--json").json[0]["facts"] == first["facts"]
    assert next(csv.DictReader(io.StringIO(shell("export", "--format", "csv").out)))["area"] == "50"
    shell("export", "--output", "flats.parquet")
    assert pq.read_table("flats.parquet")["description"].to_pylist() == ["Bright", None]
    with collector.open(os.environ.get("COLLECTOR_STORE", ".collector")) as store:
        one, two = store.listings()
        assert (one.facts.as_dict(), one.detail["raw"], two.detail) == (
            first["facts"],
            first["detail"]["raw"],
            None,
        )
        assert store.history("acme", 1)[0].detail == one.detail


def test_a_source_needs_no_facts_of_its_own_and_one_with_no_detail_has_no_such_field(shell, portal):
    portal.offer(1)
    bare = {key: value for key, value in portal.source().items() if key != "facts"}
    shell.configure(acme=bare, plain=bare | {"detail": False}, whole=bare | {"detail": True})
    shell("run")
    acme, plain, whole = shell("export").lines
    assert acme["facts"]["price"] == 1200
    assert [{"facts", "detail"} & set(line) for line in (plain, whole)] == [set(), {"detail"}]


def test_a_cut_that_only_the_pages_show_is_a_cut(shell, portal):
    shell.configure(acme=portal.source())
    poll(shell, portal, flat_page("1200 €"), edited=1)
    poll(shell, portal, Reply(status=410), edited=2)
    poll(shell, portal, flat_page("1100 €"), edited=3)
    assert prices(shell) == [(None, 1200), (1200, 1200), (1200, 1100)]
    assert shell("list", "--json").json[0]["first_price"] == 1200


def test_a_cards_price_is_never_compared_with_a_pages(shell, portal):
    shell.configure(acme=portal.source())
    poll(shell, portal, flat_page("1200 €"))
    poll(shell, portal, flat_page("1200 €"), rent=1000)
    assert shell("list", "--json").json[0]["first_price"] == 1000
    poll(shell, portal, flat_page("900 €"))
    assert prices(shell) == [(None, 1200), (None, 1000), (1000, None)]
    assert shell("list", "--json").json[0]["first_price"] == 1200


def test_mending_a_path_mends_stored_pages_and_blanking_one_is_warned_of(shell, portal):
    shell.configure(acme=portal.source(detail={"facts": {"description": ".wrong"}}))
    poll(shell, portal, flat_page())
    shell.configure(acme=portal.source())
    shell("run", "--force")
    assert (shell("export").lines[0]["facts"]["description"], portal.fetches(1)) == ("Bright", 1)
    shell.configure(acme=portal.source(detail=True))
    assert "this edit blanks description for 1" in shell("apply").err


def test_purge_erases_the_pages(anywhere, portal):
    for number in (1, 2, 3):
        portal.offer(number)
    anywhere.configure(acme=portal.source())
    anywhere("apply")
    anywhere("run")
    assert (files(), anywhere("purge", "acme", "1").code, files()) == (3, 0, 2)
    assert (anywhere("purge", "acme", "--yes").code, files()) == (0, 0)


def test_copy_carries_the_pages_there_and_back(shell, portal, stack):
    shell.configure(acme=portal.source())
    for rent in (1200, 1100):
        poll(shell, portal, flat_page(f"{rent} €"), edited=rent)
        assert shell("copy", ".collector", stack).code == 0
    assert shell("copy", stack, "back").code == 0
    for command in ("export", "changes"):
        assert (
            shell(command).out
            == shell(command, "--store", stack).out
            == shell(command, "--store", "back").out
        )
    assert shell("run", "--force", "--store", "back").code == 0
    assert (prices(shell)[-1], portal.fetches(1)) == ((1200, 1100), 2)


def test_preview_tries_the_first_page_and_stores_nothing(shell, portal):
    portal.offer(1)
    portal.offer(2)
    shell.configure(acme=portal.source(detail={"facts": FACTS | {"city": ".town"}, "drop": [".contakt"]}))
    result = shell("preview", "acme")
    assert f"First detail page: {portal.site.url}/flat/1" in result.out
    assert "detail.facts.description: Bright\ndetail.facts.city: -\n" in result.out
    assert 'detail.drop = ".contakt" matches nothing' in result.err
    assert (portal.fetches(2), (shell.folder / ".collector").exists()) == (0, False)
    portal.offer(1, Reply(status=404))
    document = shell("preview", "acme", "--json").json
    assert (document["detail"], "answered 404" in document["warnings"][-1]) == (None, True)


def test_run_and_status_tell_of_pages_that_fail(shell, portal):
    portal.offer(1)
    portal.offer(2, Reply(status=404))
    portal.offer(3, Reply(status=410))
    shell.configure(acme=portal.source())
    result = shell("run")
    assert (result.code, "1 detail page fetched" in result.out) == (0, True)
    assert "1 detail page given up" in result.err
    for command in (["status"], ["status", "acme"]):
        assert "detail pages: 1 waiting, 1 given up. http" in shell(*command).out
        (status,) = shell(*command, "--json").json
        assert [failure["key"] for failure in status["detail"].pop("failures")] == ["3", "2"]
        assert status["detail"] == {"fetched": 1, "waiting": 1, "failing": 1, "given_up": 1}
    shell("purge", "acme", "2", "3")
    assert "detail pages" not in shell("status").out


def test_a_copy_goes_on_with_the_pages_that_wait(shell, portal):
    portal.offer(1)
    portal.offer(2)
    shell.configure(acme=portal.source(quota="3/month"))
    shell("run")
    assert (shell("copy", ".collector", "there").code, len(portal.site.requests)) == (0, 3)
    shell.configure(acme=portal.source())
    shell("run", "--store", "there")
    assert [bool(line["detail"]) for line in shell("export", "--store", "there").lines] == [True, True]
    assert (portal.fetches(1), portal.fetches(2)) == (1, 1)
