"""Another program can do through the application layer what the commands do, and nothing is printed."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

from collector.app.add import guess_source, save_addition
from collector.app.daemons import DaemonOptions, run_scheduler
from collector.app.erase import purge
from collector.app.flats import list_flats
from collector.app.opening import open_store
from collector.runtime.budget import Stop
from collector.stores.locations import exists
from tests.support.shell import wait_for

CONFIG, STORE = Path("sources.toml"), ".collector"


def flats_listed():
    with open_store(STORE) as store:
        return list_flats(store, store.sources.all(), print)[1]


def test_a_source_is_added_beside_a_scheduler_in_a_thread_and_then_purged(shell, capsys):
    CONFIG.write_text("")
    Path("flats.csv").write_text("id,title,rent\n1,Loft,900\n2,Attic,700\n")
    stop = Stop()
    with ThreadPoolExecutor() as pool:
        scheduler = pool.submit(run_scheduler, CONFIG, STORE, stop, Mock(), DaemonOptions(), interval=0.1)
        try:
            wait_for(lambda: exists(STORE))
            name, draft = guess_source(CONFIG, "flats.csv")
            save_addition(CONFIG, name, draft.as_toml(name))
            wait_for(lambda: flats_listed() == 2)
        finally:
            stop.asked.cancel()
        scheduler.result(timeout=30)
    with open_store(STORE, writes=True) as store:
        done = purge(store, name, ["1", "3"])
    assert (done.erased, done.absent, flats_listed()) == (1, ["3"], 1)
    assert capsys.readouterr() == ("", "")
