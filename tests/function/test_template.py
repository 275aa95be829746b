"""template.yaml against the code. The tests' tables are made from it, which checks keys and indexes."""

import json
import random
import re
import tomllib

import pytest

from collector import Candidate, Page, Reject
from collector.config.secrets import look_up_secret
from collector.model.errors import ConfigError
from collector.model.times import utc_now
from collector.stores.aws.sources import DUE_INDEX
from collector.stores.aws.store import OUTPUT_OF_VARIABLE
from collector.stores.aws.written import WRITTEN_INDEX
from tests.support.alerts import Portal, Receiver, set_alerts
from tests.support.cloudformation import EVERYTHING_ON, TEMPLATE, Resolved
from tests.support.roles import HANDLERS, Role
from tools.support import ROOT
from tools.template import function_variables

RESOURCES = TEMPLATE["Resources"]
FUNCTION = RESOURCES["CollectorFunction"]["Properties"]


def of_type(kind):
    return [resource for resource in RESOURCES.values() if resource["Type"] == kind]


def default(reference):
    return TEMPLATE["Parameters"][reference["Ref"]]["Default"]


def test_every_function_is_held_to_its_role():
    assert Resolved(TEMPLATE, **EVERYTHING_ON).of_type("AWS::Serverless::Function").keys() == HANDLERS.keys()


@pytest.mark.parametrize(
    ("function", "call"),
    [
        ("CollectorFunction", lambda store: store.archive.delete("replies/acme/last.json")),
        ("CollectorFunction", lambda store: look_up_secret("ssm:/billing/key")),
        ("PublisherFunction", lambda store: list(store.listings.feed("acme", utc_now()))),
        ("SnapshotFunction", lambda store: store.archive.get("details/acme/1")),
    ],
    ids=["prefix", "secret", "index", "another function's"],
)
def test_a_call_outside_the_role_fails_a_test(aws, function, call):
    with pytest.raises(AssertionError, match="does not allow"), Role(function).assumed():
        call(aws.store)


def test_the_role_allows_nothing_but_the_calls_that_are_made(aws, invoke, grants_used, site):
    def does_everything(cursor, context):
        context.archive.put("work/acme/note", context.archive.get("acme/absent") or b"")
        context.archive.clear("work/acme")
        yield Page(candidates=[Candidate(id=1, raw=random.Random(1).randbytes(500_000))], cursor="1")
        yield Page(rejects=[Reject(raw="", reason="bad")], erase=[1], cursor="2")

    aws.script(does_everything, track_removals=True)
    aws.store.archive.put("rejects/acme/runs.json", b'{"runs": [%b["old.jsonl"]]}' % (b"[]," * 9))
    aws.store.archive.put("rejects/acme/old.jsonl", b"")
    for name, reference in {"a": "ssm:/collector/a", "b": "secretsmanager:collector/b"}.items():
        aws.define(name, url="http://127.0.0.1", id="id", auth={"kind": "bearer", "token": reference})
    portal = Portal(site, "portal")
    aws.define("portal", **portal.keys)
    set_alerts(aws, cheap={"to": [Receiver(site).entry], "on": ["new", "health"]})
    aws.run("portal"), portal.put(1)
    invoke({})
    invoke({"force": True})
    invoke({"check": "health"})
    with pytest.raises(ConfigError):
        invoke({"sources": ["absent"]})
    assert Role("CollectorFunction").grants - grants_used["CollectorFunction"] == {
        ("logs:CreateLogStream", "CollectorLogs.Arn"),
        ("logs:PutLogEvents", "CollectorLogs.Arn"),
        # For a store of format 3, as in test_alerts.py.
        ("dynamodb:GetItem", "ListingsRaw.Arn"),
        ("dynamodb:Query", "ListingsRaw.Arn/index/written"),
        ("s3:DeleteObject", "Archive.Arn/followups/*"),
    }


def test_variables_and_outputs_name_the_same_resources():
    variables = function_variables(TEMPLATE)
    assert set(variables) == {*OUTPUT_OF_VARIABLE, "POWERTOOLS_SERVICE_NAME", "SCHEDULE", "TASK_QUEUE"}
    assert (
        RESOURCES["WorkerFunction"]["Properties"]["Environment"]["Variables"].items()
        == {
            name: value for name, value in variables.items() if name not in ("SCHEDULE", "TASK_QUEUE")
        }.items()
    )
    for variable, output in OUTPUT_OF_VARIABLE.items():
        assert variables[variable] == TEMPLATE["Outputs"][output]["Value"]


def test_the_only_indexes_are_those_that_are_queried():
    tables = [table["Properties"] for table in of_type("AWS::DynamoDB::Table")]
    indexes = [index for table in tables for index in table.get("GlobalSecondaryIndexes", [])]
    assert [index["IndexName"] for index in indexes] == [DUE_INDEX, WRITTEN_INDEX]
    assert [index["Projection"] for index in indexes] == [{"ProjectionType": "KEYS_ONLY"}] * 2


def test_data_outlives_the_stack_and_is_private():
    tables, (bucket,) = of_type("AWS::DynamoDB::Table"), of_type("AWS::S3::Bucket")
    assert len(tables) == 3
    for resource in (*tables, bucket):
        assert (resource["DeletionPolicy"], resource["UpdateReplacePolicy"]) == (
            "RetainExceptOnCreate",
            "Retain",
        )
    for table in tables:
        assert table["Properties"]["BillingMode"] == "PAY_PER_REQUEST"
        assert table["Properties"]["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    assert list(bucket["Properties"]["PublicAccessBlockConfiguration"].values()) == [True] * 4


def test_the_function_and_its_rule():
    assert (FUNCTION["Runtime"], FUNCTION["Architectures"], FUNCTION["Handler"]) == (
        "python3.13",
        ["arm64"],
        "app.handler",
    )
    assert default(FUNCTION["Timeout"]) == 300
    assert default(FUNCTION["Events"]["Tick"]["Properties"]["Schedule"]) == "rate(1 minute)"
    assert (
        default(RESOURCES[FUNCTION["LoggingConfig"]["LogGroup"]["Ref"]]["Properties"]["RetentionInDays"])
        == 30
    )


def test_every_alarm_reaches_the_address():
    assert {str(alarm["Properties"]["AlarmActions"]) for alarm in of_type("AWS::CloudWatch::Alarm")} == {
        str([RESOURCES["AlarmSubscription"]["Properties"]["TopicArn"]])
    }
    assert RESOURCES["ScheduleStoppedAlarm"]["Properties"]["TreatMissingData"] == "breaching"


def test_the_publisher_is_off_by_default_and_gives_up_only_to_its_queue():
    publisher = RESOURCES["PublisherFunction"]
    parameter, on = TEMPLATE["Conditions"][publisher["Condition"]]["Fn::Equals"]
    assert default(parameter) != on
    mapping = publisher["Properties"]["Events"]["Versions"]["Properties"]
    assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    assert mapping["DestinationConfig"]["OnFailure"]["Destination"] == {
        "Fn::GetAtt": ["UnpublishedEvents", "Arn"]
    }


def test_the_layer_has_the_versions_that_the_tests_run_on():
    def pins(path):
        return {line.split(" ;")[0] for line in (ROOT / path).read_text().splitlines()}

    assert pins("layers/collector/requirements.txt") <= pins("requirements/runtime.txt")
    assert "awscrt" not in (ROOT / "layers/collector/requirements.txt").read_text()
    for path in [*ROOT.glob("requirements/*.txt"), ROOT / "layers/collector/requirements.txt"]:
        assert all(re.fullmatch(r"[\w.-]+==[\w.]+", pin) for pin in pins(path))


def test_samconfig_may_create_the_role():
    config = tomllib.loads((ROOT / "samconfig.toml").read_text())
    assert config["default"]["deploy"]["parameters"]["capabilities"] == "CAPABILITY_IAM"


def test_the_bucket_refuses_plain_http_even_once_the_stack_is_gone():
    policy = Resolved(TEMPLATE).resources["ArchivePolicy"]
    (rule,) = policy["Properties"]["PolicyDocument"]["Statement"]
    assert (rule["Effect"], rule["Principal"], rule["Action"]) == ("Deny", "*", "s3:*")
    assert rule["Resource"] == ["Archive.Arn", "Archive.Arn/*"]
    assert rule["Condition"] == {"Bool": {"aws:SecureTransport": "false"}}
    assert policy["DeletionPolicy"] == RESOURCES["Archive"]["DeletionPolicy"]


@pytest.mark.parametrize(("parameters", "expected"), [({}, None), ({"DeletionProtection": "true"}, True)])
def test_tables_are_protected_only_on_request(parameters, expected):
    tables = Resolved(TEMPLATE, **parameters).of_type("AWS::DynamoDB::Table")
    assert {table.get("DeletionProtectionEnabled") for table in tables.values()} == {expected}


@pytest.mark.parametrize("name", ["Schedule", "ToastmastersSchedule"])
def test_a_schedule_must_be_one_that_eventbridge_takes(name):
    good = ["rate(1 minute)", "rate(10 minutes)", "rate(1 day)", "rate(2 hours)", "cron(0/5 6-22 * * ? *)"]
    good += ["cron(0 8 ? * MON-FRI *)", "cron(0 8 ? * 6#3 2027)", "cron(0 8 L * ? *)"]
    bad = ["", "5m", "rate(5", "rate(1 minutes)", "rate(5 minute)", "rate(0 minutes)", "rate(30 seconds)"]
    bad += ["*/5 * * * *", "cron(*/5 * * * *)", "cron(0 8 * * * *)", "cron(0 8 ? * ? *)"]
    pattern = TEMPLATE["Parameters"][name]["AllowedPattern"]
    assert [each for each in good + bad if re.fullmatch(pattern, each)] == good


@pytest.mark.parametrize(
    "parameters", [{}, *({name: value} for name, value in EVERYTHING_ON.items()), EVERYTHING_ON]
)
def test_each_function_has_alarms_on_its_errors_and_throttles(parameters):
    stack = Resolved(TEMPLATE, **parameters)
    watched = {
        (alarm["Dimensions"][0]["Value"], alarm["MetricName"])
        for alarm in stack.of_type("AWS::CloudWatch::Alarm").values()
        if alarm["Namespace"] == "AWS/Lambda"
    }
    functions = stack.of_type("AWS::Serverless::Function")
    assert watched == {(name, metric) for name in functions for metric in ("Errors", "Throttles")}


def test_no_alarm_fires_because_the_stack_is_new():
    alarms = Resolved(TEMPLATE, **EVERYTHING_ON).of_type("AWS::CloudWatch::Alarm").values()
    (alarm,) = [alarm for alarm in alarms if alarm["TreatMissingData"] == "breaching"]
    minutes = alarm["WarmUpConfiguration"]["WarmUpPeriodDurationInMinutes"]
    assert 60 * int(minutes) >= alarm["Period"] * int(alarm["EvaluationPeriods"])


def test_a_tick_learns_of_the_queue_only_once_it_may_send_to_it():
    assert {"Tasks", "TaskQueuePolicy"} <= Resolved(TEMPLATE, FanOut="sqs").waits_for("CollectorFunction")


@pytest.mark.parametrize(("paused", "state"), [("false", "ENABLED"), ("true", "DISABLED")])
def test_a_pause_stops_every_schedule_and_wakes_nobody(paused, state):
    stack = Resolved(TEMPLATE, **EVERYTHING_ON, Paused=paused)
    functions = stack.of_type("AWS::Serverless::Function").values()
    events = [event for function in functions for event in function.get("Events", {}).values()]
    assert {event["Properties"]["State"] for event in events if event["Type"] == "Schedule"} == {state}
    assert ("ScheduleStoppedAlarm" in stack.resources) == (paused == "false")


def test_the_functions_that_fetch_run_in_the_given_subnets():
    stack, plain = Resolved(TEMPLATE, **EVERYTHING_ON), Resolved(TEMPLATE, FanOut="sqs")
    for name in ("CollectorFunction", "WorkerFunction"):
        network = stack.resources[name]["Properties"]["VpcConfig"]
        assert network == {"SubnetIds": ["subnet-0a", "subnet-1b"], "SecurityGroupIds": ["sg-0a"]}
        assert "VpcConfig" not in plain.resources[name]["Properties"]
    (policy,) = stack.resources["CollectorRole"]["Properties"]["ManagedPolicyArns"]
    assert policy.endswith("/AWSLambdaVPCAccessExecutionRole")
    assert "ManagedPolicyArns" not in plain.resources["CollectorRole"]["Properties"]


@pytest.mark.parametrize("parameters", [{"Dashboard": "true"}, EVERYTHING_ON])
def test_the_dashboard_shows_each_function_that_there_is(parameters):
    stack = Resolved(TEMPLATE, **parameters)
    (dashboard,) = stack.of_type("AWS::CloudWatch::Dashboard").values()
    widgets = {
        each["properties"]["title"]: each["properties"]
        for each in json.loads(dashboard["DashboardBody"])["widgets"]
    }
    assert {row[-1] for row in widgets["Errors"]["metrics"]} == set(
        stack.of_type("AWS::Serverless::Function")
    )
    assert Resolved(TEMPLATE).of_type("AWS::CloudWatch::Dashboard") == {}
