"""html, jsonld and embedded JSON."""

import html
import json

import pytest

from collector.formats import html_limits
from collector.model.errors import SourceError
from tests.support.site import Reply

CARDS = {
    "connector": "html",
    "records": "article.card",
    "id": "@data-id",
    "link": "a",
    "fields": {"rent": ".rent"},
}
CHALLENGE = (
    b"<!DOCTYPE html><html><head><title>Just a moment</title></head><body><p>Checking<br></body></html>"
)


def card(number, rent=900, attributes=""):
    return f'<article class="card" data-id="{number}"{attributes}><a href="flat/{number}">Flat</a><p class="rent"> {rent}\n €</p></article>'


def page(body, head=""):
    return (
        f"<!doctype html><html><head><title>To rent</title>{head}</head><body>{body}</body></html>".encode()
    )


def script(value):
    return f'<script type="application/ld+json">{value if isinstance(value, str) else json.dumps(value)}</script>'


@pytest.mark.parametrize(
    "options",
    [
        CARDS,
        {"connector": "json", "id": "id"},
        {"connector": "json", "id": "id", "records": "items"},
        {"connector": "json", "id": "id", "embedded": "script#__NEXT_DATA__"},
        {"connector": "reso"},
        {"connector": "feed"},
        {"connector": "xml", "records": "/root/property", "id": "id"},
        {"connector": "csv", "id": "id"},
        {"connector": "jsonld"},
        {"connector": "sitemap"},
    ],
    ids=lambda options: "-".join(map(str, options.values()))[:40],
)
@pytest.mark.parametrize("body", [CHALLENGE, b"<html><body>Are you a robot?</body></html>", b"Access denied"])
def test_a_challenge_page_is_an_error_for_every_connector(local, site, options, body):
    report = local.collect(site, body, **options)
    assert (report.outcome, local.state().cursor) == ("error", None)
    assert report.error.kind == "blocked" or body == b"Access denied"


def test_the_word_captcha_is_no_challenge_and_a_page_may_be_large(local, site):
    padding = f"<script>var captcha = '{'<div>' * 160_000}'</script>"
    assert local.collect(site, page(card(1), padding), **CARDS).new == 1


def test_a_card_is_stored_with_its_fields_and_a_whole_link(world, site):
    world.collect(site, page(card(1), '<base href="/lyon/">'), **CARDS)
    (listing,) = world.listings()
    assert (listing.url, listing.media_type, listing.raw.decode()) == (
        f"{site.url}/lyon/flat/1",
        "text/html",
        card(1),
    )
    assert json.loads(listing.fields) == {"rent": "900 €"}


def test_hidden_copies_of_a_card_count_once(local, site):
    copies = f'<div style="display: none">{card(1, "…")}</div>{card(1)}{card(1, attributes=" lang=fr")}{card(2, attributes=" hidden")}'
    report = local.collect(site, page(copies), **CARDS)
    assert (report.fetched, report.new, report.warnings) == (2, 2, [])
    assert json.loads(local.listings()[0].fields) == {"rent": "900 €"}


@pytest.mark.parametrize(
    "paging",
    [
        {"kind": "next_url", "path": "a.next"},
        {"kind": "next_url", "path": "a.next@href"},
        {"kind": "page", "has_more": "a.next[href^='?']"},
    ],
)
def test_result_pages_are_followed_to_the_last(local, site, paging):
    def answer(request):
        number = int(request.query.get("page", 1))
        return page(
            card(number) + f'<a class="next" href="{f"?page={number + 1}" if number < 3 else "#"}"></a>'
        )

    report = local.collect(site, answer, **CARDS, paging=paging)
    assert (report.outcome, report.new, report.warnings, len(site.requests_to("/data"))) == ("ok", 3, [], 3)


@pytest.mark.parametrize(
    ("second", "options", "outcome", "warnings"),
    [
        (page('<p class="none">'), {"empty": ".none"}, "ok", 0),
        (CHALLENGE, {"empty": ".none"}, "error", 0),
        (page('<p class="none">'), {}, "ok", 1),
        (CHALLENGE, {}, "error", 0),
    ],
)
def test_empty_tells_the_end_of_the_results_from_a_refusal(local, site, second, options, outcome, warnings):
    def answer(request):
        return page(card(1)) if request.query["page"] == "1" else second

    report = local.collect(site, answer, **CARDS, **options, paging={"kind": "page"})
    assert (report.outcome, len(report.warnings)) == (outcome, warnings)


def test_a_saved_page_that_the_results_no_longer_reach_is_no_new_layout(local, site):
    pages = {"1": page(card(1) + '<a class="next" href="?page=2">Next</a>'), "2": page(card(2))}
    url = site.serve("/", lambda request: pages[request.query.get("page", "1")])
    local.define(url=url, **CARDS, paging={"kind": "next_url", "path": "a.next"})
    local.run_pages(1)
    pages |= {"1": page(card(3)), "2": page("")}
    report = local.run()
    assert (report.outcome, report.new, "no results any more" in report.warnings[0]) == ("ok", 1, True)


@pytest.mark.parametrize("levels", [201, 100_000])
@pytest.mark.parametrize(
    "tag", ["<div>", "<aside>", "<X-FLAT>", "<optgroup>", "<nav/>", "<span><div></span>"]
)
def test_a_page_nested_too_deep_is_refused(local, site, tag, levels):
    assert "200 levels" in local.collect(site, page(tag * levels), **CARDS).error.message


@pytest.mark.parametrize(
    "markup",
    ["<b>" * 100_000, "<template>" + "<aside>" * 100_000, ("<aside>" * 50 + "<br>" * 5000) * 5],
    ids=["formatting", "in a template", "a little in each piece"],
)
def test_depth_is_refused_before_a_large_page_is_parsed_whole(markup):
    with pytest.raises(SourceError, match="200 levels"):
        html_limits._check_depth_in_pieces(markup.encode())


@pytest.mark.parametrize(
    ("start", "card", "cards"),
    [
        ("<ul>", "<li class=card><span><a href=/1>Flat", 8000),
        ("<table>", "<tr class=card><td><div>Flat<td>900", 8000),
        ("", "<p class=card>Flat<svg><path/><path/></svg><!-- <div> --><script>'<div>'</script>", 8000),
        ("", "<font size=2><img class=card>Flat<br>", 500),
    ],
)
def test_tags_that_real_pages_leave_open_are_no_depth(start, card, cards):
    assert len(html_limits.parse_page((start + card * cards).encode()).css(".card")) == cards


@pytest.mark.parametrize(
    "text",
    [
        '{"props": {"ads": [{"id": 1, "rent": 9.50}]}}',
        'window.state = {"props": {"ads": [{"id": 1, "rent": 9.50}]}};go()',
    ],
)
def test_embedded_json_is_stored_as_sent(local, site, text):
    local.collect(
        site,
        page(f'<script id="__NEXT_DATA__">{text}</script>'),
        embedded="script#__NEXT_DATA__",
        records="props.ads",
        id="id",
    )
    assert [listing.raw for listing in local.listings()] == [b'{"id": 1, "rent": 9.50}']
    assert site.requests[0].path == "/robots.txt"


CANONICAL = '<link rel="canonical" href="https://x.example/flat?id=1">'
FLAT = {"@type": "Apartment", "name": "Loft"}


@pytest.mark.parametrize(
    "block",
    [
        FLAT,
        [FLAT],
        {"@type": ["Product", "https://schema.org/Apartment"], "name": "Loft"},
        {"@type": "WebPage", "mainEntity": FLAT},
        {"@context": "https://schema.org", "@graph": [{"@type": "Organization"}, FLAT]},
        '{"@type": "Apartment", "name": "Loft", "text": "one\ntwo\ttabs"}',
        json.dumps(FLAT) + ";",
        f"//<![CDATA[\n{json.dumps(FLAT)}\n//]]>",
    ],
)
def test_json_ld_as_pages_really_write_it(local, site, block):
    report = local.collect(site, page(script(block), CANONICAL), connector="jsonld", types=["Apartment"])
    (listing,) = local.listings()
    assert (report.rejected, listing.source_item_id) == (0, "https://x.example/flat?id=1")
    assert json.loads(listing.raw, strict=False)["name"] == "Loft"


def test_each_node_gets_an_id_of_its_own_that_does_not_depend_on_its_place(local, site):
    nodes = [
        {"@type": "RealEstateListing", "@id": "#listing"},
        {"@type": "Product", "url": "/flat/2"},
        {"@type": "RentAction", "sku": 3},
        {"@type": "SingleFamilyResidence", "@id": "_:b0"},
        FLAT,
        FLAT | {"name": "Studio"},
    ]
    assert local.collect(site, page(script(nodes), CANONICAL), connector="jsonld").new == 6
    canonical = "https://x.example/flat?id=1"
    assert local.ids() > {
        f"{canonical}#listing",
        "https://x.example/flat/2",
        "3",
        f"{canonical}#SingleFamilyResidence",
    }
    assert local.collect(site, page(script(nodes[::-1]), CANONICAL), connector="jsonld").new == 0


def test_a_broken_block_is_kept_aside_and_absent_types_are_named(local, site):
    body = Reply(page(script("{oops") + script(FLAT)))
    report = local.collect(site, body, connector="jsonld")
    assert (report.new, report.rejected, local.ids()) == (1, 1, {f"{site.url}/data"})
    assert (
        "Its types are: Apartment"
        in local.collect(site, body, connector="jsonld", types=["House"]).error.message
    )


@pytest.mark.parametrize("where", ["item", "offer", "nowhere"])
def test_a_nodes_id_outlasts_a_change_of_price(local, site, where):
    def results(price):
        items = []
        for n in range(3):
            link = {"url": f"/flat/{n}"}
            node = FLAT | {
                "name": f"Flat {n}",
                "offers": {"price": price, **(link if where == "offer" else {})},
            }
            items.append({"@type": "ListItem", "item": node, **(link if where == "item" else {})})
        return page(
            script({"@type": "Apartment", "mainEntity": {"@type": "ItemList", "itemListElement": items}})
        )

    assert [
        local.collect(site, results(price), connector="jsonld", types=["Apartment"]).new
        for price in (900, 850)
    ] == [3, 0]


@pytest.mark.parametrize(
    "escape",
    [html.escape, lambda text: html.escape(html.escape(text)), lambda text: text.replace('"', "&#34;")],
)
def test_json_ld_that_a_template_has_escaped(local, site, escape):
    node = '{"@type": "Apartment", "@id": "https://x.example/?a=1&copy=2", "name": "A \\"loft\\""}'
    assert local.collect(site, page(script(escape(node))), connector="jsonld").warnings == []
    assert [listing.raw.decode() for listing in local.listings()] == [node]


@pytest.mark.parametrize("names", ["a", "ab"])
def test_an_escaped_node_changes_no_id_of_the_others(local, site, names):
    plain = [script(json.dumps({"@type": "Apartment", "name": name})) for name in names]
    local.collect(site, page("".join(plain)), connector="jsonld")
    escaped = [script(html.escape(json.dumps({"@type": "Apartment", "name": name}))) for name in "az"]
    report = local.collect(site, page("".join([*escaped, *plain, *escaped])), connector="jsonld")
    assert (report.new, report.duplicate) == (1, len(names))
