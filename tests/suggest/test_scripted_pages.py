"""Finding a script's call in a real browser, on pages of our own."""

import json
import os
import shutil
import signal
import socket
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest

from collector.http.hosts import Pacer
from collector.model.errors import ConfigError
from collector.suggest.calls import browser, discovery
from collector.suggest.draft import NothingFound
from collector.suggest.source import suggest
from tests.suggest.scripted import HOMES, TOWNS, drawing, follow, hits, html, posting
from tests.suggest.test_recordings import refusal, relay
from tests.support.shell import wait_for
from tests.support.site import Reply, Site

pytestmark = pytest.mark.integration


def processes_using(folder):
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [command] if os.fsencode(folder) in command.read_bytes() else []
    return found


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path):
    """The folder for the browser's profile. Each test must leave no process, and have looked up no name."""
    monkeypatch.delenv("COLLECTOR_BROWSER")
    try:
        browser.find_browser()
    except NothingFound:
        pytest.skip("needs a browser")
    names = []

    def look_up(host, port, *_, **__):
        if not host.startswith("127."):
            names.append(host)
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (host, port))]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(Pacer, "wait", lambda *arguments: None)
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)
        wait_for(lambda: not processes_using(folder), 10)
        assert not list(Path(folder).glob("collector-*"))
    assert not names


def test_a_get_among_decoys(shell, site):
    site.serve("/menu", TOWNS)
    site.serve(
        "/pins", {"items": [{"id": home["ref"], "price": home["rent"], "lat": 51.3} for home in HOMES]}
    )
    site.serve(
        "/offers",
        {"results": [{"id": 9000 + n, "title": f"Villa {n}", "price": 2000 + n} for n in range(50)]},
    )
    site.serve("/api", lambda request: hits(int(request.query["page"]) * 10 - 10))
    decoys = "alert('Hallo'); ['/menu', '/pins', '/offers'].forEach(path => fetch(path))"
    options, lines = follow(shell, site.serve("/rent", drawing("'/api?town=leipzig&page=1'", before=decoys)))
    assert (options["url"], options["country"], len(lines)) == (
        f"{site.url}/api?town=leipzig&page=1",
        "DE",
        25,
    )
    facts = lines[0]["facts"]
    assert (lines[0]["url"], facts["price"], facts["currency"]) == (f"{site.url}/flat/7101", 925, "EUR")
    assert f"<{site.url}/rent>" in (shell.folder / "sources.toml").read_text()


def test_a_post_that_needs_a_header(shell, site):
    site.serve(
        "/api", lambda x: hits(json.loads(x.body)["skip"]) if x.headers["X-Shop"] else Reply(status=400)
    )
    call = posting("/api", {"skip": 0}, **{"X-Shop": "de", "X-Trace": "1"})
    options, lines = follow(shell, site.serve("/rent", drawing(call)))
    assert (options["method"], options["headers"], len(lines)) == ("POST", {"X-Shop": "de"}, 25)
    assert site.requests_to("/api")[-1].headers["User-Agent"].startswith("Collector/")


def test_graphql_after_a_scripts_redirect(shell, site):
    site.serve("/graphql", lambda request: relay(json.loads(request.body)))
    call = posting("/graphql", {"query": "query ($after: String) { search }", "variables": {"after": None}})
    page = drawing(call, "found.data.search.edges.map(edge => edge.node)")
    site.serve("/de/rent", page)
    options, lines = follow(shell, site.serve("/rent", html("<script>location = '/de/rent'</script>")))
    assert (options["paging"]["param"], len(lines)) == ("body.variables.after", 25)
    assert options["link"] == {"template": site.url + "/flat/{node.ref}"}


def test_the_cards_say_what_the_keys_mean(shell, site, other_site):
    homes = [
        {"id": n, "t": x["name"], "price": x["rent"] * 100, "b": x["rent"], "q": 40 + n}
        for n, x in enumerate(HOMES, 11)
    ]
    url = other_site.serve("/api", Reply({"hits": homes}, headers={"Access-Control-Allow-Origin": "*"}))
    card = '<article><a href="/flat/${home.id}"><h3>${home.t}</h3></a><b>${home.b} €</b> <i>${home.q} m²</i></article>'
    _, lines = follow(shell, site.serve("/rent", drawing(f"'{url}'", card=card)))
    assert [lines[0]["facts"][fact] for fact in ("title", "price", "area")] == ["Helle Wohnung 1", 837, 51]
    assert lines[0]["url"] == f"{site.url}/flat/11"


def test_a_late_call_in_a_frame_of_another_host(site):
    with closing(Site("127.0.0.2")) as widget:
        widget.serve("/api", hits())
        frame = widget.serve("/list", drawing("'/api'"))
        page = html(
            f"<script>setTimeout(() => document.body.innerHTML = '<iframe src={frame}>', 2000)</script>"
        )
        draft = suggest(site.serve("/rent", page), allow_private=["127.0.0.0/8"]).draft
        assert draft.options["url"] == f"{widget.url}/api"


def test_cards_that_come_ready_made(shell, site):
    card = '<article><a href="/flat/{ref}"><h3>{name}</h3></a><b>{rent} €</b></article>'
    site.serve(
        "/cards", lambda x: "".join(map(card.format_map, hits(int(x.query["p"]) * 10)["hits"])).encode()
    )
    page = html(
        "<div id=app></div><script>fetch('/cards?p=0').then(x => x.text()).then(x => app.innerHTML = x)</script>"
    )
    options, lines = follow(shell, site.serve("/rent", page))
    assert (options["connector"], len(lines)) == ("html", 25)


def test_a_call_that_needs_a_cookie_is_refused(shell, site):
    site.serve("/api", lambda request: hits() if request.headers["Cookie"] else Reply(status=403))
    page = site.serve("/rent", drawing("'/api'", **{"Set-Cookie": "s=1"}))
    assert "with no cookie or token, gets the status 403" in refusal(shell, page)


def test_a_key_that_every_visitor_gets_is_kept(shell, site):
    site.serve("/api", lambda request: {"hits": HOMES} if request.query.get("api-key") else Reply(status=401))
    options, _ = follow(shell, site.serve("/rent", drawing("'/api?api-key=5d41402abc4b2a76&sid=1'")))
    assert options["url"] == f"{site.url}/api?api-key=5d41402abc4b2a76"
    assert "needs the code in api-key" in (shell.folder / "sources.toml").read_text()


@pytest.mark.parametrize(
    "check", [html("Are you a robot?"), drawing("'/api'", **{"Cf-Mitigated": "challenge"})]
)
def test_a_challenge_stays_one(shell, site, check):
    site.serve("/api", hits())
    site.serve("/check", check)
    assert "challenge" in refusal(shell, site.serve("/rent", html("<script>location = '/check'</script>")))


def test_no_request_gets_past_the_guard(site, tmp_path):
    (file := tmp_path / "private.js").write_text(f"fetch('{site.url}/read-a-file')")
    with closing(Site("127.0.0.2")) as inside, socket.socket(type=socket.SOCK_DGRAM) as stun:
        stun.bind(("127.0.0.2", 0))
        site.serve("/away", Reply(status=302, headers={"Location": inside.url}))
        site.serve(
            "/worker.js",
            Reply(
                f"fetch('{inside.url}'); fetch('/worked')".encode(),
                headers={"Content-Type": "text/javascript"},
            ),
        )
        page = html(f"""<iframe src="{inside.url}"></iframe><img src="/away"><script src="{file.as_uri()}"></script>
            <form><input name=email autocomplete=email><input name=city><input type=password></form>
            <script>fetch('/away'); new Worker('/worker.js'); new WebSocket('ws://127.0.0.2:{inside.port}');
            const peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:127.0.0.2:{stun.getsockname()[1]}'}}]}});
            peer.createDataChannel('x'); peer.setLocalDescription()</script>""")
        with pytest.raises(ConfigError, match=r"was kept from 127\.0\.0\.2"):
            suggest(site.serve("/rent", page), allow_private=["127.0.0.1"])
        assert (inside.connections, site.requests_to("/read-a-file")) == (0, [])
        assert site.requests_to("/worked")
        with pytest.raises(BlockingIOError):
            stun.recv(1, socket.MSG_DONTWAIT)


@pytest.mark.parametrize("script", ["fetch('/endless').then(x => x.text())", "for (;;);"])
def test_a_page_that_never_ends(shell, site, monkeypatch, script):
    monkeypatch.setattr(discovery, "BROWSER_SECONDS", 6)
    site.serve("/endless", site.drip(b"HTTP/1.1 200 OK\r\n\r\n"))
    assert "after 6 seconds" in refusal(shell, site.serve("/rent", html(f"<script>{script}</script>")))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_browser_ends_with_the_command(shell, site, scratch, number):
    site.serve("/endless", site.drip(b"HTTP/1.1 200 OK\r\n\r\n"))
    command = shell.start("add", site.serve("/rent", drawing("'/endless'")))
    wait_for(lambda: site.requests_to("/endless"))
    assert processes_using(scratch)
    command.send_signal(number)
    assert "Traceback" not in shell.finish(command).err
    if number == signal.SIGKILL:  # which leaves no chance to delete the profile
        wait_for(lambda: not processes_using(scratch), 20)
        shutil.rmtree(next(scratch.glob("collector-*")))
