"""An event is judged when its facts are in, a cut is a real cut, and one flat is one message."""

import pytest

from collector.alerts.standing import unjudged_events
from collector.alerts.stored import stored_alerts
from collector.app.flats import list_flats
from tests.support.alerts import Portal, Receiver, poll, watch
from tests.support.search import ROBOT_CHECK, Search, web_page
from tests.support.site import Reply, in_turn

DETAIL = {"detail": True}


def waits(world):
    return [item.error for item in unjudged_events(world.store, stored_alerts(world.store.archive)["cheap"])]


def test_an_event_waits_for_a_page_that_is_late(world, site, hunt):
    hunter = hunt(world, search := Search(site, 6), DETAIL, include=["balkon"])
    for text in ("Mit Balkon", "Mit Keller"):
        site.serve(
            f"/expose/{search.add().number}", in_turn(Reply(status=404), Reply(status=403), web_page(text))
        )
    hunter.poll(2, minutes=1)
    assert (hunter.sent, waits(world)) == ([], ["its detail page is still to come"] * 2)
    hunter.poll(minutes=6)
    assert (hunter.sent, waits(world)) == ([("new", 5007)], [])


@pytest.mark.parametrize(("unknown", "sent"), [("send", [("new", 5007)]), ("skip", [])])
def test_unknown_decides_once_the_page_is_given_up(local, site, hunt, unknown, sent):
    hunter = hunt(local, search := Search(site, 6), DETAIL, include=["balkon"], unknown=unknown)
    site.serve(f"/expose/{search.add().number}", Reply(status=404))
    hunter.poll(3, hours=2)
    assert hunter.sent == []
    hunter.poll(hours=2)
    assert (hunter.sent, waits(local)) == (sent, [])


def test_what_the_card_settles_does_not_wait(local, site, hunt):
    hunter = hunt(local, search := Search(site, 6), DETAIL, include=["balkon"], price={"max": 1500})
    for flat in (search.add(title="Mit Balkon"), search.add(price=1600)):
        site.serve(f"/expose/{flat.number}", Reply(status=404))
    hunter.poll()
    assert (hunter.sent, waits(local)) == ([("new", 5007)], [])


def test_a_pages_menu_and_its_other_flats_are_not_the_listings_text(local, site, hunt):
    hunter = hunt(local, search := Search(site, 6), DETAIL, exclude=["tausch"])
    similar = '<ul><li><a href="/expose/9001">Tauschwohnung</a> 700 €</li></ul><script>tausch</script>'
    search.add(text=f'Ruhig.</div>{similar}<div title="tausch">'), search.add(text="Nur zum <b>Tausch</b>")
    hunter.poll()
    assert hunter.sent == [("new", 5007)]


def test_filters_read_every_value_of_a_record_but_no_key_markup_or_url(local, site, other_site):
    portal, hook = Portal(site, "acme"), Receiver(other_site)
    watch(local, portal, to=[hook], exclude=["swap"])
    portal.put(1, swap=False, photo="https://a.example/swap.jpg", text='<p class="swap">Bright</p>')
    portal.put(2, tags=[{"name": "Swap only"}]), portal.put(3, text="<p>For a <i>swap</i></p>"), poll(local)
    assert hook.told == [("new", "1")]


def test_flats_wait_while_the_prices_path_is_dead(world, site, hunt):
    hunter = hunt(world, search := Search(site, 6), {"mend": False}, price={"max": 1000})
    search.redesign = lambda markup: markup.replace('class="rent">', 'class="rent" data-x="').replace(
        " €<", '"><'
    )
    search.add(price=2400), search.add(price=800), hunter.poll(2, minutes=5)
    assert (hunter.sent, ["stopped working" in wait for wait in waits(world)]) == ([], [True, True])
    search.redesign = str
    hunter.poll()
    assert (hunter.sent, hunter.hook.bodies[0]["event"]["facts"]["price"]) == ([("new", 5008)], 800)


@pytest.mark.parametrize(
    ("prices", "cuts"),
    [
        ([1000, "auf Anfrage", 900], [(1000, 900)]),
        ([1000, 1100, 1000, 995, 1, 1000, 950, 1000, 950], [(1000, 950)]),
        ([1, 1000, 990], [(1000, 990)]),
        ([99999, 1000], []),
    ],
)
def test_a_cut_is_below_every_real_price(local, site, other_site, prices, cuts):
    portal, hook = Portal(site, "acme"), Receiver(other_site)
    portal.put(2), portal.put(1, price=prices[0])
    watch(local, portal, to=[hook])
    for price in prices[1:]:
        portal.put(1, price=price), poll(local)
    assert [
        (x["event"]["previous_facts"]["price"], x["event"]["facts"]["price"]) for x in hook.bodies
    ] == cuts


@pytest.mark.parametrize("flats", [6, 80], ids=["short", "too long to be read whole"])
def test_a_repost_is_not_sent_and_a_twin_is(world, site, hunt, flats):
    hunter = hunt(world, search := Search(site, flats))
    first = search.add()
    hunter.poll()
    search.let(first), (repost := search.add(house=first.house)), hunter.poll()
    assert hunter.sent == [("new", first.number)]
    twin = search.add(house=repost.house)
    hunter.poll()
    assert hunter.sent == [("new", first.number), ("new", twin.number)]


def test_list_shows_a_repost_once_though_the_old_link_still_answers(local, site, hunt):
    hunter = hunt(local, search := Search(site, 6, gone=web_page("<h1>Wohnung</h1>")))
    search.let(first := search.flats[0]), search.add(house=first.house), hunter.poll()
    flats, total = list_flats(local.store, local.store.sources.all(), print)
    assert (total, "/expose/5007" in [flat.head.source_item_id for flat in flats]) == (6, True)


def test_a_long_street_is_remembered(local, site, other_site):
    portal, rival, hook = Portal(site, "acme"), Portal(site, "rival"), Receiver(other_site, "/topic", "ntfy")
    watch(local, portal, rival, to=[hook])
    portal.put(*range(1, 260)), poll(local)
    sent = len(hook.taken)
    rival.put(1), poll(local)
    assert len(hook.taken) == sent


def test_a_source_is_told_after_an_hour_of_failing_and_not_after_a_sleep(local, site, hunt):
    hunter = hunt(local, search := Search(site, 6))
    search.outage = ROBOT_CHECK
    hunter.poll()
    local.wait(hours=9), local.tick(), local.wait(minutes=3), local.tick()
    assert hunter.health == []
    for _ in range(8):
        local.wait(minutes=10), local.tick()
    search.outage = None
    hunter.poll(2)
    assert hunter.health == ["failing", "healthy"]


def test_sources_that_fail_one_after_another_become_a_digest(local, site, other_site):
    portals, phone = (
        [Portal(site, f"s{number}") for number in range(9)],
        Receiver(other_site, "/topic", "ntfy"),
    )
    watch(local, *portals, to=[phone])
    for portal in portals:
        portal.status = 403
        for _ in range(3):
            local.wait(seconds=1), local.run(portal.name)
    assert len(phone.taken) == 3
    local.wait(minutes=31), local.tick()
    assert [request.headers["Title"] for request in phone.taken[3:]] == ["6 sources have trouble"]


def test_an_alert_that_was_made_under_a_clock_that_ran_ahead_still_sends(local, site, other_site):
    portal, hook = Portal(site, "acme"), Receiver(other_site)
    local.wait(hours=5)
    watch(local, portal, to=[hook])
    local.wait(hours=-5), portal.put(1), local.tick()
    assert hook.told == [("new", "1")]
