"""Holds each function's handler to the role that template.yaml gives it, which moto would not."""

import os
import pkgutil
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cache

import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from collector.stores.aws import clients
from tests.support.cloudformation import TEMPLATE, Resolved

# What each handler in collector_fn calls, and the parameters without which its function does not exist.
HANDLERS = {
    "CollectorFunction": ("collector_fn.app.handle_tick", {}),
    "WorkerFunction": ("collector_fn.worker.handle_tasks", {"FanOut": "sqs"}),
    "PublisherFunction": ("collector_fn.publisher.handle_stream", {"PublishEvents": "true"}),
    "WebFunction": ("collector_fn.web.handle_request", {"WebPage": "true"}),
    "SnapshotFunction": ("collector_fn.snapshot.handle_snapshot", {"ToastmastersSnapshots": "true"}),
}
_ACTIONS = {"ListObjectsV2": "ListBucket", "HeadObject": "GetObject", "SendMessageBatch": "SendMessage"}


@cache
def _stack(**parameters):
    return Resolved(TEMPLATE, **parameters)


def _listed(value):
    return value if isinstance(value, list) else [value]


def _arn(service, resource):
    return f"arn:AWS::Partition:{service}:AWS::Region:AWS::AccountId:{resource}"


def _partitions(condition):
    """What a statement's condition adds to its table's name. LeadingKeys is the only one that is known here."""
    if condition is None:
        return [""]
    keys = condition["ForAllValues:StringEquals"]["dynamodb:LeadingKeys"]
    assert condition == {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": keys}}
    return [f" {key}" for key in keys]


class Role:
    """A function's role. `grants` are pairs of an action and a resource, and `used` those that allowed a call."""

    def __init__(self, function, **parameters):
        stack = _stack(**HANDLERS[function][1] | parameters)
        properties = stack.resources[function]["Properties"]
        role = properties["Role"].removesuffix(".Arn")
        attached = [
            policy for policy in stack.of_type("AWS::IAM::Policy").values() if role in policy["Roles"]
        ]
        policies = [*stack.resources[role]["Properties"]["Policies"], *attached]
        statements = [each for policy in policies for each in policy["PolicyDocument"]["Statement"]]
        assert all(
            x.keys() - {"Condition"} == {"Effect", "Action", "Resource"} and x["Effect"] == "Allow"
            for x in statements
        )
        self.grants = {
            (action, resource + partition)
            for each in statements
            for action in _listed(each["Action"])
            for resource in _listed(each["Resource"])
            for partition in _partitions(each.get("Condition"))
        }
        # The function knows a table, bucket or queue only through its variables.
        self._names = {os.environ.get(name): x for name, x in properties["Environment"]["Variables"].items()}
        self.used, self.denied = set(), []

    @contextmanager
    def assumed(self):
        """Denies any other call of Collector's, and fails in the end, since the code may outlive a denial."""
        make_call = BaseClient._make_api_call

        def checked(client, operation, request):
            service = client.meta.service_model.service_name
            if client is not clients.client(service):  # a test's own
                return make_call(client, operation, request)
            for resource in self._resources(service, request):
                self._require(f"{service}:{_ACTIONS.get(operation, operation)}", resource, request)
                if "IfMatch" in request:
                    self._require("s3:GetObject", resource)
            try:
                return make_call(client, operation, request)
            except ClientError as error:
                if clients.error_code(error) == "NoSuchKey":  # which S3 tells only those who may list
                    self._require("s3:ListBucket", self._named(request["Bucket"]))
                raise

        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(BaseClient, "_make_api_call", checked)
                yield
        finally:
            assert not self.denied, f"template.yaml does not allow {sorted(set(self.denied))}"

    def _require(self, action, resource, request=None):
        names = [resource]
        match request:
            case {"Item": {"source_id": {"S": partition}}} | {"Key": {"source_id": {"S": partition}}}:
                names.append(f"{resource} {partition}")
        allowing = {
            x for x in self.grants for name in names if fnmatchcase(action, x[0]) and fnmatchcase(name, x[1])
        }
        self.used |= allowing
        if not allowing:
            self.denied.append((action, names[-1]))
            raise ClientError({"Error": {"Code": "AccessDeniedException", "Message": resource}}, action)

    def _named(self, name):
        return f"{self._names.get(name, name)}.Arn"

    def _resources(self, service, request):
        match service, request:
            case "dynamodb", {"TableName": table, "IndexName": index}:
                return [f"{self._named(table)}/index/{index}"]
            case "dynamodb", {"RequestItems": tables}:
                return list(map(self._named, tables))
            case "s3", {"Bucket": bucket, "Key": key}:
                return [f"{self._named(bucket)}/{key}"]
            case _, {"TableName": name} | {"Bucket": name} | {"QueueUrl": name}:
                return [self._named(name)]
            case "ssm", {"Name": name}:
                return [_arn(service, f"parameter/{name.removeprefix('/')}")]
            case "secretsmanager", {"SecretId": name}:
                return [_arn(service, f"secret:{name}")]
            case "events", {"Entries": entries}:
                return [_arn(service, f"event-bus/{each.get('EventBusName', 'default')}") for each in entries]
        return ["a resource that tests/support/roles.py cannot name"]


def enforce_roles(monkeypatch):
    """Puts every handler under its role. Returns the grants that calls go on to use, by function."""
    used = {function: set() for function in HANDLERS}

    def under_its_role(function, handle):
        def handler(*arguments, **keywords):
            role = Role(function, **({"FanOut": "sqs"} if os.environ.get("TASK_QUEUE") else {}))
            role.used = used[function]
            with role.assumed():
                return handle(*arguments, **keywords)

        return handler

    for function, (target, _) in HANDLERS.items():
        handle = pkgutil.resolve_name(":".join(target.rsplit(".", 1)))
        monkeypatch.setattr(target, under_its_role(function, handle))
    return used
