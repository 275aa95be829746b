"""drop holds on reading, for what was stored before it was set."""

import pytest

import collector
from tests.support.alerts import Portal, Receiver, poll, watch
from tests.support.site import Reply, in_turn

CARD = "<li id=1><b>{rent}</b> <p>Call <i>555-010{n}</i></p></li>"
CARDS = {"connector": "html", "records": "li", "id": "@id"}
SOURCES = {
    "json": (
        {"id": "id", "link": "agent.url", "facts": {"description": "agent.tel"}},
        '[{{"id": 1, "rent": {rent}, "agent": {{"tel": "555-010{n}", "url": "https://a.example/555-01"}}}}]',
        "agent",
    ),
    "json list": (
        {"id": "id"},
        '[{{"id": 1, "rooms": [{{"rent": {rent}, "tel": "555-010{n}"}}]}}]',
        "rooms[].tel",
    ),
    "csv": ({"connector": "csv", "id": "id"}, "id,rent,Tel\n1,{rent},555-010{n}\n", "tel"),
    "xml": (
        {"connector": "xml", "records": "/all/flat", "id": "@id"},
        "<all><flat id='1'><rent>{rent}</rent><tel>555-010{n}</tel></flat></all>",
        "tel",
    ),
    "cards": (CARDS | {"fields": {"rent": "b", "tel": "i", "note": "p"}}, CARD, "tel"),
    "cards with facts": (CARDS | {"facts": {"price": "b", "description": "p"}}, CARD, "i"),
    "page": ({"connector": "page"}, f"<html><body>{CARD}</body></html>", "i"),
}


def all_that_is_read(shell):
    commands = [
        "export",
        "export --format csv --field @",
        "changes",
        "changes --since 2020-01-01",
        "list --json",
    ]
    results = [shell(*command.split()) for command in commands]
    assert [result.code for result in results] == [0] * len(commands)
    with collector.open(".collector") as store:
        (listing,) = store.listings()
        objects = [listing, listing.detail, *store.changes(), *store.history("acme", listing.source_item_id)]
    return "".join([*(result.out for result in results), *map(repr, objects)])


@pytest.mark.parametrize("kind", SOURCES)
def test_no_command_gives_a_field_that_was_dropped_later(shell, site, kind):
    keys, body, name = SOURCES[kind]
    url = site.serve("/", in_turn(*(body.format(rent=900 - n, n=n).encode() for n in (0, 1))))
    keys = {"url": url, "rate": "1000/s", "track_changes": True, **keys}
    shell.configure(acme=keys)
    shell("run"), shell("run", "--force")
    assert "555-01" in all_that_is_read(shell)
    shell.configure(acme=keys | {"drop": [name]})
    assert shell("apply").code == 0
    assert "555-01" not in all_that_is_read(shell)
    assert "899" in str(shell("changes").lines[1]["diff"])


def test_nor_one_of_a_detail_page(shell, site):
    page = "<html><body><h1>Bright flat</h1><i>555-0100</i></body></html>"
    site.serve("/1", Reply(page.encode(), headers={"Content-Type": "text/html"}))
    keys = {"url": site.serve("/", [{"id": 1, "url": "/1"}]), "id": "id", "link": "url", "rate": "1000/s"}
    shell.configure(acme=keys | {"detail": True})
    shell("run")
    assert "555-01" in all_that_is_read(shell)
    shell.configure(acme=keys | {"detail": {"drop": ["i"]}})
    shell("apply")
    assert "555-01" not in all_that_is_read(shell)
    assert "Bright flat" in shell("export").out


def test_nor_does_a_message_that_was_waiting(local, site, other_site):
    (portal := Portal(site, "acme")).put(1, tel="555-0100")
    watch(local, portal, to=[hook := Receiver(other_site)], on=["changed"])
    hook.trouble = Reply(status=503)
    portal.put(1, tel="555-0101", price=900), poll(local)
    local.define("acme", **portal.keys, drop=["tel"])
    hook.trouble = None
    local.wait(minutes=5), poll(local)
    assert [body["event"]["diff"] for body in hook.bodies] == [{"price": {"old": 1000, "new": 900}}]
