"""Searches as `add` sets them up: what is out of view, what is new, and how much a poll reads."""

import pytest

from collector.runtime.budget import Budget
from collector.stores.absences import out_of_view
from tests.support.search import HTML, ROBOT_CHECK, Hunter, Search, web_page
from tests.support.site import Reply


def hidden(world):
    return sorted(int(x.key.rpartition("/")[2]) for _, x in out_of_view(world.store.entries, "acme").scan())


def pages_read(search):
    numbers = [int(request.query.get("seite", 1)) for request in search.site.requests_to("/mieten")]
    search.site.requests.clear()
    return numbers


# Out of view


def test_a_flat_that_slides_off_is_out_of_view_until_its_link_is_gone(world, site, hunt):
    hunter = hunt(world, search := Search(site, 20, cap=20))
    oldest = search.flats[-1]
    search.add(), hunter.poll(3)
    assert (hidden(world), search.asked(oldest), hunter.events) == ([5001], 1, [("new", 5021)])
    search.let(oldest), hunter.poll(hours=7)
    assert (hidden(world), hunter.events) == ([], [("new", 5021), ("removed", 5001)])


def test_a_link_is_asked_ever_more_rarely_and_then_not_at_all(local, site, hunt):
    hunter = hunt(local, search := Search(site, 10, cap=10))
    oldest = search.flats[-1]
    search.add(), hunter.poll(30, days=2)
    asked = search.asked(oldest)
    hunter.poll(3, weeks=1)
    assert (5 < asked < 10, search.asked(oldest), hidden(local)) == (True, asked, [5001])


def test_one_that_comes_back_into_view_is_no_event(local, site, hunt):
    hunter = hunt(local, search := Search(site, 60, cap=60))
    search.add(), hunter.poll(days=1)
    assert hidden(local) == [5001]
    search.flats.insert(0, search.flats.pop()), hunter.poll()
    assert (hidden(local), hunter.events) == ([], [("new", 5061)])


def redirect(to):
    return Reply(b"", 302, {"Location": to})


@pytest.mark.parametrize(
    ("reply", "is_removed"),
    [
        (Reply(b"", 410), True),
        (redirect("/"), True),
        (redirect("/mieten?weg=1"), True),
        (redirect("/suche/leipzig"), True),
        (web_page("<p>Diese Anzeige ist leider nicht mehr verfügbar.</p>"), True),
        (web_page("<div class='alert'>This property has been <b>removed</b> by the agent.</div>"), True),
        (web_page("<h1>Cette annonce n'est plus disponible</h1>"), True),
        (web_page("<h1>Flat</h1><p hidden>This listing is no longer available</p>"), False),
        (web_page("<h1>Flat</h1><label>Anzeige ist nicht mehr aktuell</label>"), False),
        (web_page("<h1>Flat</h1><p>Tell us if this property is no longer available.</p>"), False),
        (web_page("<section>Sorry, this flat is now let. Why not try a new search?</section>"), True),
        (web_page("<h1>Annuncio scaduto</h1>"), True),
        (redirect("/mieten?redirect_reason=gone"), True),
        (redirect("/404.html"), True),
        (web_page("<h1>404 Elm Street</h1><p>The flat has been let to one tenant for years.</p>"), False),
        (web_page("<h1>Flat</h1><p>Der alte Teppich in der Wohnung wurde entfernt.</p>"), False),
        (web_page("<h1>Flat</h1><li><a href='/expose/5002'>Loft</a>Wohnung bereits vermietet</li>"), False),
        (web_page("<h1>Page unavailable</h1>"), False),
        (redirect("/login?next=/"), False),
        (ROBOT_CHECK, False),
        (Reply(ROBOT_CHECK.body, 200, HTML), False),
        (Reply(b"", 500), False),
    ],
)
def test_what_a_link_must_say_for_a_removal(local, site, hunt, reply, is_removed):
    for path in ("/", "/login", "/suche/leipzig", "/404.html"):
        site.serve(path, web_page("<h1>Willkommen</h1>"))
    hunter = hunt(local, search := Search(site, 8, gone=reply))
    search.let(search.flats[3]), hunter.poll()
    assert (hunter.events, hidden(local)) == (([("removed", 5005)], []) if is_removed else ([], [5005]))


def test_links_keep_to_robots_txt_and_the_quota(local, site, hunt):
    site.serve("/robots.txt", b"User-agent: *\nDisallow: /expose/5001")
    hunter = hunt(local, search := Search(site, 12, per_page=12), {"quota": "6/day"})
    del search.flats[-6:]
    hunter.poll()
    asked = [request.path for request in site.requests if request.path.startswith("/expose/")]
    assert ("/expose/5001" in asked, len(site.requests)) == (False, 4)
    hunter.poll(3, days=1), local.tick()
    assert hunter.events == [("removed", number) for number in range(5002, 5007)]


def test_links_outlast_a_stop(world, site, hunt):
    hunter = hunt(world, search := Search(site, 8))
    budget, gone = Budget(), search.gone
    for flat in search.flats[2:5]:
        search.let(flat)
        site.serve(f"/expose/{flat.number}", lambda request: budget.deadline.cancel() or gone)
    world.tick(budget=budget, force=True)
    assert len(hunter.events) < 3
    world.wait(minutes=1), world.tick()
    assert len(hunter.events) == 3


def test_what_falls_outside_an_edited_filter_is_not_removed_even_from_a_whole_api(local, site):
    url = site.serve(
        "/", lambda request: [{"id": n, "rent": 900} for n in range(int(request.query.get("from", 1)), 8)]
    )
    keys = {"id": "id", "facts": {"price": "rent"}, "track_removals": True}
    local.define(url=url, **keys), local.run()
    local.define(url=url, params={"from": 3}, **keys)
    assert [local.run().removed for _ in range(4)] == [0] * 4


def test_an_api_that_keeps_its_length_is_a_window_until_it_gets_shorter(local, site):
    numbers = list(range(1, 18))
    local.define(
        url=site.serve("/", lambda _: [{"id": n, "rent": 900} for n in numbers]),
        id="id",
        facts={"price": "rent"},
    )
    local.run()
    numbers[:] = [*numbers[1:], 18]
    assert ([local.run().removed for _ in range(3)], local.events()[-1]["backfill"]) == ([0, 0, 0], True)
    numbers.remove(9)
    assert local.run().removed == 2


def watch_api(world, site, numbers, *, around=(), **keys):
    """Polls once an API that lists `numbers`, and returns what polls it again and gives the news so far."""

    def reply(request):
        return {"items": [{"id": n, "rent": 900, "url": f"/flat?id={n}"} for n in numbers], **dict(around)}

    def poll():
        world.run()
        return sorted((x["type"], x["source_item_id"]) for x in world.events() if not x["backfill"])

    site.serve("/", reply), site.serve("/flat", web_page("<h1>Flat</h1>"))
    world.define(url=site.url, records="items", id="id", facts={"price": "rent"}, rate="1000/s", **keys)
    poll()
    return poll


@pytest.mark.parametrize(("gone", "is_removed"), [(1, False), (7, True)])
def test_an_api_that_fills_up_is_capped_if_it_pushes_out_its_oldest(local, site, gone, is_removed):
    poll = watch_api(local, site, numbers := list(range(13, 0, -1)))
    numbers[:] = [n for n in range(16, 0, -1) if n != gone]
    assert (("removed", str(gone)) in poll()) is is_removed


def test_a_capped_api_that_is_one_short_does_not_remove_all_that_slid_off(local, site):
    poll = watch_api(local, site, numbers := list(range(20, 0, -1)), link="url")
    numbers[:] = range(26, 6, -1)
    poll(), numbers.pop(), poll()
    assert {kind for kind, _ in poll()} == {"new"}


def test_a_file_that_is_as_long_as_its_limit_is_a_window(local, site):
    for numbers in ((3, 2, 1), (4, 3, 2)):
        url = site.serve("/", "".join(["id,rent\n", *(f"{n},900\n" for n in numbers)]).encode())
        local.define(connector="csv", url=f"{url}?$limit=3", id="id", facts={"price": "rent"}), local.run()
    assert local.active() == {"1", "2", "3", "4"}


def test_rows_that_a_stray_quote_hides_are_not_removed(local, site):
    for table in (b'1,a,900\n2,b,900\n3,c,900\n4,d",900\n', b'1,"a,900\n2,b,900\n3,c,900\n4,d",900\n'):
        local.collect(site, b"id,name,rent\n" + table, connector="csv", id="id", facts={"price": "rent"})
    assert len(local.active()) == 4


@pytest.mark.parametrize(
    ("flag", "removed", "health"), [("complete", 1, "healthy"), ("has_more", 0, "partial")]
)
def test_a_flag_that_never_changes_stops_no_removal_in_silence(local, site, flag, removed, health):
    items = [{"id": n} for n in range(30)]
    url = site.serve("/", lambda _: {"items": items, flag: flag == "has_more"})
    local.define(url=url, records="items", id="id", track_removals=True), local.run()
    del items[4]
    assert (sum(local.run().removed for _ in range(3)), local.status().health) == (removed, health)


def test_a_file_on_disk_is_whole_and_asks_no_link(local, site, tmp_path):
    file, rows = tmp_path / "flats.csv", [f"{n},900,{site.url}/{n}\n" for n in range(9)]
    file.write_text("id,rent,link\n" + "".join(rows))
    (
        local.define(connector="csv", url=file.as_uri(), id="id", link="link", facts={"price": "rent"}),
        local.run(),
    )
    file.write_text("id,rent,link\n" + "".join(rows[1:]) + "10,900,\n")
    assert (local.run().removed, site.requests) == (1, [])


def test_a_feeds_item_is_removed_once_its_link_is_gone(local, site):
    def feed(*numbers):
        items = "".join(
            f"<item><title>Flat, 900 €</title><link>{site.url}/{n}</link></item>" for n in numbers
        )
        return f"<rss><channel>{items}</channel></rss>".encode()

    site.serve("/1", web_page("<h1>Flat</h1>"))
    for numbers in ((3, 2, 1), (5, 4, 3)):
        local.collect(site, feed(*numbers), connector="feed", facts={"price": "title"})
    assert local.ids() - local.active() == {f"{site.url}/2"}


# New means new


@pytest.mark.parametrize(("first", "then"), [({"max_pages": 2}, {"max_pages": 5}), ({"paging": None}, {})])
@pytest.mark.parametrize("arrivals", [1, 25])
def test_what_more_pages_uncover_is_backfill(local, site, tmp_path, other_site, first, then, arrivals):
    hunter = Hunter(local, search := Search(site, 70), tmp_path, other_site)
    paging = hunter.keys["paging"]
    hunter.edit(**first), hunter.poll()
    search.let(search.flats[2])
    new = [("new", search.add().number) for _ in range(arrivals)]
    hunter.edit(paging=paging, **then), hunter.poll()
    assert (hunter.sent, len(local.ids()) > 45) == (new, True)


def test_what_a_wider_search_uncovers_is_backfill(local, site, hunt):
    search = Search(site, 40)
    hunter = hunt(local, search, {"url": f"{search.url}?ab=5030"})
    search.add(), hunter.edit(url=search.url), hunter.poll()
    assert (hunter.sent, len(local.ids())) == ([("new", 5041)], 41)


def test_an_old_flat_that_slides_in_from_beyond_the_cap_is_backfill(local, site, hunt):
    hunter = hunt(local, search := Search(site, 30, cap=20))
    search.let(search.flats[5]), hunter.poll()
    assert (hunter.events, len(local.ids())) == ([("removed", 5025)], 21)


def test_what_a_damaged_first_pass_lacked_all_over_is_backfill(local, site):
    poll = watch_api(
        local, site, numbers := list(range(60, 0, -3)), around=(around := {"errors": ["shard 3"]})
    )
    numbers[:] = range(61, 0, -1)
    around.clear()
    assert poll() == [("new", "61")]


def test_what_a_raised_cap_uncovers_is_backfill(local, site, hunt):
    hunter = hunt(local, search := Search(site, 45, cap=20))
    search.cap = None
    search.add(), hunter.poll(days=1)
    assert (hunter.sent, len(local.ids())) == ([("new", 5046)], 46)


def test_a_new_flat_at_the_end_of_pages_whose_end_is_guessed_is_new(local, site, hunt):
    search = Search(site, 20)
    search.flats.reverse()
    hunter = hunt(local, search, {"paging": {"kind": "page", "param": "seite"}, "order": None})
    search.add(at=20), hunter.poll()
    assert hunter.sent == [("new", 5021)]


def test_a_new_flat_at_the_end_of_a_shuffled_list_is_new_though_another_left(local, site):
    poll = watch_api(local, site, numbers := [90, 17, 55, 31, 78, 12, 64, 40])
    numbers[3:] = [*numbers[4:], 5]
    assert poll() == [("new", "5")]


def test_a_narrower_search_silences_no_flat_that_comes_last(local, site, hunt):
    search = Search(site, 18)
    search.flats.reverse()
    hunter = hunt(local, search, {"order": None})
    search.add(at=18), hunter.edit(url=f"{search.url}?ab=5003"), hunter.poll()
    assert hunter.sent == [("new", 5019)]


def test_a_blocked_page_silences_nothing_and_what_it_hid_is_backfill(world, site, hunt):
    hunter = hunt(world, search := Search(site, 80, broken={6: ROBOT_CHECK}))
    for _ in range(2):
        search.add(), hunter.poll()
    search.add()
    search.flats[15].price -= 100
    pages_read(search), hunter.poll()
    assert pages_read(search) == [1, 2, 3, 6]
    search.broken = {}
    hunter.poll(2)
    assert (hunter.sent, len(world.ids())) == (
        [*(("new", n) for n in (5081, 5082, 5083)), ("price_cut", 5068)],
        83,
    )


def test_a_first_pass_that_spans_many_runs_silences_nothing(local, site, tmp_path, other_site):
    hunter = Hunter(local, search := Search(site, 200), tmp_path, other_site)
    for _ in range(3):
        assert local.run_pages(8).outcome == "unfinished"
        search.add()
    hunter.poll()
    assert (hunter.sent, len(local.ids())) == ([("new", n) for n in (5201, 5202, 5203)], 203)


def test_tracking_that_begins_by_default_sends_no_old_news(world, site, hunt):
    untracked = {"track_changes": False, "track_removals": False}
    hunter = hunt(world, search := Search(site, 50), untracked, on=["new", "price_cut", "removed"])
    search.flats[44].price -= 100
    search.let(search.flats[40]), search.add()
    hunter.edit(**dict.fromkeys(untracked)), hunter.poll()
    assert (hunter.sent, world.story("/expose/5006"), len(world.active())) == (
        [("new", 5051)],
        ["new", "changed"],
        50,
    )
    search.flats[3].price -= 100
    search.let(search.flats[20]), hunter.poll(days=1)
    assert hunter.sent[1:] == [("price_cut", 5048), ("removed", 5031)]


# A poll is polite


def test_a_poll_reads_on_while_pages_bring_news_and_the_full_pass_reads_all(local, site, hunt):
    hunter = hunt(local, search := Search(site, 120))
    search.add(), hunter.poll()
    assert pages_read(search) == [1, 2, 3]
    for _ in range(35):
        search.add()
    hunter.poll()
    assert (pages_read(search), len(hunter.sent), hidden(local)) == ([1, 2, 3, 4, 5, 6], 36, [])
    hunter.poll(days=1)
    assert len(pages_read(search)) == 16


def test_a_search_in_another_order_loses_nothing_and_is_then_read_whole(local, site, hunt):
    hunter = hunt(local, search := Search(site, 100))
    search.add(at=75)
    assert "deep in the results" in hunter.poll(days=1).warnings[0]
    search.add(at=62), hunter.poll()
    assert hunter.sent == [("new", 5101), ("new", 5102)]
    for _ in range(6):
        search.add(), hunter.poll()
    pages_read(search), hunter.poll()
    assert pages_read(search) == [1, 2, 3]


def test_a_search_that_shows_itself_to_be_oldest_first_is_read_to_its_end_at_once(local, site, hunt):
    hunter = hunt(local, search := Search(site, 60))
    search.flats.reverse()
    search.add(at=60), hunter.poll()
    assert hunter.sent == [("new", 5061)]


# No listing is lost


def test_adding_detail_fetches_the_pages_of_active_listings(world, site, hunt):
    hunter = hunt(world, search := Search(site, 6))
    search.let(gone := search.flats[2]), hunter.poll()
    hunter.edit(detail=True), hunter.poll(2)
    assert ([search.asked(flat) for flat in search.flats], search.asked(gone)) == ([1] * 5, 1)


def test_a_fact_whose_path_never_matches_is_named(local, site):
    report = local.collect(site, [{"id": n, "rent": 900} for n in range(5)], id="id", facts={"price": "rnet"})
    assert report.warnings == [
        'facts.price = "rnet" gives a value for none of 5 records. '
        "Check its spelling, or take it out if the source has none"
    ]


def test_by_default_only_a_fact_makes_a_version(local, site):
    keys = {"id": "id", "facts": {"price": "rent", "image": "photo"}}
    polls = [(900, 1), (900, 2), (850, 3)]
    records = (
        [{"id": 1, "rent": rent, "views": n, "photo": f"https://a.example/1.jpg?t={n}"}] for rent, n in polls
    )
    assert [local.collect(site, each, **keys).changed for each in records] == [0, 0, 1]
