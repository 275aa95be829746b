"""Follows docs/analysis.md, and checks its results against the made-up town itself."""

import re
import shlex
from statistics import median

import duckdb
import pytest

from tests.suggest.portals import FLATS, each, plain, portal, results
from tests.suggest.support import collected
from tools import market
from tools.support import ROOT

PAGE = (ROOT / "docs/analysis.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)


def as_table(result):
    def line(cells):
        texts = (
            "" if cell is None else f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in cells
        )
        return f"| {' | '.join(texts)} |".replace("  ", " ")

    rule = "|---" * len(result.columns) + "|"
    return "\n".join([line(result.columns), rule, *map(line, result.fetchall())])


@pytest.mark.integration
def test_the_queries_give_what_the_page_shows_and_what_the_town_did(shell):
    market.fill(shell.folder / ".collector")
    for command in blocks("sh")[0].splitlines():
        assert shell(*shlex.split(command)[1:]).code == 0
    database, (setting, *queries) = duckdb.connect(), blocks("sql")
    database.execute(setting)
    for query in queries:
        assert f"{query}```\n\n{as_table(database.sql(query))}\n\n" in PAGE
    steps, on_the_market, rents = (database.sql(query).fetchall() for query in queries)

    days = list(market.days())
    lives = {}
    for flat in (flat for flats in days for flat in flats):
        lives.setdefault(flat["id"], []).append(flat)
    assert [step[2] for step in steps] == list(
        dict.fromkeys(flat["rent"] for flat in lives[int(steps[0][0])])
    )
    let = [life for life in lives.values() if life[0] not in days[0] and life[-1] not in days[-1]]
    for postcode, flats, median_days in on_the_market:
        lengths = [len(life) for life in let if life[0]["postcode"] == postcode]
        # When many flats go on one day, their removals wait for the next.
        assert (flats, median_days) == (len(lengths), pytest.approx(median(lengths), abs=1))
    for postcode, _, _, median_rent, _ in rents:
        assert median_rent == median(flat["rent"] for flat in days[-1] if flat["postcode"] == postcode)

    exec(blocks("python")[0], drawn := {})
    assert [len(line.get_ydata()) for line in drawn["axes"].lines] == [6, 6, 6]
    assert (shell.folder / "rents.png").is_file()


def test_the_median_rent_needs_nothing_but_what_add_wrote(shell):
    cards = each(lambda flat: plain(flat._replace(street=f"Ringweg {flat.area}, 04229 Leipzig")))
    collected(shell, portal(results(cards), lang="de"))
    for command in blocks("sh")[0].splitlines():
        assert shell(*shlex.split(command)[1:]).code == 0
    database = duckdb.connect()
    *_, rents = (database.sql(query).fetchall() for query in blocks("sql")[1:])
    assert [row[:4] for row in rents] == [("04229", "EUR", 12, median(flat.price for flat in FLATS))]
