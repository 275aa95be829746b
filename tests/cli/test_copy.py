"""The command `copy`, and tables that have outlived their stack."""

import boto3
import pytest

from collector.stores.aws.store import OUTPUT_OF_VARIABLE, stack_outputs
from tests.stores.test_feed import as_released
from tests.support.aws import aws_error


@pytest.fixture
def laptop(shell, site):
    flats = [{"id": number, "price": 900} for number in range(3)] + [{"id": None}]
    source = {"url": site.serve("/", lambda request: flats), "id": "id", "facts": {"price": "price"}}
    shell.configure(acme={**source, "track_changes": True, "track_removals": True})
    shell("run")
    flats[0]["price"] = 850
    shell("run", "--force")
    return shell


def output_of(shell, store):
    return [
        shell(*command.split(), "--store", store).out
        for command in ("export", "changes", "status acme --json")
    ]


def test_a_folder_goes_to_a_stack_and_back(laptop, stack):
    result = laptop("copy", ".collector", stack)
    assert (result.code, result.err) == (0, "Reading the sources\n")
    assert result.out.endswith(f"4 versions and 2 files of 1 source copied to {stack}.\n")
    assert laptop("copy", stack, "backups/today", "--json").json == {
        "versions": 4,
        "files": 2,
        "sources": [{"id": "acme", "action": "copied", "versions": 4}],
    }
    assert output_of(laptop, ".collector") == output_of(laptop, stack) == output_of(laptop, "backups/today")
    assert "0 sources changed" in laptop("apply", "--store", stack).out
    totals = laptop("run", "--force", "--json", "--store", stack).json["totals"]
    assert (totals["duplicate"], totals["new"], totals["changed"]) == (3, 0, 0)
    assert "keeps its own keys and cursor" in laptop("copy", ".collector", stack).err


def test_a_failure_says_to_repeat_it_and_leaves_the_source_disabled(laptop, stack, moto):
    moto.intercept = lambda call, proceed: (
        aws_error("Boom") if "copied" in call.request.get("Item", {}) else proceed()
    )
    result = laptop("copy", ".collector", stack)
    assert (result.code, "Boom" in result.err, "Repeat the command" in result.err) == (2, True, True)
    assert [each["enabled"] for each in laptop("status", "--json", "--store", stack).json] == [False]


def test_what_a_function_cannot_run_is_copied_with_a_warning(shell, stack, monkeypatch):
    (shell.folder / "flats.csv").write_text("id\n1\n")
    auth = {"kind": "bearer", "token": "env:TOKEN"}
    shell.configure(
        a={"connector": "csv", "url": "flats.csv", "id": "id"},
        b={"url": "http://127.0.0.1", "id": "id", "auth": auth},
    )
    shell("apply")
    result = shell("copy", ".collector", stack)
    assert (result.code, "a: a deployed function cannot" in result.err, "b: an env:" in result.err) == (
        0,
        True,
        True,
    )


def test_the_origin_is_not_even_migrated(laptop):
    as_released(laptop.folder / ".collector")
    before = (laptop.folder / ".collector/collector.sqlite").read_bytes()
    assert laptop("copy", ".collector", "backup").code == 0
    assert (laptop.folder / ".collector/collector.sqlite").read_bytes() == before


@pytest.mark.parametrize(
    ("origin", "target", "says"),
    [
        ("absent", "new", "no store at absent"),
        (".collector", "./.collector/", "the same store"),
        (".collector", ".collector/new", "is inside"),
        (".collector", ".", "is inside"),
        (".collector", "", "blank"),
        (".collector", "sources.toml", "could not use sources.toml"),
        (".collector", "aws:", "needs the stack's name"),
        (".collector", "tables:a,b", "three tables and a bucket"),
    ],
)
def test_bad_names(laptop, origin, target, says):
    result = laptop("copy", origin, target)
    assert (result.code, says in result.err, list(laptop.folder.rglob("new"))) == (2, True, [])


def test_tables_are_a_store_without_their_stack(laptop, stack, moto, monkeypatch):
    laptop("copy", ".collector", stack)
    sources, state, listings, bucket = map(
        stack_outputs(stack.removeprefix("aws:")).get, OUTPUT_OF_VARIABLE.values()
    )
    tables = f"tables:{sources},{state},{listings},{bucket}"
    assert "the same store" in laptop("copy", stack, tables).err
    moto.intercept = lambda call, proceed: (
        aws_error("Gone") if call.service == "cloudformation" else proceed()
    )
    assert laptop("copy", tables, "rescued").code == laptop("check", "--store", tables).code == 0
    assert output_of(laptop, tables) == output_of(laptop, "rescued") == output_of(laptop, ".collector")
    swapped = laptop("export", "--store", f"tables:{state},{sources},{listings},{bucket}")
    assert (swapped.code, "place of SOURCES, but is the STATE table" in swapped.err) == (2, True)
    assert (
        "the table absent" in laptop("export", "--store", f"tables:{sources},absent,{listings},{bucket}").err
    )
    assert laptop("purge", "acme", "--yes", "--store", tables).code == 0
    assert {x["source_id"]["S"] for x in boto3.client("dynamodb").scan(TableName=listings)["Items"]} == {
        "#index",
        "#upgraded",
    }
