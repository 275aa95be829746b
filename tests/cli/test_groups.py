"""The commands, for sources that `each` makes and for those with a quota."""

import pytest

from tests.support.site import Reply


@pytest.fixture
def portal(site):
    site.serve("/", lambda request: [{"id": request.query["city"]}, {"id": "both"}])
    return {"url": f"{site.url}/?city={{city}}", "id": "id", "each": {"city": ["a", "b"]}}


def test_a_groups_name_stands_for_its_sources_and_not_for_a_namesake(anywhere, portal, site):
    anywhere.configure(portal=portal, **{'"portal.c"': {"url": f"{site.url}/?city=c", "id": "id"}})
    anywhere("apply")
    ran = anywhere("run", "portal", "portal.a", "--json").json["sources"]
    assert [report["id"] for report in ran] == ["portal.a", "portal.b"]
    assert [(x["id"], x["group"]) for x in anywhere("status", "portal", "--json").json] == [
        ("portal.a", "portal"),
        ("portal.b", "portal"),
    ]
    anywhere("run", "portal.c")
    assert len(anywhere("export", "portal").lines) == len(anywhere("changes", "portal").lines) == 4
    assert anywhere("reset", "portal").code == 0
    assert [x["cursor"] is None for x in anywhere("status", "--json").json] == [True, True, False]
    assert anywhere("purge", "portal", "both", "--json").json == {
        "id": "portal",
        "erased": 2,
        "not_found": [],
    }
    assert anywhere("purge", "portal", "--yes", "--json").json["erased"] == 2
    assert {line["source_id"] for line in anywhere("export").lines} == {"portal.c"}


def test_a_source_that_becomes_a_group_keeps_its_listings_under_the_name(shell, portal, site):
    shell.configure(portal={"url": f"{site.url}/?city=old", "id": "id"})
    shell("run")
    shell.configure(portal=portal)
    assert shell("run", "portal", "--json").json["totals"]["new"] == 4
    assert len(shell("export", "portal").lines) == 6
    assert 'Did you mean "portal"' in shell("export", "portl").err


def test_preview_shows_a_groups_first_source_and_status_its_last_failing_reply(shell, portal, site):
    shell.configure(portal=portal)
    assert (shell("preview", "portal", "--json").json["id"], len(site.requests)) == ("portal.a", 1)
    site.serve("/", lambda request: [] if request.query["city"] == "a" else Reply(b"no such town", 400))
    shell("run")
    assert shell("status", "portal", "--reply", "--json").json["body"] == "no such town"


def test_preview_spends_the_groups_quota_and_writes_nothing_else(shell, portal, site):
    shell.configure(portal=portal | {"quota": "3/month"})
    assert [shell("preview", name).code for name in ("portal.a", "portal.b")] == [0, 0]
    assert shell("status", "--json").json == []
    shell("apply")
    assert "portal: 1 left of its quota of 3/month" in shell("status").out
    assert shell("run", "--force").code == 0
    refused = shell("preview", "portal.a")
    assert (refused.code, "is spent until" in refused.err, len(site.requests)) == (2, True, 3)


def test_preview_knows_the_listing_that_a_stripped_id_continues(shell, site):
    source = {"url": site.serve("/", lambda request: [{"id": f"/1?s={len(site.requests)}"}]), "id": "id"}
    shell.configure(acme=source)
    shell("run")
    shell.configure(acme=source | {"strip": ["s"]})
    assert [(x["id"], x["new"]) for x in shell("preview", "acme", "--json").json["listings"]] == [
        ("/1", False)
    ]


@pytest.mark.parametrize(
    ("options", "asked"),
    [
        ({"every": "1d", "quota": "62/month"}, None),
        ({"every": "1d", "quota": "61/month"}, "62 requests a month"),
        ({"cron": "0 9-17 * * MON", "quota": "18/day"}, None),
        ({"cron": "0 9-17 * * MON", "quota": "17/day"}, "18 requests a day"),
        (
            {"every": "1h", "quota": "5/hour", "paging": {"kind": "page"}, "max_pages": 3},
            "6 requests an hour",
        ),
        ({"every": "1h", "quota": "2/hour", "connector": "html", "records": "p"}, "3 requests an hour"),
        (
            {"every": "1h", "quota": "5/hour", "paging": {"kind": "page"}, "order": "newest_first"},
            "6 requests an hour",
        ),
        ({"quota": "1/month", "enabled": False}, None),
    ],
)
def test_apply_warns_once_when_the_schedule_would_outrun_the_quota(shell, portal, options, asked):
    shell.configure(portal=portal | options)
    warnings = shell("apply", "--dry-run").err.splitlines()
    assert [f"portal: its schedule asks for {asked}" in line for line in warnings] == (
        [True] if asked else []
    )


@pytest.mark.parametrize(
    ("before", "mend", "first_id"),
    [
        ({"id": "url"}, {"strip": ["s"]}, "{site}/1?s=0"),
        ({"id": "guid"}, {"id": "url", "strip": ["s"]}, "g1-0"),
    ],
    ids=["strip", "the link as id"],
)
def test_purge_finds_the_copies_that_an_id_continues(anywhere, site, before, mend, first_id):
    source = {"url": f"{site.url}/", "link": "url", **before}
    for visit in range(3):
        site.serve("/", [{"url": f"{site.url}/{n}?s={visit}", "guid": f"g{n}-{visit}"} for n in (1, 2)])
        anywhere.configure(acme=source)
        anywhere("apply"), anywhere("run", "--force")
    anywhere.configure(acme=source | mend)
    anywhere("apply")
    assert anywhere("run", "--json").json["totals"]["new"] == 0
    one = anywhere("purge", "acme", first_id.format(site=site.url), "--json")
    assert (one.json["erased"], "under 2 other ids" in one.err) == (1, True)
    rest = anywhere("purge", "acme", f"{site.url}/1", f"{site.url}/3", "--json")
    assert (rest.json["erased"], rest.json["not_found"]) == (2, [f"{site.url}/3"])
    assert "other id" not in rest.err
    assert [line["url"].partition("?")[0] for line in anywhere("export").lines] == [f"{site.url}/2"] * 3
