"""The command line and an AWS account: its credentials, its region and its secrets."""

import hashlib
import json

import boto3
import pytest

from collector.config.secrets import look_up_secret
from collector.model.errors import SourceError
from collector.stores.aws import clients
from tests.support.cloudformation import RELEASED, create_stack

SOURCE = {"url": "http://127.0.0.1", "id": "id"}
HOME = "us-east-1:123456789012"


@pytest.fixture
def new_session(moto):
    def forget():
        clients._client.cache_clear()
        clients._session_in.cache_clear()

    forget()
    yield
    forget()


def test_the_credentials_of_aws_login(shell, stack, new_session, monkeypatch):
    session = "arn:aws:iam::123456789012:user/you"
    (shell.folder / "config").write_text(f"[default]\nlogin_session = {session}\n")
    keys = {"accessKeyId": "signed-in", "secretAccessKey": "none", "sessionToken": "none"}
    token = {"accessToken": keys | {"accountId": "123456789012", "expiresAt": "2999-01-01T00:00:00Z"}}
    token |= dict.fromkeys(["refreshToken", "dpopKey", "clientId"], "none")
    (shell.folder / f"{hashlib.sha256(session.encode()).hexdigest()}.json").write_text(json.dumps(token))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(shell.folder / "config"))
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(shell.folder))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    shell.configure(acme=SOURCE)
    result = shell("apply", "--store", stack)
    assert (result.code, result.err) == (0, "")
    assert clients._session().get_credentials().access_key == "signed-in"


def test_aws_region_comes_first_and_a_missing_stack_names_it(shell, stack, new_session, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    result = shell("status", "--store", stack)
    assert (result.code, "does not exist in the region eu-west-1" in result.err) == (2, True)
    assert "in the region eu-west-1" in shell("status", "--store", "tables:one,two,three,four").err
    clients._client.cache_clear()
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    assert shell("status", "--store", stack).code == 0


def test_no_region_at_all(shell, new_session, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    assert "no region is set. Set AWS_REGION" in shell("status", "--store", "aws:collector").err


def test_apply_warns_once_of_each_secret_that_the_function_cannot_read(shell, moto):
    readable = [
        "ssm:/flats/prod/a",
        "ssm:/flats/prod/a:3",
        "secretsmanager:flats/prod/a#token",
        f"ssm:arn:aws:ssm:{HOME}:parameter/flats/prod/a",
        f"secretsmanager:arn:aws:secretsmanager:{HOME}:secret:flats/prod/a-AbCdEf#token",
    ]
    unreadable = {
        "env:KEY": "use an ssm: reference",
        "ssm:/collector/a": "under ssm:/flats/prod/",
        "ssm:/flats/production/a": "outside SecretsPrefix",
        "ssm:flats/prod/a": "outside SecretsPrefix",
        "secretsmanager:/flats/prod/a": "under secretsmanager:flats/prod/",
        "secretsmanager:flats/prod#a/b": "outside SecretsPrefix",
        f"ssm:arn:aws:ssm:{HOME}:parameter/other/a": "outside SecretsPrefix",
        "ssm:arn:aws:ssm:eu-west-1:123456789012:parameter/flats/prod/a": "another region or account",
    }
    source = SOURCE | {"params": {f"p{n}": each for n, each in enumerate([*readable, *unreadable])}}
    shell.configure(a=source, b=source, off=SOURCE | {"enabled": False, "params": {"key": "env:OFF"}})
    result = shell("apply", "--json", "--store", "aws:" + create_stack(RELEASED, SecretsPrefix="flats/prod"))
    assert (result.code, len(result.json["sources"])) == (0, 3)
    for line, (reference, advice) in zip(result.err.splitlines(), unreadable.items(), strict=True):
        assert line.startswith(f"warning: a and 1 more: the function cannot read {reference}, ")
        assert advice in line
    assert shell("apply").err == ""


def test_apply_warns_of_a_secret_in_an_alert(shell, stack):
    (shell.folder / "sources.toml").write_text(
        '[alerts.cheap]\nto = [{ kind = "slack", url = "env:BOT" }, { kind = "slack", url = "ssm:/collector/hook" }]\n'
        '[alerts.off]\nenabled = false\nto = [{ kind = "slack", url = "env:OFF" }]\n'
    )
    (line,) = (x for x in shell("apply", "--store", stack).err.splitlines() if "cannot read" in x)
    assert line.startswith("warning: alerts.cheap: the function cannot read env:BOT")


@pytest.fixture(params=["ssm:/collector/", "secretsmanager:collector/"])
def keep(request, moto):
    def call(value):
        reference = request.param + hashlib.sha256(request.node.name.encode()).hexdigest()
        scheme, _, name = reference.partition(":")
        if scheme == "ssm":
            boto3.client("ssm").put_parameter(Name=name, Value=value, Type="SecureString")
        else:
            boto3.client("secretsmanager").create_secret(Name=name, SecretString=value)
        return reference

    return call


def test_a_reference_picks_one_key_of_a_json_secret(keep, local, site):
    reference = keep(whole := '{"token": "hunter2-hunter2\\n", "a#b": "marked", "pin": 1.50}')
    assert [look_up_secret(reference + key) for key in ("", "#a#b", "#pin")] == [whole, "marked", "1.50"]
    url = site.serve("/", lambda request: {request.headers["Authorization"]: 1})
    local.define(url=url, id="id", records="items", auth={"kind": "bearer", "token": f"{reference}#token"})
    assert "Bearer ***" in local.run().error.message
    assert site.requests[0].headers["Authorization"] == "Bearer hunter2-hunter2"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("hunter2", "is not a JSON object"),
        ('["hunter2"]', "is not a JSON object"),
        ('{"hunter2": "hunter2"}', 'has no key "token"'),
        ('{"token": {"inner": "hunter2"}}', "neither text nor a number"),
        ('{"token": null}', "#token is not set"),
    ],
)
def test_a_key_that_cannot_be_picked_gives_nothing_away(keep, value, message):
    with pytest.raises(SourceError, match=message) as caught:
        look_up_secret(keep(value) + "#token")
    assert (caught.value.kind, "hunter2" in str(caught.value)) == ("config", False)
