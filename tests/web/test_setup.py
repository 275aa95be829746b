"""The screens Add, Sources and Alerts, which edit sources.toml and apply it."""

import threading
import tomllib
from dataclasses import replace

import pytest
from selectolax.lexbor import LexborHTMLParser

from collector.alerts.stored import stored_alerts
from collector.app.opening import open_store
from collector.web.setup import sources as sources_screen
from tests.support.page import signed_in, texts
from tests.support.portal_site import ALLOWS_LOOPBACK, serve_portal
from tests.support.search import ROBOT_CHECK
from tests.support.site import Reply

HOOK = "/hook/T0-secret-path"
KEYS = """
connector = "html"
records = "li.flat"
id = "a@href"
link = "a@href"
country = "DE"
rate = "1000/s"
facts = { title = "h2", address = ".address", price = ".rent", area = ".size", rooms = ".rooms", period = { value = "month" } }
"""


@pytest.fixture
def config(web_site):
    web_site.config.write_text(ALLOWS_LOOPBACK)
    return web_site.config


@pytest.fixture
def portal(config, site, shell):
    """A source named mieten, polled once."""
    config.write_text(f'{ALLOWS_LOOPBACK}\n[sources.mieten]\nurl = "{serve_portal(site)}"{KEYS}')
    assert shell("run").code == 0
    return site


@pytest.fixture
def hook(portal, config, other_site):
    """An alert named old, which was written by hand."""
    url = other_site.serve(HOOK, Reply())
    config.write_text(f'{config.read_text()}\n[alerts.old]\nto = {{ kind = "webhook", url = "{url}" }}\n')
    return other_site


def guess(client, url):
    page = client.post("/add", data={"url": url}, follow_redirects=True)
    while "data-waiting" in page.text:
        page = client.get(page.request.path)
    return page


def submit(client, page, button=None, **changes):
    """Sends the page's form as a browser would. A select is changed by the start of an option's text."""
    form, data = LexborHTMLParser(page.text).css_first("form[data-preview]"), {}
    for field in form.css("input[name]:not([type=checkbox]), input[checked]"):
        data.setdefault(field.attrs["name"], []).append(field.attrs.get("value") or "")
    for select in form.css("select"):
        start = changes.pop(select.attrs["name"], None)
        options = (x for x in select.css("option") if x.text().startswith(start or ""))
        data[select.attrs["name"]] = (next(options) if start else select.css_first("[selected]")).attrs[
            "value"
        ]
    data |= changes | ({button: ""} if button else {})
    return client.post(page.request.path, data=data, follow_redirects=True)


def act(client, path, name):
    return client.post(path, data={"name": name}, follow_redirects=True)


def written(config):
    return tomllib.loads(config.read_text())


def notices(page):
    return " ".join(texts(page, ".notice"))


def test_a_portal_is_shown_as_cards_and_saved_only_when_asked(client, config, site, web_site):
    page = guess(client, serve_portal(site))
    assert texts(page, "h1") == ["Found 8 flats"]
    assert texts(page, ".card .price strong")[:2] == ["€600", "€650"]
    assert config.read_text() == ALLOWS_LOOPBACK
    page = submit(client, page, "save", name="leipzig", url="file:///x", allow_private="10.0.0.0/8")
    assert page.request.path == "/sources"
    assert config.read_text().startswith(ALLOWS_LOOPBACK)
    assert written(config)["sources"]["leipzig"]["url"] == site.url + "/mieten"
    assert "allow_private" not in written(config)["sources"]["leipzig"]
    assert [source.id for source in web_site.store.sources.all()] == ["leipzig"]
    assert "due now" in texts(page, ".figures dd")


def test_a_fact_is_corrected_by_choosing_another_value_or_none(client, config, site, shell):
    page = submit(client, guess(client, serve_portal(site)), price="810 · 860", area="None")
    assert texts(page, ".card .price strong")[:2] == ["€810", "€860"]
    assert "m²" not in texts(page, ".card")[0]
    submit(client, page, "save")
    facts = shell("preview", "mieten", "--json").json["listings"][0]["facts"]
    assert (facts["price"], facts["area"], facts["rooms"]) == (810, None, 1)


def test_the_columns_of_a_table_are_choices_and_its_doubts_are_shown(client, config, site):
    rows = [{"id": n, "title": f"Flat {n} by the park", "rent": 900 + n, "price": 1200 + n} for n in range(9)]
    page = guess(client, site.serve("/api", rows))
    assert "Unsure" in notices(page)
    assert {"900 · 901 · 902", "1200 · 1201 · 1202", "None"} <= set(texts(page, "[name=price] option"))


@pytest.mark.parametrize("odd", ["javascript:alert(1)", "mailto:a@example.com"])
def test_one_bad_link_is_left_out_and_the_other_flats_keep_theirs(client, config, site, odd):
    links = [odd, *(f"{site.url}/flat/{n}" for n in range(7))]
    rows = [{"id": n, "title": f"Flat {n}", "rent": 900 + n, "url": url} for n, url in enumerate(links)]
    page = LexborHTMLParser(guess(client, site.serve("/api", rows)).text)
    assert [link.attrs["href"] for link in page.css(".card a")] == links[1:]


def test_a_slow_guess_shows_that_it_is_loading(client, config, site):
    answer, url = threading.Event(), serve_portal(site)
    site.serve("/mieten", lambda request, reply=site.routes["/mieten"]: answer.wait(20) and reply)
    page = client.post("/add", data={"url": url}, follow_redirects=True)
    answer.set()
    assert texts(page, "h2") == ["Looking for flats"]
    assert client.get("/add/unknown").status_code == 404


@pytest.mark.parametrize(
    "target",
    ["flats.csv", "./flats.csv", "{folder}/flats.csv", "file://{folder}/flats.csv", "x.har", "env:URL", ""],
)
def test_a_form_names_no_file_and_no_secret(client, config, shell, target):
    (shell.folder / "flats.csv").write_text("id,rent\n1,900\n2,800\n")
    page = guess(client, target.format(folder=shell.folder))
    assert (page.status_code, "starts with http://" in notices(page)) == (422, True)


def test_a_form_reaches_no_private_host_that_the_file_does_not_allow(client, web_site, site, other_site):
    assert 'allow_private = ["127.0.0.1"]. For this form' in notices(guess(client, serve_portal(site)))
    web_site.config.write_text('[defaults]\nallow_private = ["localhost"]\n')
    other_site.serve("/go", Reply(status=302, headers={"Location": serve_portal(site)}))
    assert guess(client, f"http://localhost:{other_site.port}/go").status_code == 422
    assert (len(other_site.requests_to("/go")), site.requests) == (1, [])


def test_a_page_with_no_flats_is_refused_with_what_to_do(client, config, site):
    page = guess(client, site.serve("/", b"<!doctype html><html><h1>Welcome</h1>"))
    assert "is not the portal's front page" in notices(page)
    assert f'value="{site.url}/"' in page.text


def test_a_block_is_refused_as_one(client, config, site):
    url = site.serve("/", ROBOT_CHECK)
    assert f"{url} answered 403 Forbidden. The portal refuses programs" in notices(guess(client, url))


def test_a_name_that_is_taken_keeps_the_draft(client, portal, config):
    before = config.read_text()
    page = submit(client, guess(client, portal.url + "/mieten"), "save", name="mieten", price="810")
    assert 'already has a source named "mieten"' in notices(page)
    assert (texts(page, ".card .price strong")[0], config.read_text()) == ("€810", before)


def test_no_screen_shows_a_key_or_renders_a_portals_markup(client, config, site, shell):
    url = serve_portal(site, titles=["Schöne &lt;script&gt;x&lt;/script&gt; Wohnung"]) + "?api_key=k3y-S3cret"
    pages = [guess(client, url)]
    pages.append(submit(client, pages[0], "save"))
    site.serve("/mieten", Reply(b"wrong key k3y-S3cret", status=400))
    shell("run")
    pages += [client.get("/sources"), guess(client, url)]
    assert "Failing" in texts(pages[2], ".badge")
    assert [page for page in pages if "S3cret" in page.text or "<script>x" in page.text] == []


def test_a_source_is_paused_resumed_and_polled(client, portal, config, shell):
    assert texts(client.get("/sources"), "tbody td")[1:4] == ["ok", "8", "8"]
    page = act(client, "/sources/pause", "mieten")
    assert "Nothing is polling. Every source is paused." in notices(page)
    assert written(config)["sources"]["mieten"]["enabled"] is False
    assert "is paused" in notices(act(client, "/sources/poll", "mieten"))
    act(client, "/sources/resume", "mieten")
    assert [len(shell("run", "--json").json["sources"]) for _ in range(2)] == [1, 0]
    act(client, "/sources/poll", "mieten")
    assert len(shell("run", "--json").json["sources"]) == 1


def test_edits_by_hand_are_noticed_and_a_mistake_is_never_overwritten(client, portal, config):
    config.write_text(config.read_text().replace("sources.mieten", "sources.renamed"))
    assert texts(client.get("/sources"), "article h2") == ["renamed", "mieten"]
    assert "no longer has [sources.mieten]" in act(client, "/sources/pause", "mieten").text
    config.write_text(broken := config.read_text() + "every = 5 minutes\n")
    assert "has a mistake" in notices(client.get("/sources"))
    assert (act(client, "/sources/pause", "renamed").status_code, config.read_text()) == (400, broken)


def test_a_mend_is_shown_with_its_lines(client, portal, monkeypatch):
    mend, real = (
        {"at": "2020-01-01T00:00:00Z", "lines": ['records = "li.new"']},
        sources_screen.status_documents,
    )
    monkeypatch.setattr(
        sources_screen, "status_documents", lambda *x, **y: [each | {"mend": mend} for each in real(*x, **y)]
    )
    page = client.get("/sources")
    assert ("mended itself" in notices(page), texts(page, "pre")) == (True, mend["lines"])


def test_a_stack_gets_each_edit_but_is_not_emptied_by_another_file(web_site, config, site, stack, shell):
    (shell.folder / "flats.csv").write_text("id\n1\n")
    with open_store(stack, create=True) as store:
        client = signed_in(replace(web_site, store=store, location=stack))
        submit(client, guess(client, serve_portal(site)), "save")
        assert [source.enabled for source in store.sources.all()] == [True]
        config.write_text(
            config.read_text() + '[sources.f]\nconnector = "csv"\nurl = "flats.csv"\nid = "id"\n'
        )
        assert "cannot read a file" in act(client, "/sources/pause", "mieten").text
        config.write_text(ALLOWS_LOOPBACK)
        assert "mieten would be disabled" in notices(client.get("/sources"))
        assert "leaves out" in notices(submit(client, guess(client, site.url + "/mieten"), "save", name="b"))
        assert [source.enabled for source in store.sources.all()] == [True]
        client.post("/sources/apply")
        assert [source.enabled for source in store.sources.all()] == [False]


def test_a_first_alert_gets_a_topic_that_is_tested_and_then_never_shown(
    client, portal, config, other_site, monkeypatch, shell
):
    monkeypatch.setenv("COLLECTOR_NTFY", other_site.url)
    page = client.get("/alerts/new")
    topic = LexborHTMLParser(page.text).css_first("[aria-label=Topic]").attrs["value"]
    url = other_site.serve(f"/{topic}", {"topic": topic})
    page = submit(client, page, "test", **{"price.max": "700", "exclude": 'park, "a, b"'})
    assert ("A test was sent" in notices(page), "alerts" in written(config)) == (True, False)
    assert texts(page, "#passing h2")[0] == "2 stored flats would pass"
    assert topic in client.get("/alerts/new").text
    page = submit(client, page, "save")
    keys = {"price": {"max": 700}, "exclude": ["park", "a, b"], "to": [{"kind": "ntfy", "url": url}]}
    assert written(config)["alerts"] == {"my-search": keys}
    serve_portal(portal, [-4, 9, *range(8)])
    shell("run", "--force")
    page = client.get("/alerts")
    assert (len(other_site.requests), texts(page, ".figures dd")) == (2, ["1", "0", "0"])
    assert topic not in page.text + client.get("/alerts/new").text


def test_an_alert_starts_from_the_filters_of_the_flats(client, hook, config):
    page = client.get("/alerts/new?price_max=900&rooms_min=2&q=garten")
    assert texts(page, ".card .price strong") in (["€700", "€900"], ["€900", "€700"])
    submit(client, page, "save", on=["new"])
    alerts = written(config)["alerts"]
    keys = {"price": {"max": 900}, "rooms": {"min": 2}, "require": ["garten"], "on": ["new"]}
    assert alerts["my-search"] == keys | {"to": [alerts["old"]["to"]]}
    assert HOOK not in page.text


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"include": "env:TOKEN"}, "cannot name a secret"),
        ({"exclude": "x, ssm:/a/b"}, "cannot name a secret"),
        ({"to": []}, "Choose where"),
        ({"to": "http://127.0.0.1/x"}, "Choose again"),
        ({"name": "old"}, "already has an alert"),
        ({"name": "OLD"}, "differ only in case"),
        ({"name": "a]\nx = 1"}, "name is up to 64"),
        ({"price.min": "900", "price.max": "800"}, "min is more than max"),
        ({"price.max": "nan"}, "price.max"),
        ({"price.max": "cheap"}, "price.max"),
        ({"sources": "other"}, "no source is named"),
    ],
)
def test_an_alert_with_a_mistake_is_refused_and_its_form_kept(client, hook, config, changes, says):
    before = config.read_text()
    page = submit(client, client.get("/alerts/new"), "save", require="lift", **changes)
    assert (page.status_code, says in notices(page), config.read_text()) == (422, True, before), notices(page)
    assert 'value="lift"' in page.text


def test_an_alert_tells_what_waits_and_is_tested_paused_and_deleted(
    client, hook, portal, config, shell, web_site
):
    assert "A test was sent to webhook" in notices(act(client, "/alerts/test", "old"))
    hook.serve(HOOK, Reply(f"no hook at {HOOK}".encode(), status=503))
    serve_portal(portal, [9, *range(8)])
    shell("run", "--force")
    page = act(client, "/alerts/test", "old")
    assert "did not reach webhook" in notices(page)
    assert (texts(page, ".figures dd"), "secret-path" in page.text) == (["0", "1", "0"], False)
    assert "Paused" in texts(act(client, "/alerts/pause", "old"), ".badge")
    assert not stored_alerts(web_site.store.archive)["old"].is_enabled
    assert "Paused" not in texts(act(client, "/alerts/resume", "old"), ".badge")
    assert texts(act(client, "/alerts/delete", "old"), "h1") == ["No alerts yet"]
    assert "alerts" not in written(config)
