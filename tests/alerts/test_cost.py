"""Cost follows the work. These count what is read, and `make bench` measures the time."""

from collections import Counter

import pytest

from collector import Candidate, Page
from collector.alerts import delivery, memory
from collector.alerts.channels.ntfy import NtfyChannel
from collector.alerts.standing import unjudged_events
from collector.alerts.stored import stored_alerts
from collector.outbox import dispatcher
from tests.support.alerts import FACTS, Portal, Receiver, a_flat, poll, set_alerts, standing, watch
from tests.support.search import web_page
from tests.support.shell import wait_for


@pytest.fixture
def phone(other_site, monkeypatch):
    monkeypatch.setattr(NtfyChannel, "gap", 0.0)
    return Receiver(other_site, "/topic", "ntfy")


def counted(monkeypatch, owner, name):
    calls, method = Counter(), getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda first, *rest: calls.update([first]) or method(first, *rest))
    return calls


@pytest.mark.parametrize(
    "flat",
    [lambda n: {}, lambda n: {"address": "Kastanienallee, Berlin", "area": 30 + 2 * n}],
    ids=["houses", "sizes"],
)
def test_a_street_is_remembered_whole_and_read_in_part(local, site, phone, monkeypatch, flat):
    monkeypatch.setattr(memory, "_MOST_UNDER_A_KEY", 10)
    portal, rival = Portal(site, "acme"), Portal(site, "rival")
    watch(local, portal, rival, to=[phone], source_keys={"facts": FACTS | {"agent": {"value": "Haus GmbH"}}})
    lookups, reads = counted(monkeypatch, local.store.listings, "heads"), []
    for known, numbers in ((1, range(1, 30)), (2, range(30, 130))):
        for number in numbers:
            portal.put(number, **flat(number))
        poll(local), lookups.clear()
        rival.put(known, **flat(known))
        local.run("rival"), reads.append(lookups.total())
    assert (standing(local).as_json()["sent"], reads[0]) == (129, reads[1])


def test_pages_that_arrive_one_by_one_do_not_each_have_the_waiting_events_read(
    local, site, phone, monkeypatch
):
    monkeypatch.setattr(dispatcher, "_GATHERING_SECONDS", 0.02)
    monkeypatch.setattr(dispatcher, "_LONG_LIST", 0.1)
    portal = Portal(site, "acme")
    portal.link = f"{site.url}/flat/"
    watch(local, portal, to=[phone], source_keys={"detail": True}, include=["balkon"])
    for number in range(60):
        portal.put(number + 1), site.serve(f"/flat/{number + 1}", web_page("Mit Balkon"))
    scans = counted(monkeypatch, local.store.entries, "scan")
    poll(local)
    assert scans["waiting/alerts/all/"] <= 8
    alert = stored_alerts(local.store.archive)["cheap"]
    assert (standing(local).as_json()["sent"], unjudged_events(local.store, alert)) == (60, [])


def test_a_tick_that_has_listed_hundreds_sends_the_next_hundreds_as_one_message(local, phone, monkeypatch):
    monkeypatch.setattr(dispatcher, "_GATHERING_SECONDS", 0.02)
    monkeypatch.setattr(delivery, "_MOST_READ_FOR_A_DIGEST", 100)

    def pages(cursor, context):
        for first in (0, 100) if cursor else ():
            flats = [Candidate(id=n, raw=a_flat(n + 1)) for n in range(first, first + 100)]
            yield Page(candidates=flats, cursor="on")
            wait_for(lambda first=first: standing(local).state.done == first + 100, 20)
            sent.append(len(phone.taken))
        yield Page(cursor="on")

    sent = []
    local.script(pages, facts=FACTS, full_every="never")
    set_alerts(local, cheap={"to": [phone.entry]})
    poll(local), poll(local)
    assert sent[0] > sent[1] - sent[0] == 1
