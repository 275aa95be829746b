"""The real SAM against moto, which shows what CloudFormation is asked, though not what it would do."""

import json
import re
import shutil
import subprocess
from base64 import b64decode

import boto3
import pytest
from werkzeug.wrappers import Response

from collector.stores.aws.store import open_aws_store
from tests.releases.sample import versions_in
from tests.releases.test_samples import load_tables
from tests.support.api import rows
from tests.support.cloudformation import RELEASED, TEMPLATE, Resolved, add_the_index, create_stack
from tests.support.world import World
from tools import deploy
from tools.runtime_client import running_function
from tools.support import ROOT, SAM
from tools.template import create_tables

pytestmark = pytest.mark.integration


def test_sam_deploy_refuses_to_ship_what_is_not_built(moto, tmp_path):
    for name in ("template.yaml", "samconfig.toml"):
        shutil.copy(ROOT / name, tmp_path)
    done = subprocess.run([SAM, "deploy"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode != 0, ".aws-sam/build/template.yaml" in done.stderr) == (True, True), done.stderr
    assert not any(call.service == "s3" for call in moto.calls)


def test_sam_opens_the_pages_url_only_on_request_and_for_no_other_call():
    script = (
        "import json, sys; from samtranslator.translator.transform import transform; "
        "print(json.dumps(transform(json.load(sys.stdin), {}, None)))"
    )
    # As sam deploy leaves it, once it has uploaded the code.
    packaged = re.sub(r'(Uri": )"[^"]*"', r'\1"s3://bucket/code"', json.dumps(TEMPLATE))
    made = subprocess.check_output([SAM.with_name("python"), "-c", script], input=packaged, text=True)
    off, on = (Resolved(json.loads(made), WebPage=value) for value in ("false", "true"))
    assert not [name for name in (*off.resources, *off.outputs) if name.startswith("Web")]
    assert on.of_type("AWS::Lambda::Url") == {
        "WebFunctionUrl": {"AuthType": "NONE", "TargetFunctionArn": "WebFunction"}
    }
    public = [each for each in on.of_type("AWS::Lambda::Permission").values() if each["Principal"] == "*"]
    anyone = {"FunctionName": "WebFunction", "Principal": "*"}
    assert sorted(public, key=lambda each: each["Action"]) == [
        anyone | {"Action": "lambda:InvokeFunction", "InvokedViaFunctionUrl": True},
        anyone | {"Action": "lambda:InvokeFunctionUrl", "FunctionUrlAuthType": "NONE"},
    ]
    assert on.outputs["WebPageUrl"] == "WebFunctionUrl.FunctionUrl"
    assert all(on.resources[name] == each for name, each in off.resources.items())


def test_make_deploy_upgrades_a_released_stack_with_the_values_as_typed(
    built, moto, shell, site, monkeypatch
):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    with monkeypatch.context() as patch:
        patch.setattr(boto3, "DEFAULT_SESSION", boto3.Session(region_name="eu-west-1"))
        name = create_stack(RELEASED, AlarmEmail="you@example.com", MemoryMegabytes="2048")
        boto3.client("s3").create_bucket(
            Bucket=name, CreateBucketConfiguration={"LocationConstraint": "eu-west-1"}
        )
    # SAM cannot make a bucket of its own on moto, which drops the tags of a change set.
    settings = deploy.SAMCONFIG.read_text().replace("resolve_s3 = true", f's3_bucket = "{name}"')
    monkeypatch.setattr(deploy, "SAMCONFIG", shell.folder / "samconfig.toml")
    deploy.SAMCONFIG.write_text(settings)
    asked = []

    def finds_no_changes(call, proceed):
        """moto cannot expand a SAM template."""
        if call.operation == "CreateChangeSet":
            asked.append(call.request)
            return xml(call, "<Id>none</Id>")
        if call.operation == "DescribeChangeSet":
            return xml(
                call, "<Status>FAILED</Status><StatusReason>No updates are to be performed</StatusReason>"
            )
        return proceed()

    moto.intercept = finds_no_changes
    shell.configure(acme={"url": site.serve("/", rows(1)), "id": "id"})
    assert shell("run").code == 0
    monkeypatch.setenv("COPY_FROM", ".collector")
    monkeypatch.setattr(deploy, "build_for_aws", lambda: built)
    monkeypatch.setenv("STACK", name)
    monkeypatch.setenv("PARAMETERS", 'AlarmEmail="" Schedule=cron(0/5 6-22 * * ? *) FanOut=sqs')
    assert deploy.main() == 0

    sent = {
        value: asked[-1].get(key.replace("ParameterKey", "ParameterValue"))
        for key, value in asked[-1].items()
        if key.endswith("ParameterKey")
    }
    given = {"AlarmEmail": "", "Schedule": "cron(0/5 6-22 * * ? *)", "FanOut": "sqs"}
    assert (asked[-1]["ChangeSetType"], sent) == ("UPDATE", dict.fromkeys(RELEASED["Parameters"]) | given)
    assert [listing["raw"] for listing in shell("export", "--store", f"aws:{name}").lines] == rows(1)


def xml(call, result):
    name = call.operation
    return Response(f"<{name}Response><{name}Result>{result}</{name}Result></{name}Response>")


def test_the_new_function_collects_on_the_released_tables_before_and_after_their_update(
    built, dynamodb_local_variables, site, tmp_path
):
    name = dynamodb_local_variables["POWERTOOLS_SERVICE_NAME"] + "-old"
    tables = {key: value for key, value in create_tables(name, RELEASED).items() if key.endswith("_TABLE")}
    variables = dynamodb_local_variables | tables
    world = World(open_aws_store(variables))
    sample = json.loads((ROOT / "tests/releases/format-2-stack.json").read_text())
    load_tables(sample, variables)
    for key, data in sample["archive"].items():
        world.store.archive.put(key, b64decode(data))
    stored, flats = versions_in(world.store), rows(2)
    assert len(stored) == len(sample["versions"])
    world.define("later", url=site.serve("/", lambda request: flats), id="id")
    # Only this one is run, since the sample's sources name a port that is not this test's.
    event = {"sources": ["later"], "force": True}

    with running_function(built, variables, timeout=60, log=tmp_path / "log") as invoke:
        assert invoke(event)["totals"]["new"] == 2
        add_the_index(tables["LISTINGS_TABLE"])
        flats += rows(3)[2:]
        assert invoke(event)["totals"]["new"] == 1
        assert "health" in invoke({"check": "health"})
    after = versions_in(world.store)
    assert (len(after), all(version in after for version in stored)) == (len(stored) + 3, True)
