import json
import re
import socket
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta
from urllib.request import urlopen
from xml.etree import ElementTree

import pytest

from collector.facts.positions import Postcodes
from collector.stores.local.store import open_local_store
from tools import demo

FLAT = r" .* \d rooms? +[\d.]+ m² +[\d,]+ EUR a month"
CUT = rf"{FLAT}, was [\d,]+"


@pytest.mark.integration
def test_the_demo_has_weeks_of_history_and_each_run_shows_a_new_flat_a_price_cut_and_a_removal(
    shell, capsys, monkeypatch
):
    monkeypatch.setenv("COLLECTOR_POSTCODES", "none")  # so that the demo's own value is undone
    for _ in range(2):
        assert demo.main() == 0
        printed = capsys.readouterr()
        assert ("listings, 0 of them stored twice" in printed.out, printed.err) == (True, "")
        assert re.search(rf":\n  changed{CUT}\n  new{FLAT}\n  removed{FLAT}\n\n", printed.out)
        assert re.search(rf"has received:\n  new{FLAT}\n  price_cut{CUT}\n\n", printed.out)
        assert printed.out.endswith("\n  make serve\n")
    assert [path.name for path in shell.folder.iterdir()] == [".collector-demo"]

    store = ("--store", ".collector-demo")
    assert len(re.findall(r" healthy ", shell("status", *store).out)) == 5
    events = shell("changes", *store).lines
    times = sorted(datetime.fromisoformat(event["at"]) for event in events)
    assert times[-1] - times[0] > timedelta(weeks=8)
    assert min(Counter(event["type"] for event in events).values()) > 30
    listings = shell("export", "--match", *store).lines
    assert sum(number == 2 for number in Counter(x["flat"] for x in listings).values()) > 20
    facts = [x["facts"] for x in listings]
    assert all(
        x[name] for x in facts for name in ("image", "district", "postcode", "price_per_area", "rooms")
    )
    assert {x["latitude"] is None for x in facts} == {True, False}
    assert not any("vermietung@" in x["detail"]["raw"] for x in listings if x["source_id"] == "portal")
    with closing(open_local_store(demo.STORE)) as opened:
        assert set(Postcodes(opened.archive, pytest.fail).centres("DE")) == {x["postcode"] for x in facts}

    def serve(arguments):
        pictures = {urlopen(x["image"]).read() for x in facts[:20]}
        assert (
            len({picture for picture in pictures if ElementTree.fromstring(picture).tag.endswith("svg")})
            == 20
        )
        return arguments

    monkeypatch.setattr(demo, "collector", serve)
    assert demo.serve([]) == ["serve", "--config", str(demo.CONFIG), *store]


def test_the_demo_says_when_its_port_is_taken(shell):
    demo.STORE.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        (demo.STORE / "site.json").write_text(json.dumps({"port": taken.getsockname()[1], "day": 60}))
        with pytest.raises(SystemExit, match="Stop make serve"):
            demo.main()
