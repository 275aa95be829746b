import json
import secrets

import boto3
import pytest

from tools.template import load_template


@pytest.fixture
def stack(moto):
    """The template's tables, bucket and outputs, made by moto's CloudFormation."""
    template = load_template()
    kept = {
        name: resource for name, resource in template["Resources"].items() if "DeletionPolicy" in resource
    }
    outputs = {name: output for name, output in template["Outputs"].items() if output["Value"]["Ref"] in kept}
    del kept["ListingsRaw"]["Properties"]["StreamSpecification"]  # it depends on a parameter
    name = f"test-{secrets.token_hex(4)}"
    boto3.client("cloudformation").create_stack(
        StackName=name, TemplateBody=json.dumps({"Resources": kept, "Outputs": outputs})
    )
    return f"aws:{name}"


@pytest.fixture(params=["folder", "stack"])
def anywhere(request, shell, monkeypatch):
    if request.param == "stack":
        monkeypatch.setenv("COLLECTOR_STORE", request.getfixturevalue("stack"))
    return shell
