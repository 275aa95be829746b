import json

import pytest

from collector.function import tick as function
from collector.model.errors import ConfigError, StoreError
from collector.schedule import tick
from collector.stores.aws import clients
from tests.engine.test_deadline import waits_forever
from tests.support.api import rows
from tests.support.aws import aws_error
from tests.support.site import Reply
from tools.support import ROOT, free_ports
from tools.template import load_template


def event(name):
    return json.loads((ROOT / "events" / f"{name}.json").read_text())


def logged(lines, message):
    return [line for line in lines if line.get("message") == message]


def test_the_scheduled_event_runs_what_is_due_and_the_manual_one_forces(aws, invoke, site):
    for name in ("harbour-homes", "other"):
        aws.define(name, url=site.serve("/", rows(2)), id="id")
    summary = invoke(event("scheduled"))
    assert (summary["run_id"], summary["status"], summary["totals"]["new"]) == ("request-1", "success", 4)
    assert invoke({})["sources"] == []
    assert [(source["id"], source["duplicate"]) for source in invoke(event("manual"))["sources"]] == [
        ("harbour-homes", 2)
    ]


def test_a_failing_source_is_logged_and_counted_but_fails_no_invocation(aws, invoke, site):
    aws.define("down", url=site.serve("/down", Reply(status=403)), id="id")
    aws.define("up", url=site.serve("/up", rows(2)), id="id")
    assert invoke({})["status"] == "partial"
    lines = invoke.logs()
    (failure,) = logged(lines, "Source failed")
    assert (failure["source_id"], failure["error"]["kind"], failure["run_id"]) == (
        "down",
        "blocked",
        "request-1",
    )
    assert logged(lines, "Tick finished")[0]["totals"]["fetched"] == 2
    (metrics,) = [line for line in lines if "_aws" in line]
    (declared,) = metrics["_aws"]["CloudWatchMetrics"]
    assert {metric["Name"]: metrics[metric["Name"]] for metric in declared["Metrics"]} == {
        "NewListings": [2],
        "FailedSources": [1],
    }
    assert declared["Dimensions"] == [["service"]]


def test_no_enabled_source_is_a_warning_but_none_due_is_not(aws, invoke):
    assert invoke({})["status"] == "success"
    assert logged(invoke.logs(), "No enabled sources")[0]["level"] == "WARNING"
    aws.script(lambda cursor, context: [])
    invoke({}), invoke({})
    assert not logged(invoke.logs(), "No enabled sources")


def test_an_unregistered_connector_is_a_warning(aws, invoke):
    aws.define(connector="absent")
    assert invoke({})["status"] == "success"
    (line,) = logged(invoke.logs(), "Sources skipped")
    assert (line["level"], line["sources"]) == ("WARNING", ["acme"])
    assert '"absent"' in line["reason"]


def test_sources_that_did_not_fit_in_the_remaining_time_are_logged(aws, invoke, monkeypatch):
    monkeypatch.setattr(tick, "WORKERS", 1)
    for name in "abc":
        aws.script(waits_forever, name)
    invoke({}, seconds=3)
    (line,) = logged(invoke.logs(), "Sources skipped")
    assert (line["reason"], line["sources"]) == ("out of time", ["b", "c"])


def test_an_unreachable_store_fails_the_invocation(invoke, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    clients._client.cache_clear()
    with pytest.raises(StoreError, match="Could not connect"):
        invoke({})
    assert logged(invoke.logs(), "Tick failed")


@pytest.mark.parametrize("table", ["ListingsRaw", "SourceState"])
def test_a_store_that_fails_later_fails_it_too(aws, invoke, moto, site, table):
    def deny(call, proceed):
        return (
            aws_error("AccessDeniedException")
            if call.operation == "PutItem" and table in call.table
            else proceed()
        )

    aws.define(url=site.serve("/", rows(2)), id="id")
    moto.intercept = deny
    with pytest.raises(StoreError, match=f"{table}: AccessDeniedException"):
        invoke({})
    moto.forget()
    assert invoke({})["totals"]["new"] == 2


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        (None, "the event is null, not an object"),
        (["acme"], "not an object"),
        ({"source": ["acme"]}, 'unknown key "source". Did you mean "sources"?'),
        ({"sources": "acme"}, "sources must be a list"),
        ({"sources": []}, "one or more names"),
        ({"sources": [1]}, "sources must be a list"),
        ({"force": "yes"}, "force must be true or false"),
        ({"sources": ["acne"]}, 'no source is named "acne". Did you mean "acme"?'),
        ({"sources": [""]}, 'no source is named ""'),
        ({"sources": ["x" * 3000]}, "no source is named"),
    ],
)
def test_a_malformed_event_gets_a_clear_error(aws, invoke, bad, says):
    aws.script(lambda cursor, context: [])
    with pytest.raises(ConfigError) as caught:
        invoke(bad)
    assert says in str(caught.value)
    assert aws.state().last_run_at is None


def test_a_long_summary_keeps_its_failures_and_totals(aws, invoke, site, monkeypatch):
    monkeypatch.setattr(function, "_MOST_SOURCES_RETURNED", 1)
    aws.define("a", url=site.serve("/", rows(2)), id="id")
    aws.define("b", url=site.url + "/absent", id="id")
    summary = invoke({})
    assert ([source["id"] for source in summary["sources"]], summary["sources_omitted"]) == (["b"], 1)
    assert (summary["status"], summary["totals"]["new"]) == ("partial", 2)


def test_the_health_check_feeds_the_alarm_with_one_metric_for_any_number_of_sources(aws, invoke, site):
    flats = []
    aws.wait(days=-12)
    aws.define("silent", url=site.serve("/", lambda request: flats), id="id")
    for day in range(12):
        flats += [{"id": day}] * (day < 6)
        aws.wait(days=1)
        aws.run("silent")
    for name in ("failing", "healthy", "disabled"):
        aws.define(
            name, url=site.serve("/ok", []) + name.replace("healthy", ""), id="id", enabled=name != "disabled"
        )
    aws.tick()
    template = load_template()["Resources"]
    schedule = template["CollectorFunction"]["Properties"]["Events"]["HealthCheck"]["Properties"]
    assert invoke(json.loads(schedule["Input"])) == {"health": {"failing": 1, "healthy": 1, "silent": 1}}
    *lines, metrics = invoke.logs()
    assert [(line["source_id"], line["health"]) for line in lines] == [
        ("failing", "failing"),
        ("silent", "silent"),
    ]
    invoke({})
    for name, line, value in (("UnhealthySources", metrics, 2), ("ScheduleStopped", invoke.logs()[-1], 0)):
        alarm, (emitted,) = template[f"{name}Alarm"]["Properties"], line["_aws"]["CloudWatchMetrics"]
        assert line[alarm["MetricName"]] == [value]
        assert emitted["Namespace"] == alarm["Namespace"]
        assert emitted["Dimensions"] == [[dimension["Name"] for dimension in alarm["Dimensions"]]]
