"""A key that is written out in sources.toml is sent to its source, and shown nowhere."""

import json
import tomllib

import pytest

from collector.model.secrets import without_written_keys
from collector.model.written_keys import masked
from tests.support.api import PAGING
from tests.support.queue import MemoryQueue
from tests.support.site import Reply

KEY = "sk_test_0123456789abcdef"
WAYS = {
    "url": (f"?city=leeds&api_key={KEY}", {}),
    "path": (f"apikey/{KEY}/flats", {}),
    "params": ("", {"params": {"access_token": KEY}}),
    "headers": ("", {"headers": {"X-Auth-Token": KEY}}),
}


@pytest.mark.parametrize(
    "name", ["key", "apiKey", "api-key", "token", "access_token", "client_secret", "sig"]
)
def test_names_of_keys(name):
    assert (
        masked(f"See https://a.example/?q=1&{name}=a1%2Fb&r=2.")
        == f"See https://a.example/?q=1&{name}=***&r=2."
    )


@pytest.mark.parametrize(
    "pair", ["sortKey=price1", "pageToken=CAE4", "keywords=a1", "key=balkon", "turnkey=1"]
)
def test_other_parameters(pair):
    assert masked(f"https://a.example/?{pair}") == f"https://a.example/?{pair}"


def all_that_is_shown(shell, name):
    commands = [["run", "--force"], ["apply"], ["status"], ["status", name], ["status", name, "--reply"]]
    commands += [["preview", name]]
    results = [shell(*command, *flag) for command in commands for flag in ([], ["--json"])]
    return "".join(result.out + result.err for result in results)


@pytest.mark.parametrize("way", WAYS)
def test_a_source_that_echoes_it(shell, site, way):
    def answer(request):
        if "page" in request.query:
            return Reply({"error": f"bad key {KEY}"}, 400, {"Link": f"<{site.url}/?k={KEY}>"})
        items = [{"id": 1, "url": f"/1?k={KEY}&token=its0wn"}, {"note": KEY}]
        return {"items": items, "next": f"/?page=2&k={KEY}"}

    query, keys = WAYS[way]
    for path in ("/", "/" + query.partition("?")[0]):  # the next link leads to the first
        site.serve(path, answer)
    keys = {"records": "items", "id": "id", "link": "url", "paging": PAGING["next_url"], **keys}
    shell.configure(acme={"url": site.url + "/" + query, **keys})
    shown = all_that_is_shown(shell, "acme")
    assert ("bad key ***" in shown, KEY in shown) == (True, False)
    assert all(KEY in f"{request.target}{request.headers}" for request in site.requests)
    assert shell("export").lines[0]["url"] == f"{site.url}/1?k={KEY}&token=its0wn"


def test_a_row_of_a_url_list_is_still_named_by_its_url(shell, site):
    url = site.serve("/", Reply(status=404)) + f"?api_key={KEY}"
    (shell.folder / "urls.txt").write_text(url)
    alert = f'sources = ["{url}"]\non = ["health"]\nto = [{{ kind = "webhook", url = "{site.serve("/hook", b"")}" }}]'
    (shell.folder / "sources.toml").write_text(
        f'[defaults]\nallow_private = ["127.0.0.1"]\nrate = "1000/s"\n[[url_lists]]\nfile = "urls.txt"\n[alerts.down]\n{alert}'
    )
    shell("run", "--force")  # it takes three failures for an alert
    shown = all_that_is_shown(shell, url)
    assert ("?api_key=***" in shown, KEY in shown, "no source is named" in shown) == (True, False, False)
    (post,) = site.requests_to("/hook")
    assert json.loads(post.body)["source"]["url"] == f"{site.url}/?api_key=***"


def test_add_writes_it_and_does_not_show_it(shell, site):
    url = site.serve("/", [{"id": n, "title": f"Flat {n}"} for n in range(501, 505)]) + f"?api_key={KEY}"
    shell.configure()
    result = shell("add", url)
    assert (result.code, KEY in result.out + result.err) == (0, False)
    assert url in (shell.folder / "sources.toml").read_text()


@pytest.mark.parametrize("path", ["/export/{}/flats.json", "/feed/{}", "/{}.json"])
@pytest.mark.parametrize("token", ["Zx81Kq0Pw7Lm3Nb5Vc9Ht2", "8e1049f3-8f9e-481d-a666-a635fba60191"])
def test_a_token_in_a_feeds_path_is_not_shown_and_stays_in_its_links(shell, site, path, token):
    flats = [{"id": n, "title": f"Flat {n}", "url": f"/agency/{token}/{n}"} for n in range(501, 505)]
    shell.configure()
    added = shell("add", site.serve(path.format(token), flats))
    shell("run")
    site.serve(path.format(token), Reply(status=404))
    (name,) = tomllib.loads((shell.folder / "sources.toml").read_text())["sources"]
    shown = name + added.out.partition("\n\n")[0] + all_that_is_shown(shell, name)
    assert (path.format("***") in shown, token[:8].lower() in shown.lower()) == (True, False)
    assert shell("export").lines[0]["url"] == f"{site.url}/agency/{token}/501"


@pytest.mark.parametrize(
    "path",
    [
        "expose/8e1049f3-8f9e-481d-a666-a635fba60191",
        "api/wohnungenzurmieteinleipzig04229",
        "feed/2-bed-flats-in-sw11-from-1200.xml",
        "key/west/rentals",
    ],
)
def test_other_paths(path):
    url = f"https://a.example/{path}"
    assert without_written_keys(url, {"url": url}) == url


def test_a_task_does_not_carry_it(local):
    local.define(url=f"https://a.example/?api_key={KEY}", id="id")
    local.dispatch(queue := MemoryQueue(local.now))
    assert {task.url for task in queue.take_all()} == {"https://a.example/?api_key=***"}
