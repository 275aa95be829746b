"""Finds a stack, and opens its store: from inside its function, or by its name or its tables' names."""

from collections.abc import Mapping
from dataclasses import dataclass

from collector.model.errors import ConfigError, StoreError
from collector.stores.aws.archive import S3Archive
from collector.stores.aws.clients import client, code_behind, region, store_errors
from collector.stores.aws.entries import DynamoEntries
from collector.stores.aws.listings import DynamoListings
from collector.stores.aws.sources import DynamoInventories, DynamoJournals, DynamoSources, DynamoStates
from collector.stores.aws.table import Table
from collector.stores.protocols import Store

# Each resource's name reaches the function as a variable, and the command line as a stack output.
OUTPUT_OF_VARIABLE = {
    "SOURCES_TABLE": "SourcesTable",
    "STATE_TABLE": "StateTable",
    "LISTINGS_TABLE": "ListingsTable",
    "ARCHIVE_BUCKET": "ArchiveBucket",
}
_TABLES_FORM = "tables:SOURCES,STATE,LISTINGS,BUCKET"


class NoSuchStack(StoreError):
    """A stack that is not in the region, though it may be in another."""


@dataclass(frozen=True)
class Stack:
    """A stack as it is deployed."""

    arn: str
    status: str
    parameters: dict[str, str]
    outputs: dict[str, str]


def find_stack(name: str) -> Stack:
    if not name:
        raise ConfigError("aws: needs the stack's name, as aws:collector")
    try:
        with store_errors(f"the stack {name}"):
            found = client("cloudformation").describe_stacks(StackName=name)["Stacks"][0]
    except StoreError as error:
        # CloudFormation gives a malformed name the same code.
        if code_behind(error) == "ValidationError" and "does not exist" in str(error):
            raise NoSuchStack(
                f"the stack {name} does not exist in the region {region()}. "
                "If it is in another, set AWS_REGION, and if in another account, AWS_PROFILE"
            ) from error
        raise
    return Stack(
        arn=found["StackId"],
        status=found["StackStatus"],
        parameters={each["ParameterKey"]: each["ParameterValue"] for each in found.get("Parameters", ())},
        outputs={each["OutputKey"]: each["OutputValue"] for each in found.get("Outputs", ())},
    )


def open_aws_store(variables: Mapping[str, str]) -> Store:
    if missing := [name for name in OUTPUT_OF_VARIABLE if not variables.get(name)]:
        raise ConfigError(f"the function's environment lacks {', '.join(missing)}")
    archive = S3Archive(variables["ARCHIVE_BUCKET"])
    state, listings = Table(variables["STATE_TABLE"]), Table(variables["LISTINGS_TABLE"])
    return Store(
        sources=DynamoSources(Table(variables["SOURCES_TABLE"])),
        states=DynamoStates(state),
        journals=DynamoJournals(state),
        inventories=DynamoInventories(state),
        entries=DynamoEntries(listings),
        listings=DynamoListings(listings, archive),
        archive=archive,
        close=lambda: None,  # the clients belong to the process
    )


def open_stack(name: str) -> Store:
    outputs = stack_outputs(name)
    return open_aws_store({variable: outputs[output] for variable, output in OUTPUT_OF_VARIABLE.items()})


def open_tables(names: str) -> Store:
    """Opens tables whose stack is gone.

    A write to the wrong one would damage it, so their order is checked.
    """
    parts = [name.strip() for name in names.split(",")]
    if len(parts) != len(OUTPUT_OF_VARIABLE) or not all(parts):
        raise ConfigError(f"tables:{names} must name three tables and a bucket, as {_TABLES_FORM}")
    for name, place in zip(parts, ("SOURCES", "STATE", "LISTINGS"), strict=False):
        if (kind := _kind_of(Table(name))) != place:
            found = f"is the {kind} table" if kind else "is no table of Collector's"
            raise ConfigError(f"{name} stands in the place of {place}, but {found}. Write {_TABLES_FORM}")
    return open_aws_store(dict(zip(OUTPUT_OF_VARIABLE, parts, strict=True)))


def _kind_of(table: Table) -> str | None:
    keys = table.key_names()
    if "source_id" not in keys:
        return None
    return "LISTINGS" if "source_item_id" in keys else "STATE" if "due_shard" in keys else "SOURCES"


def stack_outputs(name: str) -> dict[str, str]:
    outputs = find_stack(name).outputs
    if not outputs.keys() >= set(OUTPUT_OF_VARIABLE.values()):
        raise ConfigError(f"the stack {name} is not a deployed Collector: its outputs name no tables")
    return outputs
