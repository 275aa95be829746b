"""Finding a script's call in a HAR file, and what is said where no browser may be opened."""

import base64
import json
from contextlib import closing
from urllib.parse import parse_qsl, quote

import pytest

from collector.http.hosts import Pacer
from collector.model import limits
from collector.suggest import sample
from collector.suggest.calls import browser
from tests.connectors.test_web_pages import CHALLENGE
from tests.suggest.scripted import HOMES, JSON, TOWNS, drawing, entry, follow, har, hits, html
from tests.support.site import Reply, Site

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
TOKEN = "9f2c41d7e0b35a68"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(Pacer, "wait", lambda *arguments: None)


@pytest.fixture
def save(shell, site):
    def save(*entries, page="/rent"):
        (shell.folder / "search.har").write_bytes(har(site.url + page, *entries))
        return "search.har"

    return save


def refusal(shell, target):
    result = shell("add", target)
    assert result.code == 2
    assert not (shell.folder / "sources.toml").exists()
    return result.err


def relay(body):
    start = int((body["variables"].get("after") or "cursor-0").partition("-")[2])
    info = {"endCursor": f"cursor-{start + 10}", "hasNextPage": start < 20}
    return {"data": {"search": {"edges": [{"node": x} for x in hits(start)["hits"]], "pageInfo": info}}}


@pytest.mark.parametrize(
    ("body", "answer", "param"),
    [
        ({"town": "leipzig", "page": 0, "max": None}, lambda x: hits(x["page"] * 10), "body.page"),
        ({"town": "leipzig"}, lambda x: hits(x.get("offset", 0)), "body.offset"),
        (
            {"rent": {"from": 500}, "paging": {"from": 0}},
            lambda x: hits(x["paging"]["from"]),
            "body.paging.from",
        ),
        (
            {"requests": [{"page": 1}]},
            lambda x: hits(x["requests"][0]["page"] * 10 - 10),
            "body.requests.0.page",
        ),
        ({"query": "query ($after: String) { search }", "variables": {}}, relay, "body.variables.after"),
    ],
)
def test_paging_in_a_json_body(shell, site, save, body, answer, param):
    url = site.serve("/api", lambda request: answer(json.loads(request.body)))
    options, lines = follow(shell, save(entry(site.url + "/menu", TOWNS), entry(url, answer(body), body)))
    assert (options["paging"]["param"], options["order"], len(lines)) == (param, "newest_first", 25)
    assert (options["portal"], "headers" in options) == (True, False)


def test_a_form_and_the_last_search_from_its_first_page(shell, site, save):
    url = site.serve("/api", lambda request: hits(int(dict(parse_qsl(request.body.decode()))["paged"]) * 10))
    others = {"hits": [home | {"ref": home["ref"] + 100} for home in HOMES]}
    calls = [
        ("town=all&paged=0", others),
        ("town=leipzig&paged=0", hits()),
        ("town=leipzig&paged=1", hits(10)),
    ]
    options, lines = follow(shell, save(*(entry(url, reply, body, FORM) for body, reply in calls)))
    assert (options["body"], options["headers"], len(lines)) == ("town=leipzig&paged=0", FORM, 25)


def test_no_cookie_or_token_is_kept_or_sent(shell, site, save):
    variables = quote(json.dumps({"town": "leipzig", "authToken": "hunter2"}))
    url = site.serve("/api", {"hits": HOMES}) + f"?sid=abc&v={TOKEN}&variables={variables}"
    body = {
        "town": "leipzig",
        "csrf": "abc",
        "context": {"who": TOKEN, "pass_": "x", "id": "eyJhbGc.eyJzdWI.x"},
    }
    headers = JSON | {
        "Cookie": f"town=leipzig; s={TOKEN}",
        "Authorization": "Bearer hunter2",
        "User-Agent": "Mozilla",
    }
    options, _ = follow(shell, save(entry(url, {"hits": HOMES}, body, headers), page=f"/rent?q=1&s={TOKEN}"))
    assert options["url"] == f"{site.url}/api?variables=%7B%22town%22%3A%22leipzig%22%7D"
    assert (options["body"], "headers" in options) == ({"town": "leipzig", "context": {}}, False)
    assert f"<{site.url}/rent?q=1>" in (shell.folder / "sources.toml").read_text()
    sent = str([(request.target, request.headers.items(), request.body) for request in site.requests])
    assert not [secret for secret in (TOKEN, "hunter2", "Mozilla", "Cookie") if secret in sent]


def test_only_what_is_needed_is_kept(shell, site, save):
    url = site.serve("/api", lambda x: {"hits": HOMES} if x.headers["X-Tenant"] else Reply(status=403))
    headers = {"x-tenant": "de", "accept": "application/json", "referer": site.url, "sec-ch-ua": "Chromium"}
    options, _ = follow(shell, save(entry(f"{url}?_=1767000000000", {"hits": HOMES}, headers=headers)))
    assert (options["url"], options["headers"]) == (url, {"X-Tenant": "de"})


@pytest.mark.parametrize("header", ["Cookie", "X-Csrf-Token", "X-Proof"])
def test_a_call_that_needs_a_token_is_refused(shell, site, save, header):
    url = site.serve("/api", lambda request: hits() if request.headers[header] else Reply(status=401))
    said = refusal(shell, save(entry(url, hits(), headers={header: f"s={TOKEN}"})))
    assert f"come from GET {url}, but Collector, with no cookie or token, gets the status 401" in said


def test_other_listings_prove_nothing(shell, site, save):
    assert "gets other listings" in refusal(shell, save(entry(site.serve("/api", hits(10)), hits())))


def test_a_recording_cannot_name_a_secret(shell, site, save, monkeypatch):
    monkeypatch.setenv("PRIVATE", "hunter2")
    assert "reference" in refusal(
        shell, save(entry(site.serve("/api", hits()), hits(), {"q": "env:PRIVATE"}))
    )
    assert not site.requests


def test_only_the_recorded_pages_host_may_be_private(shell, save):
    with closing(Site("127.0.0.2")) as inside:
        frame = entry(inside.url, "<p>", kind="text/html")
        assert "not a public address" in refusal(
            shell, save(frame, entry(inside.serve("/api", hits()), hits()))
        )
        assert inside.connections == 0


def test_the_source_obeys_robots_txt_and_knows_a_challenge(shell, site, save):
    target = save(entry(site.serve("/api", {"hits": HOMES}), {"hits": HOMES}))
    site.serve("/robots.txt", b"User-agent: *\nDisallow: /api")
    assert "robots.txt disallows" in refusal(shell, target)
    assert not site.requests_to("/api")
    site.serve("/robots.txt", b"")
    follow(shell, target)
    for path, reply in [("/api", CHALLENGE), ("/robots.txt", b"User-agent: *\nDisallow: /api")]:
        site.serve("/api", {"hits": HOMES})
        site.serve(path, reply)
        assert '"blocked"' in shell("run", "--force", "--json").out


def test_a_listing_that_leaves_the_reply_is_only_out_of_view(shell, site, save):
    link = site.serve("/flat/7123", html("Helle Wohnung"))
    opened = entry(f"{link};jsessionid={TOKEN}", "<p>", kind="text/html")
    options, _ = follow(shell, save(entry(site.serve("/api", {"hits": HOMES}), {"hits": HOMES}), opened))
    assert options["link"] == {"template": site.url + "/flat/{ref}"}
    site.serve("/api", {"hits": HOMES[:2] + HOMES[3:]})
    for _ in range(3):
        shell("run", "--force")
    assert [line["source_item_id"] for line in shell("export").lines if line["out_of_view_since"]] == ["7123"]


def test_relative_links_start_from_the_page(shell, site, other_site, save):
    reply = {"hits": [home | {"url": f"/flat/{home['ref']}"} for home in HOMES]}
    _, lines = follow(shell, save(entry(other_site.serve("/api", reply), reply)))
    assert lines[0]["url"] == site.url + "/flat/7101"


def as_base64(call):
    content = call["response"]["content"]
    content |= {"text": base64.b64encode(content["text"].encode()).decode(), "encoding": "base64"}


def as_params(call):
    call["request"]["postData"] |= {"text": "", "params": [{"name": "town", "value": "Halle+%28Saale%29"}]}


def as_multipart(call):
    text = '--x\r\nContent-Disposition: form-data; name="town"\r\n\r\nHalle (Saale)\r\n--x--\r\n'
    call["request"] |= {
        "headers": [],
        "postData": {"mimeType": "multipart/form-data; boundary=x", "text": text},
    }


def over_http2(call):
    call["request"]["headers"] = [{"name": ":authority", "value": "x"}, {"name": "te", "value": "trailers"}]


@pytest.mark.parametrize("respell", [as_base64, as_params, as_multipart, over_http2])
def test_however_a_browser_spells_it(shell, site, respell):
    call = entry(site.serve("/api", {"hits": HOMES}), {"hits": HOMES}, "town=Halle+%28Saale%29", FORM)
    respell(call)
    unanswered = {"request": {"url": site.url}, "response": {"status": 0, "content": {"mimeType": None}}}
    inline = entry("data:text/plain,x", "x")
    (shell.folder / "saved.json").write_bytes(b"\xef\xbb\xbf" + har(site.url, inline, unanswered, call))
    options, lines = follow(shell, "saved.json")
    assert (options["body"], options["headers"], len(lines)) == ("town=Halle+%28Saale%29", FORM, 25)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"[]", "no HAR file"),
        (b'{"log": {"entries": [1]}}', "damaged"),
        (b'{"log": {"entries": [', "damaged"),
        (b'{"log": {"entries": []}}', "with content"),
        (har("http://127.0.0.1/", entry("http://127.0.0.1/api", "")), "lacks the replies"),
        (har("http://127.0.0.1/", entry("http://127.0.0.1/api", TOWNS)), "no reply in the recording holds"),
        (b'{"log": "' + b"x" * 3 * limits.MB, "over the limit"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_recording_of_no_use(shell, monkeypatch, content, says):
    monkeypatch.setattr(sample, "_SAMPLE_BYTES", limits.MB)
    monkeypatch.setattr(limits, "BODY_BYTES", limits.MB)
    (shell.folder / "search.har").write_bytes(content)
    assert says in refusal(shell, "search.har")


def test_with_no_browser_or_driver_one_message_says_what_to_do(shell, site, monkeypatch):
    monkeypatch.setattr(browser, "find_spec", lambda name: None)
    said = refusal(shell, site.serve("/rent", drawing("'/api'")))
    assert said.count("\n") == 1
    assert all(step in said for step in ("Chromium or Edge", "pip install '.[browser]'", "add FILE.har"))


def test_no_browser_is_sought_for_a_saved_page_or_a_challenge(shell, site):
    (shell.folder / "page.html").write_bytes(drawing("'/api'").body)
    by_words = site.serve("/a", html("Just a moment<script></script>"))
    by_header = site.serve("/b", html("<script></script>", **{"X-Amzn-Waf-Action": "challenge"}))
    for target in ("page.html", by_words, by_header):
        assert "Chromium" not in refusal(shell, target)
