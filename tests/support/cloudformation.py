"""What CloudFormation makes of a template with given parameters. A resource's name stands for its ids."""

import json
import re
import secrets

import boto3

from tests.support.shell import wait_for
from tools.support import ROOT
from tools.template import load_template

TEMPLATE = load_template()
RELEASED = load_template(ROOT / "tests/releases/format-2-template.yaml")
EVERYTHING_ON = {
    "AlarmEmail": "you@example.com",
    "Dashboard": "true",
    "DeletionProtection": "true",
    "FanOut": "sqs",
    "PublishEvents": "true",
    "SecurityGroups": "sg-0a",
    "Subnets": "subnet-0a,subnet-1b",
    "ToastmastersSnapshots": "true",
    "WebPage": "true",
}
_NO_VALUE = object()


class Resolved:
    """The resources and outputs that exist. Naming one that does not is an error, as on AWS."""

    def __init__(self, template, **parameters):
        self._template = template
        self._values = {
            name: str(each["Default"]) for name, each in template["Parameters"].items()
        } | parameters
        self._named = set()
        self.resources, self._needs = {}, {}
        for name, resource in self._present("Resources").items():
            self._named = set(re.findall(r"\w+", str(resource.get("DependsOn", ""))))
            self.resources[name], self._needs[name] = self._resolve(resource), self._named
        self._named = set()
        self.outputs = {name: self._resolve(each["Value"]) for name, each in self._present("Outputs").items()}
        functions = self.of_type("AWS::Serverless::Function")
        made_by_sam = {f"{name}Url" for name, each in functions.items() if "FunctionUrlConfig" in each}
        assert self._named.union(*self._needs.values()) <= self.resources.keys() | made_by_sam

    def of_type(self, kind):
        return {
            name: each.get("Properties", {}) for name, each in self.resources.items() if each["Type"] == kind
        }

    def waits_for(self, name):
        """All that is created or updated before it."""
        return self._needs[name].union(*map(self.waits_for, self._needs[name]))

    def _present(self, section):
        return {
            name: each
            for name, each in self._template[section].items()
            if "Condition" not in each or self._holds(each["Condition"])
        }

    def _holds(self, condition):
        return self._resolve(self._template["Conditions"][condition])

    def _reference(self, name):
        if name in self._values:
            return self._values[name]
        if not name.startswith("AWS::"):
            self._named.add(name.partition(".")[0])
        return _NO_VALUE if name == "AWS::NoValue" else name

    def _resolve(self, value):  # noqa: C901
        match value:
            case {"Ref": name}:
                return self._reference(name)
            case {"Fn::GetAtt": parts}:
                return self._reference(".".join(parts))
            case {"Fn::If": [condition, yes, no]}:
                return self._resolve(yes if self._holds(condition) else no)
            case {"Fn::Equals": [left, right]}:
                return self._resolve(left) == self._resolve(right)
            case {"Fn::Not": [condition]}:
                return not self._resolve(condition)
            case {"Fn::And": conditions}:
                return all(self._resolve(conditions))
            case {"Fn::Split": [mark, text]}:
                return self._resolve(text).split(mark)
            case {"Fn::Sub": sub}:
                text, own = (sub, {}) if isinstance(sub, str) else (sub[0], self._resolve(sub[1]))
                return re.sub(
                    r"\$\{(.+?)\}", lambda x: own[x[1]] if x[1] in own else self._reference(x[1]), text
                )
            case dict():
                return {
                    key: each for key, item in value.items() if (each := self._resolve(item)) is not _NO_VALUE
                }
            case list():
                return [each for each in map(self._resolve, value) if each is not _NO_VALUE]
        return value


def _data_only(template, **parameters):
    """The tables and the bucket with their outputs, and the parameters: what moto makes quickly."""
    resolved = Resolved(template, **parameters)
    kinds = ("AWS::DynamoDB::Table", "AWS::S3::Bucket")
    kept = {name: each for name, each in resolved.resources.items() if each["Type"] in kinds}
    return {
        "Parameters": {
            name: {"Type": "String", "Default": parameters.get(name, str(each["Default"]))}
            for name, each in template["Parameters"].items()
        },
        "Resources": kept,
        "Outputs": {
            name: {"Value": {"Ref": value}} for name, value in resolved.outputs.items() if value in kept
        },
    }


def create_stack(template, **parameters):
    """On moto. Returns its name."""
    name, body = f"test-{secrets.token_hex(4)}", json.dumps(_data_only(template, **parameters))
    boto3.client("cloudformation").create_stack(StackName=name, TemplateBody=body)
    return name


def add_the_index(table_name):
    """Waits until it is built. Meanwhile DynamoDB Local may fail any call, which DynamoDB does not."""
    table, dynamodb = TEMPLATE["Resources"]["ListingsRaw"]["Properties"], boto3.client("dynamodb")
    dynamodb.update_table(
        TableName=table_name,
        AttributeDefinitions=table["AttributeDefinitions"],
        GlobalSecondaryIndexUpdates=[{"Create": index} for index in table["GlobalSecondaryIndexes"]],
    )

    def is_built():
        (index,) = dynamodb.describe_table(TableName=table_name)["Table"]["GlobalSecondaryIndexes"]
        return index.get("IndexStatus", "ACTIVE") == "ACTIVE"

    wait_for(is_built)
