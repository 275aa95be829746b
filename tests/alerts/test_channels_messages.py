"""What people read on each channel, whatever a source wrote."""

from contextlib import closing
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from collector.alerts.channels.contract import MOST_DIGEST_PARTS
from collector.alerts.message import Digest, EventMessage, HealthMessage, sample_message
from collector.model import rawjson
from collector.model.source import Source, id_of_url
from collector.model.times import utc_now
from tests.support.channels import HTTP_SERVICES, Smtp, channel_of, flat, send_to

LINK = "https://portal.example/flat/1?a=1&b=2"
MARKUP = [
    '<a href="https://evil.example">x</a> &amp; <i>y',
    "<!channel> <@U1> <https://evil.example|x>",
    "@everyone @here /start tg://user?id=1",
    "[x](https://evil.example) **b** _i_ `c` ||s|| \\",
    "# a heading",
    "=?utf-8?q?a=0D=0ABcc:_x@evil.example?=",
    "Süd 🏠 می\u200cخواهم",
]


@pytest.fixture(scope="module", params=["telegram", "slack", "discord", "ntfy", "email"])
def server(request):
    is_mail = request.param == "email"
    with closing(Smtp(tls=None, password=None) if is_mail else HTTP_SERVICES[request.param]()) as server:
        yield server


@pytest.fixture
def service(server):
    server.posts.clear()
    server.refuses_pictures = False
    return server


def shown(service, message):
    service.posts.clear()
    send_to(service, message)
    [post] = service.posts
    assert post.effects == []
    return post


def test_a_flat_has_its_facts_link_and_picture(service):
    post = shown(service, flat())
    lines = [
        "New: Bright flat no. 1",
        "1100 EUR a month · 54.5 m² · 2 rooms",
        "Kastanienallee 5, 10435 Berlin",
    ]
    assert post.text.splitlines()[:4] == [*lines, "portal · alert cheap"]
    assert (post.links, post.picture) == ([LINK], "https://img.example/1.jpg")


def test_a_cut_has_both_prices_even_after_it_was_stored(service):
    before = {"previous_facts": flat(price=12_500.5).event["facts"]}
    stored = rawjson.parse(rawjson.encode(flat(event=before, bedrooms=0).event))
    text = shown(service, EventMessage("cheap", "price_cut", stored)).text
    assert text.startswith("Price cut: Bright")
    assert "1100 EUR a month (was 12,500.50 EUR a month) · 54.5 m² · 2 rooms · studio" in text


def test_a_refused_picture_does_not_lose_the_message(service):
    service.refuses_pictures = True
    assert shown(service, flat()).links == [LINK]


def test_a_source_with_no_facts_names_the_listing_and_what_changed(service):
    event = flat(7).event | {"diff": {f"f{n}": {"old": n, "new": "let"} for n in range(7)}}
    del event["facts"]
    post = shown(service, EventMessage("cheap", "changed", event))
    assert post.text.startswith("Changed: listing 7 of portal\nf0: 0 → let\n")
    assert "and 2 more changes" in post.text
    assert post.links == [event["url"]]


NO_PLACE = dict.fromkeys(("address", "postcode", "city"))


@pytest.mark.parametrize(
    ("facts", "title"),
    [
        ({"title": None}, "Kastanienallee 5, 10435 Berlin on portal"),
        ({"title": " – ", **NO_PLACE}, "– · 54.5 m² · 2 rooms on portal"),
        ({"title": None, "area": None, "rooms": None, **NO_PLACE}, "listing 1 of portal"),
        ({"title": "1.100,00 € Kaltmiete", **NO_PLACE}, "1.100,00 € Kaltmiete · 54.5 m² · 2 rooms on portal"),
        ({"title": "Loft"}, "Loft"),
    ],
)
def test_a_title_always_tells_the_flat(service, facts, title):
    assert shown(service, flat(**facts)).text.splitlines()[0] == f"New: {title}"


def test_each_entry_of_a_digest_names_its_source(service):
    events = (flat(1), flat(2, event={"source_id": "rival"}))
    assert {"portal", "rival"} <= set(shown(service, Digest("cheap", events)).text.splitlines())


def test_a_row_of_a_url_list_is_named_by_its_url(service):
    status = {"id": id_of_url(url := "https://agent.example/to-let"), "url": url, "health": "silent"}
    assert shown(service, HealthMessage("ops", status, "1")).text.startswith("agent.example/to-let is silent")


def test_a_link_stays_on_its_own_domain(service):
    post = shown(service, flat(event={"url": "https://Wohnen-in-Gießen.example:8443/1"}))
    assert post.links == ["https://xn--wohnen-in-gieen-2ib.example:8443/1"]


def test_health_tells_the_cause_and_the_recovery(service):
    status = {"id": "portal", "health": "failing", "last_error": "<b>403</b> Forbidden"}
    assert shown(service, HealthMessage("ops", status, "1")).text.startswith(
        "portal is failing\n<b>403</b> F"
    )
    recovered = HealthMessage("ops", status | {"health": "healthy"}, "2")
    assert shown(service, recovered).text.startswith("portal has recovered\nalert ops")


def test_the_sample_says_that_it_is_a_test(service):
    assert shown(service, sample_message("cheap", utc_now())).text.startswith("Test: A sample flat")


@pytest.mark.parametrize("link", [LINK, None])
def test_a_sources_markup_is_shown_as_it_was_written(service, link):
    for text in MARKUP:
        bare = {"price": None, "area": None, "rooms": None, "postcode": None, "city": None}
        post = shown(service, flat(title=text, address=text, event={"url": link}, **bare))
        assert post.text.splitlines()[:2] == [f"New: {text}", text]
        assert post.links == ([link] if link else [])


def test_control_characters_become_spaces(service):
    post = shown(service, flat(title="a\r\nBcc: b\x00c\u202ed\ud800e\u2028Woh\xadnung"))
    assert post.text.splitlines()[0] == "New: a Bcc: b c d e Wohnung"


def test_only_plain_web_links_are_links(service):
    for url in (
        "javascript:alert(1)",
        "tg://user?id=1",
        "file:///a",
        "https://a.example@b.example/",
        "http://[",
    ):
        post = shown(service, flat(image=url, event={"url": url}))
        assert (post.links, post.picture) == ([], None)
    post = shown(service, flat(event={"url": 'https://bücher.example/ä "x"|<!here>[a](b)'}))
    assert post.links == ["https://xn--bcher-kva.example/%C3%A4%20%22x%22%7C%3C!here%3E%5Ba%5D(b)"]


def test_long_texts_are_cut_and_the_price_and_link_stay(service):
    for char in "x&🏠*":
        post = shown(service, flat(title=char * 9000, address=char * 9000))
        assert "…" in post.text
        assert "1100 EUR" in post.text
        assert post.links == [LINK]


def test_a_link_that_cannot_fit_is_left_out_and_said_to_be(service):
    post = shown(service, flat(event={"url": "https://portal.example/?" + "a" * 100_000}))
    assert post.links == []
    assert "Its link is too long." in post.text


def test_any_text_is_taken_and_has_no_effect(service):
    pieces = st.sampled_from([*MARKUP, "\n", "&" * 300, "🏠" * 300, "@a " * 90, "/a " * 90]) | st.text(
        max_size=9
    )
    texts = st.lists(pieces, max_size=4).map("".join)

    @settings(max_examples=10, suppress_health_check=list(HealthCheck))
    @given(texts, texts, texts)
    def check(title, address, path):
        event = {"url": f"https://portal.example/{path}", "diff": {title: {"old": address, "new": [path]}}}
        message = flat(title=title, address=address, reason="changed", event=event)
        assert len(shown(service, message).links) <= 1
        for digest in channel_of(service.entry).digests([message] * 3):
            shown(service, digest)

    check()


def test_a_small_digest_is_one_message_with_every_flat(service):
    flats = [flat(number) for number in range(11)]
    [digest] = channel_of(service.entry).digests(flats)
    post = shown(service, digest)
    assert post.text.startswith("11 listings for the alert cheap\n")
    assert post.text.count("1100 EUR a month") == 11
    assert post.links == [message.event["url"] for message in flats]


@pytest.mark.sweep(every=2)
@pytest.mark.parametrize(
    ("number", "title"), [(60, "Flat"), (30, "<🏠&>" * 200), (3000, "Flat")], ids=["60", "long", "3000"]
)
def test_a_large_digest_comes_in_parts_and_counts_what_it_cannot_list(service, number, title):
    flats = [flat(each, title=title) for each in range(number)]
    digests = channel_of(service.entry).digests(flats)
    assert [message for digest in digests for message in digest.events] == flats
    assert len({digest.id for digest in digests}) == len(digests) <= MOST_DIGEST_PARTS
    posts = [shown(service, digest) for digest in digests]
    links = [link for post in posts for link in post.links]
    assert links == [message.event["url"] for message in flats[: len(links)]]
    if left := number - len(links):
        assert len(digests) == MOST_DIGEST_PARTS
        assert number != 60
        assert f"{left:,} of them did not fit here. See: collector list --alert cheap" in posts[-1].text


KEY = "Sk3y/secret+VALUE9"
WITH_A_KEY = {
    "a reference": {"params": {"k": "env:SOURCE_KEY"}},
    "a pasted URL": {"url": f"https://portal.example/api?api_key={quote(KEY, safe='')}"},
}


def repeating(key):
    query = f"?k={quote(key, safe='')}"
    diff = {"photo": {"old": [f"https://img.example/{quote(key, safe='')}/0.jpg"], "new": f"See {key}"}}
    event = {"url": f"https://portal.example/1{query}&token=its0wn", "diff": diff, "source_item_id": query}
    return flat(reason="changed", title=f"Flat {key}", image=f"https://img.example/1.jpg{query}", event=event)


@pytest.mark.parametrize("way", WITH_A_KEY)
@pytest.mark.parametrize("kind", HTTP_SERVICES)
def test_a_secret_that_a_record_repeats_reaches_no_channel(kind, way, monkeypatch):
    monkeypatch.setenv("SOURCE_KEY", KEY)
    source, message = Source(id="portal", connector="json", options=WITH_A_KEY[way]), repeating(KEY)
    with closing(HTTP_SERVICES[kind]()) as service:
        for each in [message] if kind == "webhook" else [message, Digest("cheap", (message, message))]:
            send_to(service, each, source=source)
    sent = [f"{request.headers}{request.body}" for request in service.site.requests]
    assert not any("Sk3y" in text for text in [*sent, *(post.text for post in service.posts)])
    assert all("https://portal.example/1?token=its0wn" in text for text in sent)


def test_a_secret_that_cannot_be_looked_up_is_known_by_its_name_and_holds_nothing_back():
    source = Source(id="portal", connector="json", options={"params": {"api_key": "env:UNSET_KEY"}})
    with closing(HTTP_SERVICES["ntfy"]()) as service:
        send_to(service, flat(image="https://img.example/1.jpg?api_key=Sk3ysecret"), source=source)
    assert service.posts[0].picture == "https://img.example/1.jpg"


def test_a_secret_user_name_spoils_no_link(monkeypatch):
    monkeypatch.setenv("WHO", "flat")
    source = Source(id="portal", connector="json", options={"auth": {"kind": "basic", "username": "env:WHO"}})
    with closing(HTTP_SERVICES["ntfy"]()) as service:
        send_to(service, flat(), source=source)
    assert service.posts[0].links == [flat().event["url"]]
