"""One DynamoDB table, with flat records in place of typed attributes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from collector.model.deadline import Deadline
from collector.model.errors import StoreError
from collector.stores.aws.clients import client, code_behind, store_errors
from collector.stores.formats import FORMAT, check_format
from collector.stores.throttling import wait_out, when_admitted

Record = dict[str, Any]

BETWEEN = "BETWEEN :a AND :b"
WRITES_AT_ONCE = 16
# The most that DynamoDB looks up in one call.
KEYS_AT_ONCE = 100

# boto3's serializer handles nesting that we never store, at several times the cost.
_TYPE_TAGS = {str: "S", bytes: "B", bool: "BOOL"}


class Table:
    """The calls that the store makes to a table."""

    def __init__(self, name: str) -> None:
        self._name = name

    def get(self, key: Record) -> Record | None:
        item = self._call("get_item", Key=typed_item(key), ConsistentRead=True).get("Item")
        return self.checked(flat_record(item)) if item else None

    def put(
        self, record: Record, condition: str | None = None, values: Record | None = None, **options: Any
    ) -> bool:
        """Says whether the condition held."""
        request: Record = {"Item": typed_item({**record, "format": FORMAT}), **options}
        if condition:
            request.update(ConditionExpression=condition, ExpressionAttributeValues=typed_item(values or {}))
        try:
            self._call("put_item", **request)
        except StoreError as error:
            if code_behind(error) == "ConditionalCheckFailedException":
                return False
            raise
        return True

    def scan(self) -> Iterator[Record]:
        return map(self.checked, self._pages("scan", {"ConsistentRead": True}))

    def delete(self, key: Record) -> bool:
        """Says whether it was there."""
        return "Attributes" in self._call("delete_item", Key=typed_item(key), ReturnValues="ALL_OLD")

    def query(self, condition: str, values: Record, **options: Any) -> Iterator[Record]:
        """A page at a time, as it is consumed."""
        request = {"KeyConditionExpression": condition, "ExpressionAttributeValues": typed_item(values)}
        return self._pages("query", request | options)

    def range(self, source_id: str, comparison: str, *bounds: str, **options: Any) -> Iterator[Record]:
        """The items of one partition of the listings table whose keys compare so with :a and :b."""
        values = {":source": source_id, **dict(zip((":a", ":b"), bounds, strict=False))}
        return self.query(f"source_id = :source AND source_item_id {comparison}", values, **options)

    def get_many(self, keys: list[Record], deadline: Deadline, **options: Any) -> list[Record]:
        """Those of one batch of keys that exist."""
        found: list[Record] = []
        request = {"Keys": [typed_item(key) for key in keys], **options}
        empty_rounds = 0
        while True:
            deadline.check()
            reply = when_admitted(
                partial(self._call, "batch_get_item", RequestItems={self._name: request}), deadline
            )
            found += map(flat_record, reply["Responses"].get(self._name, ()))
            left = reply.get("UnprocessedKeys", {}).get(self._name, {}).get("Keys")
            if not left:
                return found
            # Keys left over past 1 MB are routine. Only a round that reads nothing means throttling.
            if len(left) == len(request["Keys"]):
                empty_rounds += 1
                wait_out(empty_rounds, deadline)
            request = {**request, "Keys": left}

    def key_names(self) -> set[str]:
        """The attributes that are keys of the table or of an index."""
        return {x["AttributeName"] for x in self._call("describe_table")["Table"]["AttributeDefinitions"]}

    def checked(self, record: Record) -> Record:
        check_format(record.get("format"), f"an item of the table {self._name}")
        return record

    def _pages(self, operation: str, request: Record) -> Iterator[Record]:
        while True:
            page = self._call(operation, **request)
            yield from map(flat_record, page["Items"])
            if "LastEvaluatedKey" not in page:
                return
            request = {**request, "ExclusiveStartKey": page["LastEvaluatedKey"]}

    def _call(self, operation: str, **request: Any) -> Any:
        if "RequestItems" not in request:
            request["TableName"] = self._name
        with store_errors(f"the table {self._name}"):
            return getattr(client("dynamodb"), operation)(**request)


def typed_item(record: Record) -> Record:
    return {
        name: {"N": str(value)} if type(value) is int else {_TYPE_TAGS[type(value)]: value}
        for name, value in record.items()
        if value is not None
    }


def flat_record(item: Record) -> Record:
    return {
        name: (int(value) if value.lstrip("-").isdecimal() else float(value)) if tag == "N" else value
        for name, typed in item.items()
        for tag, value in typed.items()
    }
