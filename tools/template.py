"""Reads template.yaml, so that local tables are the deployed ones."""

from pathlib import Path
from typing import Any

import boto3
import yaml

from tools.support import ROOT

_TABLE_PROPERTIES = ("BillingMode", "AttributeDefinitions", "KeySchema", "GlobalSecondaryIndexes")
_FAN_OUT_VARIABLES = ("TASK_QUEUE", "SCHEDULE")


class _Loader(yaml.CSafeLoader):
    """Expands CloudFormation's short forms, such as !Ref."""


def _long_form(loader: yaml.CSafeLoader, name: str, node: Any) -> dict[str, Any]:
    if isinstance(node, yaml.SequenceNode):
        return {f"Fn::{name}": loader.construct_sequence(node, deep=True)}
    value = loader.construct_scalar(node)
    return (
        {"Ref": value} if name == "Ref" else {f"Fn::{name}": value.split(".") if name == "GetAtt" else value}
    )


_Loader.add_multi_constructor("!", _long_form)


def load_template(path: Path = ROOT / "template.yaml") -> Any:
    return yaml.load(path.read_text(), _Loader)


def function_variables(template: Any) -> Any:
    return template["Resources"]["CollectorFunction"]["Properties"]["Environment"]["Variables"]


def create_tables(stack: str, template: Any = None) -> dict[str, str]:
    """Creates the tables as STACK-LogicalId, and returns the function's environment."""
    template, dynamodb = template or load_template(), boto3.client("dynamodb")
    for name, resource in template["Resources"].items():
        if resource["Type"] == "AWS::DynamoDB::Table":
            properties = {
                key: value for key, value in resource["Properties"].items() if key in _TABLE_PROPERTIES
            }
            dynamodb.create_table(TableName=f"{stack}-{name}", **properties)
    names = {"AWS::StackName": stack, "Archive": f"{stack}-archive"}
    return {
        variable: names.get(value["Ref"], f"{stack}-{value['Ref']}")
        for variable, value in function_variables(template).items()
        if variable not in _FAN_OUT_VARIABLES
    }
