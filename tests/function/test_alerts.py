"""Alerts in the deployed function."""

import json
from datetime import timedelta

import pytest
from msgspec.structs import replace
from werkzeug.wrappers import Response

from collector.model.state import RecoveryNote
from collector.model.times import utc_now
from collector.state.rows import update
from tests.support.alerts import Portal, Receiver, poll, watch
from tests.support.aws import aws_error
from tests.support.site import Reply


@pytest.fixture
def portal(aws, site):
    aws.wait(minutes=-1)  # the handler has the real clock
    return Portal(site, "acme")


def test_what_is_given_up_raises_the_health_alarm(aws, invoke, portal, other_site):
    watch(aws, portal, to=[hook := Receiver(other_site)])
    portal.put(1)
    assert invoke({"force": True})["follow_ups"][0]["done"] == 1
    assert invoke({"check": "health"}) == {"health": {"healthy": 1}}
    hook.trouble = Reply(status=410)
    portal.put(2), invoke({"force": True}), invoke.logs()
    assert invoke({"check": "health"}) == {"health": {"healthy": 1}, "channels_that_gave_up": 1}
    warning, metrics = invoke.logs()
    assert (warning["message"], warning["alert"], metrics["UnhealthySources"]) == (
        "Alerts given up",
        "cheap",
        [1],
    )


def test_the_health_check_tells_of_a_source_that_nothing_runs(aws, invoke, portal, other_site):
    watch(aws, portal, to=[hook := Receiver(other_site)], on=["health"])
    update(aws.store.states, aws.state(), lambda x: replace(x, next_run_at=aws.now() - timedelta(hours=2)))
    invoke({"check": "health"}), invoke({"check": "health"}), invoke({})
    assert [body["source"]["health"] for body in hook.bodies] == ["overdue", "healthy"]


def test_alerts_are_sent_by_the_next_tick_after_a_crash(aws, invoke, moto, portal, other_site):
    def dies_after_the_new_head(call, proceed):
        if has_died:
            return aws_error("ValidationException")
        item = call.request.get("Item", {}) if call.table.endswith("ListingsRaw") else {}
        has_died.extend([True] if item.get("source_item_id") == {"S": "1"} else [])
        return proceed()

    aws.wait(hours=-1)
    watch(aws, portal, to=[hook := Receiver(other_site)], source_keys={"every": "1w"})
    aws.stop_the_clock(utc_now())
    aws.wait(minutes=1), portal.put(1), poll(aws)
    has_died, moto.intercept = [], dies_after_the_new_head
    portal.put(1, price=800), aws.tick(force=True)
    assert hook.told == [("new", "1")]
    moto.intercept = lambda call, proceed: proceed()
    invoke({})
    assert hook.told == [("new", "1"), ("price_cut", "1")]


def test_the_first_tick_upgrades_format_3_within_its_role(aws, invoke, moto, portal, other_site):
    def lacks_the_head(call, proceed):
        """The index lags, and has only the older version, which was moved first."""
        reply = proceed()
        if call.request.get("IndexName") == "written":
            entries = [x for x in json.loads(reply.data)["Items"] if x["source_item_id"] != {"S": "1"}]
            return Response(json.dumps({"Items": entries}))
        return reply

    watch(aws, portal, to=[hook := Receiver(other_site)], source_keys={"every": "1w"})
    since = aws.now()
    portal.put(1), poll(aws), portal.put(1, price=800), poll(aws)
    # What a run of that format left when it crashed.
    note = RecoveryNote(id="#follow#note#acme")
    update(aws.store.states, note, lambda x: replace(x, next_run_at=since, owed_since=since))
    empty = {"waiting": [], "done": [], "given_up": [], "done_count": 0, "given_up_count": 0}
    aws.store.archive.put(old_list := "followups/_alerts/events.json", json.dumps(empty).encode())
    moto.intercept = lacks_the_head
    assert invoke({})["status"] == "success"
    assert (aws.store.archive.get(old_list), aws.store.states.get(note.id).owed_since) == (None, None)
    assert hook.told == [("new", "1"), ("price_cut", "1")]
