"""The least that a function with these libraries can do: import them, and make one call."""

import os

import boto3
import requests  # noqa: F401
from aws_lambda_powertools import Logger, Metrics  # noqa: F401
from pydantic import BaseModel  # noqa: F401


def handler(event: object, context: object) -> dict[str, str]:
    boto3.client("dynamodb").get_item(TableName=os.environ["STATE_TABLE"], Key={"source_id": {"S": "absent"}})
    return {"status": "success"}
