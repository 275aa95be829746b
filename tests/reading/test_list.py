"""collector list."""

from contextlib import closing
from datetime import timedelta

import pytest
from rich.cells import cell_len

from collector.model.times import format_time, utc_now
from collector.stores.absences import OutOfView, entry_key, out_of_view
from collector.stores.local.store import open_local_store
from tests.support.versions import write


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def ids(shell, *arguments):
    return "".join(flat["source_item_id"] for flat in shell("list", "acme", "--json", *arguments).json)


def test_the_newest_active_flats_with_trend_days_and_link(filled):
    with closing(open_local_store(filled.folder / ".collector")) as store:
        for days, rent in ((40, "80 € pro Woche"), (30, "500 € / Monat"), (1, "550,50 € / Monat")):
            write(store, "5", utc_now() - timedelta(days=days), {"rent": rent})
    assert filled("list", "acme").out.splitlines() == [
        "        price  trend    m²  rooms  days  flat",
        "                                      0  Attic",
        "   900 EUR/mo   -10%  54.5            0  =Loft, 01067",
        "   300 EUR/wk                         0  Room",
        "  https://flats.example/2",
        "550.50 EUR/mo   +10%                 40  acme 5",
    ]


def test_a_source_without_facts_shows_its_id_time_and_link(filled):
    seen = filled("export", "plain").lines[0]["first_seen_at"][:16].replace("T", " ")
    assert filled("list", "plain").out.splitlines()[:4] == [
        "first seen (UTC)  days  source  id",
        f"{seen}     0  plain   1",
        f"{seen}     0  plain   2",
        "  https://flats.example/2",
    ]
    assert all(text in filled("list").out for text in ("Attic", "plain", "xml"))


def test_sorting_is_by_the_monthly_price_with_the_unknown_last(filled):
    assert (ids(filled), ids(filled, "--reverse")) == ("412", "124")
    assert (ids(filled, "--sort", "price"), ids(filled, "--sort", "price", "--reverse")) == ("124", "214")
    assert ids(filled, "--sort", "title") == "142"
    result = filled("list", "acme", "--sort", "area", "--limit", "1", "--json")
    assert [(flat["facts"]["area"], flat["first_price"]) for flat in result.json] == [(54.5, 1000)]
    assert "1 of 3 flats" in result.err


def test_long_wide_and_hostile_text_fits_and_a_link_stays_whole(filled):
    text, link = "\x1b[2J東京の\n広い部屋" * 30, "https://flats.example/" + "x" * 100
    with closing(open_local_store(filled.folder / ".collector")) as store:
        write(
            store,
            "5",
            utc_now(),
            {"title": text, "rent": "999.999.999,99 € / Nacht", "size": 9999.5},
            url=link,
        )
        write(store, text, utc_now(), source_id="plain")
    lines = filled("list").out.splitlines()
    assert [line for line in lines if cell_len(line) > 80] == [link]
    assert sum("東京" in line for line in lines) == 2
    assert "\x1b" not in "".join(lines)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("--sort prize", 'Did you mean "price"'),
        ("plain --sort price", "needs a source with facts"),
        ("--limit 0", "not a positive whole number"),
    ],
)
def test_bad_arguments(filled, arguments, says):
    result = filled("list", *arguments.split())
    assert (result.code, says in result.err) == (2, True)


def test_an_empty_source_says_so(filled):
    filled("purge", "acme", "--yes")
    assert (filled("list", "acme").out, filled("list", "acme", "--json").json) == (
        "No listing is active.\n",
        [],
    )


def test_a_flat_that_is_out_of_view_is_marked(filled):
    since = utc_now().replace(microsecond=0)
    with closing(open_local_store(filled.folder / ".collector")) as store:
        out_of_view(store.entries, "acme").put({entry_key("2"): OutOfView("acme", "2", since)})
    flats = {x["source_item_id"]: x["out_of_view_since"] for x in filled("list", "acme", "--json").json}
    assert {name: at for name, at in flats.items() if at} == {"2": format_time(since)}
    marked = [line for line in filled("list", "acme").out.splitlines() if line.endswith("out of view")]
    assert ["Room" in line for line in marked] == [True]
