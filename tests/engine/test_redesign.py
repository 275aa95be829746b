"""A source that changes its layout, and the mend."""

import pytest

from collector import Candidate, Page
from tests.support.editions import flats
from tests.support.site import Reply, in_turn

CARDS = {"connector": "html", "records": ".card", "id": "a@href", "link": "a@href", "rate": "1000/s"}


def portal(count=10, card="card", price="price", rent=900, head="<title>Flats in Lyon</title>"):
    cards = "".join(
        f'<div class={card}><a href="/{n}">Flat</a><b class={price}>{rent}</b></div>' for n in range(count)
    )
    return f"<!doctype html>{head}{cards}".encode()


@pytest.mark.parametrize(
    ("later", "kind"),
    [
        (portal(card="tile"), "shape"),
        (portal(card="tile", head="<title>New!</title><link rel=stylesheet href=a.css>"), "shape"),
        (portal(30, card="tile", head="<title>All new</title>"), "shape"),
        (b"<title>Just a moment</title><script src=/challenge.js></script><a href=/help>Help</a>", "blocked"),
    ],
    ids=["its title", "its style sheet", "its many links", "a challenge"],
)
def test_a_page_with_no_cards_is_known_by(local, site, later, kind):
    first = portal(head="<title>Flats in Lyon</title><link rel=stylesheet href=a.css>")
    local.collect(site, in_turn(first, later), **{key: CARDS[key] for key in CARDS if key != "rate"})
    assert local.run().error.kind == kind


def test_a_dead_field_fails_the_source_makes_no_event_and_comes_back_with_its_mend(either, site):
    source = CARDS | {"url": site.serve("/", Reply(portal(), headers={"ETag": '"1"'})), "track_changes": True}
    either.define(**source, fields={"price": ".price"})
    either.run()
    redesigned = Reply(portal(11, price="cost", rent=800), headers={"ETag": '"2"'})
    site.serve(
        "/", lambda request: Reply(status=304) if request.headers["If-None-Match"] == '"2"' else redesigned
    )
    reports = [either.run() for _ in range(2)]
    assert [(each.error.kind, each.new, each.changed) for each in reports] == [
        ("shape", 1, 0),
        ("shape", 0, 0),
    ]
    assert ('"fields.price"' in reports[0].error.message, either.state().streak.runs) == (True, 2)
    either.define(**source, fields={"price": ".cost"})
    assert (either.run().changed, either.status().health) == (10, "healthy")
    assert either.events()[1]["diff"] == {"price": {"old": "900", "new": "800"}}
    assert either.story("/10") == ["new"]


def test_taking_a_dead_field_out_mends_it_too(local, site):
    source = CARDS | {"url": site.serve("/", in_turn(portal(), portal(price="cost")))}
    local.define(**source, fields={"price": ".price"})
    assert [local.run().outcome for _ in range(2)] == ["ok", "error"]
    local.define(**source)
    assert local.run().outcome == "ok"


def test_a_field_that_few_had_or_that_a_few_records_lack_is_not_dead(local):
    def page(*values):
        return [
            Page(
                candidates=[Candidate(id=n, raw="", fields={"a": x}) for n, x in enumerate(values)],
                cursor=None,
            )
        ]

    pages = [
        page(1, *[None] * 11),
        page(*[None] * 12),
        page(*[1] * 12),
        page(*[None] * 9),
        page(*[None] * 10),
    ]
    local.script(lambda *_: pages.pop(0))
    assert [local.run().outcome for _ in range(5)] == ["ok"] * 4 + ["error"]


def test_a_link_can_die(local, site):
    before, after = ([{"id": n, key: f"/{n}"} for n in range(5)] for key in ("url", "href"))
    local.collect(site, in_turn(before, after), id="id", link="url")
    assert '"link"' in local.run().error.message


def keyed(key, numbers):
    return [
        {key: number, "rank": position, "url": f"/flat/{number}"} for position, number in enumerate(numbers)
    ]


def test_an_id_that_has_moved_can_be_followed_past_a_page_of_new_listings(world, site):
    pages = {"1": keyed("id", range(10))}
    source = {
        "url": site.serve("/", lambda request: pages.get(request.query["page"], [])),
        "paging": {"kind": "page"},
    }
    world.define(**source, id="id")
    world.run()
    pages |= {"1": keyed("ref", range(50, 60)), "2": keyed("ref", range(10))}
    world.define(**source, id="ref")
    report = world.run()
    assert (report.new, report.duplicate, world.state().ids.check) == (10, 10, None)


@pytest.mark.parametrize(
    ("later", "path"),
    [
        (keyed("id", range(9, -1, -1)), "rank"),
        (keyed("ref", range(100, 110)), "ref"),
        ([{"ref": 9 - n, "url": f"/flat/{n}"} for n in range(10)], "ref"),
    ],
    ids=["another field", "other ids", "the same ids for other flats"],
)
def test_an_id_that_gives_other_ids_stores_nothing_until_it_is_put_back(local, site, later, path):
    first = keyed("id", range(9, -1, -1))
    source = {"url": site.serve("/", first), "link": "url", "track_changes": True}
    local.define(**source, id="id")
    local.run()
    site.serve("/", later)
    local.define(**source, id=path)
    assert [local.run().error.kind for _ in range(2)] == ["config"] * 2
    local.reset()
    assert (local.run().error.kind, len(local.events())) == ("config", 10)
    site.serve("/", first)
    local.define(**source, id="id")
    assert local.run().duplicate == 10


def test_a_new_id_path_that_found_something_else_in_the_old_layout(local, site):
    def page(card):
        return "".join(f"<div class=card>{card.format(n)}</div>" for n in range(10)).encode()

    before = page("<a href=/photos/{0}.jpg>Photo</a><a class=title href=/flat/{0}>Flat</a>")
    source = {"connector": "html", "records": ".card", "url": site.serve("/", before), "rate": "1000/s"}
    local.define(**source, id="a.title@href")
    local.run()
    local.define(**source, id="a@href")
    assert local.run().error.kind == "config"
    site.serve("/", page("<a href=/flat/{0}>Flat</a>"))
    assert (local.run().duplicate, local.state().ids.check) == (10, None)


def test_writing_out_a_default_id_is_no_edit(local, site):
    source = {"connector": "reso", "url": site.serve("/", {"value": [{"ListingKey": "a"}]}), "rate": "1000/s"}
    local.define(**source)
    local.run()
    site.serve("/", {"value": [{"ListingKey": "b"}]})
    local.define(**source, id="ListingKey")
    assert (local.run().new, local.listings()[1].backfill) == (1, False)


def test_a_run_that_starts_in_the_middle_of_an_apply_does_not_vouch_for_the_new_id(local, site, monkeypatch):
    url, put = site.serve("/", keyed("id", range(100, 110))), local.store.sources.put
    local.define(url=url, id="id")
    local.run()
    with monkeypatch.context() as patch:
        patch.setattr(local.store.sources, "put", lambda source: local.run() and put(source))
        local.define(url=url, id="rank")
    assert (local.run().outcome, len(local.ids())) == ("error", 10)


def test_an_id_may_be_anything_while_there_are_no_listings(local, site):
    local.define(url=site.serve("/", flats(2)), id="rent")
    local.define(url=site.url, id="id")
    assert local.run().new == 2


def test_listings_stored_while_a_field_was_dead_get_it_back_with_no_tracking(shell, site):
    for markup, path in [
        (portal(5), ".price"),
        (portal(6, price="cost"), ".price"),
        (portal(6, price="cost"), ".cost"),
    ]:
        shell.configure(acme=CARDS | {"url": site.serve("/", markup), "fields": {"price": path}})
        shell("run", "--force")
    assert [line["fields"] for line in shell("export").lines] == [{"price": "900"}] * 6
