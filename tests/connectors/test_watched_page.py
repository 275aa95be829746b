import pytest

from tests.support.files import ServedFile
from tests.support.site import Reply


def page(price, token="a"):
    return f'<!DOCTYPE html><title>Flat</title><input value="{token}"><p class=price>{price} €</p><a class=tel>555</a>'.encode()


def poll(world, site, body, **options):
    return world.collect(site, body, connector="page", **options)


def test_a_change_that_shows_is_a_version_and_the_page_is_kept_as_sent(world, site):
    reports = [poll(world, site, body) for body in (page(900), page(900, "c"), page(950, "b"))]
    assert [(report.new, report.changed) for report in reports] == [(1, 0), (0, 0), (0, 1)]
    (listing,) = world.listings()
    assert (listing.raw, listing.source_item_id, listing.media_type) == (
        page(950, "b"),
        listing.url,
        "text/html",
    )


@pytest.mark.parametrize(
    ("options", "text"),
    [({"select": ".price"}, "850 €"), ({"ignore": ["digest"], "drop": [".tel"]}, "Flat 850 €")],
)
def test_noise_outside_what_is_watched_is_no_change(local, site, options, text):
    for body in (page(900), page(900, "b"), page(850, "c")):
        poll(local, site, body, **options)
    _, changed = local.events()
    assert (changed["diff"]["text"]["new"], b"555" in local.listings()[0].raw) == (text, False)


def test_a_selector_that_no_longer_matches_is_an_error(local, site):
    poll(local, site, page(900), select=".price")
    error = poll(local, site, b"<title>Our new look</title>", select=".price").error
    assert (error.kind, len(local.events())) == ("shape", 1)
    assert 'nothing matches select = ".price" in the page titled "Our new look"' in error.message


def test_it_asks_conditionally_until_select_is_edited(local, site):
    file = ServedFile(site, page(900))
    local.define(connector="page", url=file.url, rate="1000/s")
    assert ([local.run().outcome for _ in range(3)], len(file.starts)) == (["ok"] * 3, 1)
    local.define(connector="page", url=file.url, rate="1000/s", select=".price")
    assert local.run().changed == 1


@pytest.mark.parametrize(
    ("media_type", "bodies", "field"),
    [
        ("application/json", [b'{"rent": 900}', b'{"rent":900}', b'{"rent": 850}'], "rent"),
        ("text/plain", [b"900", b"850"], "text"),
        ("application/pdf", [b"%PDF\xff\x00", b"%PDF\xfe\x00"], "digest"),
    ],
)
def test_what_is_not_a_web_page(local, site, media_type, bodies, field):
    for body in bodies:
        poll(local, site, Reply(body, headers={"Content-Type": media_type}))
    assert ([list(event["diff"]) for event in local.events()], local.listings()[0].raw) == (
        [[], [field]],
        bodies[-1],
    )


@pytest.mark.parametrize(
    ("reply", "kind"),
    [(b" ", "shape"), (Reply(status=404), "request"), (b"x" * 11_000_000, "limit")],
    ids=lambda value: str(value)[:9],
)
def test_failures_store_nothing(local, site, reply, kind):
    assert (poll(local, site, reply).error.kind, local.ids()) == (kind, set())


def test_a_page_that_stops_changing_is_never_silent(local, site):
    for day in range(20):
        local.wait(days=1)
        poll(local, site, page(min(day, 6)))
    assert (local.status().health, local.status().journal.rhythm) == ("healthy", None)


@pytest.mark.parametrize("title", ["Just a moment...", "Security check", "Confirmez que vous êtes humain"])
def test_a_challenge_is_not_stored(local, site, title):
    error = poll(local, site, f"<title>{title}</title>".encode()).error
    assert (error.kind, local.events()) == ("blocked", [])


@pytest.mark.parametrize(
    ("markup", "changed"),
    [
        ('<input type="hidden" name="csrf" value="{}">', 0),
        ('<script nonce="{0}">var t = {0}</script><!-- {0} -->', 0),
        ('<a href="/out?lang=de&csrf_token={}">Out</a>', 0),
        ('<script type="application/json">{{"rent": 9, "sessionId": "{}"}}</script>', 0),
        ('<script type="application/json">{{"rent": {}}}</script>', 1),
        ('<a href="/flat/{}">More</a>', 1),
    ],
)
def test_a_token_is_no_change_but_a_link_or_embedded_data_is(local, site, markup, changed):
    reports = [
        poll(local, site, f"<html><body>Flat{markup.format(n)}</body></html>".encode()) for n in (1, 2)
    ]
    assert reports[1].changed == changed
