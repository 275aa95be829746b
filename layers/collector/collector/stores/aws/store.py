"""Opens the store of a stack, from inside its function or from outside by name."""

from collections.abc import Mapping

from collector.model.errors import ConfigError
from collector.stores.aws.archive import S3Archive
from collector.stores.aws.clients import client, store_errors
from collector.stores.aws.listings import DynamoListings
from collector.stores.aws.sources import DynamoJournals, DynamoSources, DynamoStates
from collector.stores.aws.table import Table
from collector.stores.protocols import Store

# Each resource's name reaches the function as a variable, and the command line as a stack output.
OUTPUT_OF_VARIABLE = {
    "SOURCES_TABLE": "SourcesTable",
    "STATE_TABLE": "StateTable",
    "LISTINGS_TABLE": "ListingsTable",
    "ARCHIVE_BUCKET": "ArchiveBucket",
}


def open_aws_store(variables: Mapping[str, str]) -> Store:
    if missing := [name for name in OUTPUT_OF_VARIABLE if not variables.get(name)]:
        raise ConfigError(f"the function's environment lacks {', '.join(missing)}")
    archive = S3Archive(variables["ARCHIVE_BUCKET"])
    return Store(
        sources=DynamoSources(Table(variables["SOURCES_TABLE"])),
        states=DynamoStates(Table(variables["STATE_TABLE"])),
        journals=DynamoJournals(Table(variables["STATE_TABLE"])),
        listings=DynamoListings(Table(variables["LISTINGS_TABLE"]), archive),
        archive=archive,
        close=lambda: None,  # the clients belong to the process
    )


def open_stack(name: str) -> Store:
    outputs = stack_outputs(name)
    return open_aws_store({variable: outputs[output] for variable, output in OUTPUT_OF_VARIABLE.items()})


def stack_outputs(name: str) -> dict[str, str]:
    if not name:
        raise ConfigError("--store needs the stack's name, as aws:collector")
    with store_errors(f"the stack {name}"):
        stack = client("cloudformation").describe_stacks(StackName=name)["Stacks"][0]
    outputs = {output["OutputKey"]: output["OutputValue"] for output in stack.get("Outputs", ())}
    if not outputs.keys() >= set(OUTPUT_OF_VARIABLE.values()):
        raise ConfigError(f"the stack {name} is not a deployed Collector: its outputs name no tables")
    return outputs
