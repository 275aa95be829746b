"""Whatever a user can type needs its own entry in the manual, in the right place. No link may be dead.

An entry is a heading, or the first cell of a table row whose last cell is not empty. It holds one name in
backticks, with nothing else but that name's arguments: `--force`, `--since TIME`, `register(name)`.
"""

import dataclasses
import inspect
import re
from typing import Literal, get_args, get_origin

import pytest
from pydantic import BaseModel

import collector
from collector.alerts.rule import Reason, Rule
from collector.cli.main import build_parser
from collector.config.definition import SOURCE_KEYS, keys_of, shared_keys
from collector.config.file import _SECTIONS
from collector.config.settings import Settings
from collector.connectors.registry import _BUILT_IN, Registry
from collector.facts.reader import FactReader
from collector.model.errors import ErrorKind
from tools.support import ROOT
from tools.template import load_template

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The keys of every source that changes.md describes. configuration.md has the others.
KEYS_FOR_CHANGES = {"track_changes", "ignore", "track_removals", "drop"}


def without_code_blocks(text):
    return re.sub(r"^```.*?^```$", "", text, flags=re.MULTILINE | re.DOTALL)


class Section:
    """A page of the manual, or what stands under one of its headings."""

    def __init__(self, place, text):
        self.place = place
        self.text = without_code_blocks(text)

    def under(self, heading):
        """As far as the next heading of the same or a higher level. Empty if there is no such heading."""
        place = f"{self.place} > {heading}"
        found = re.search(rf"^(#+) {re.escape(heading)}$", self.text, re.MULTILINE)
        if not found:
            return Section(place, "")
        end = rf"^#{{1,{len(found[1])}}} "
        return Section(place, re.split(end, self.text[found.end() :], flags=re.MULTILINE)[0])

    def introduction(self):
        """What comes before its first subheading."""
        return Section(self.place, re.split(r"^##+ ", self.text, flags=re.MULTILINE)[0])

    def entries(self):
        headings = re.findall(r"^#+ `([^`\n]+)`$", self.text, re.MULTILINE)
        # A row with a rule below it is a table's header.
        rows = re.findall(r"^\| `([^`\n]+)` \|.*[^|\s] \|$(?!\n\|-)", self.text, re.MULTILINE)
        return {re.sub(r"\(.*\)$| [A-Z][A-Z-]*$", "", entry) for entry in headings + rows}

    def lacks(self, names):
        return [f"{self.place} has no entry for `{name}`" for name in sorted(set(names) - self.entries())]


def page(name):
    return Section(name, (ROOT / "docs" / name).read_text())


def commands_of(parser):
    yield parser
    for commands in parser._subparsers._group_actions if parser._subparsers else ():
        for command in commands.choices.values():
            yield from commands_of(command)


def parts_of(annotation):
    """A type, and all the types and literal values that it is made of."""
    yield annotation
    for argument in get_args(annotation):
        yield from parts_of(argument)


def values_of(annotation):
    return [value for part in parts_of(annotation) if get_origin(part) is Literal for value in get_args(part)]


def lacking_for_tables(model, section):
    """For keys whose value is a table. Each kind of table, such as paging's "token", has its own heading."""
    lacking = []
    for key in keys_of(model) & model.model_fields.keys():
        parts = parts_of(model.model_fields[key].annotation)
        tables = [part for part in parts if isinstance(part, type) and issubclass(part, BaseModel)]
        if not tables:
            continue
        in_every_kind = set.intersection(*map(keys_of, tables))
        lacking += section.lacks(f"{key}.{name}" for name in in_every_kind)
        for table in tables if "kind" in in_every_kind else ():
            for kind in values_of(table.model_fields["kind"].annotation):
                own = [f"{key}.{name}" for name in keys_of(table) - in_every_kind]
                lacking += section.lacks([kind]) + section.under(f"`{kind}`").lacks(own)
    return lacking


@pytest.mark.parametrize("command", list(commands_of(build_parser())), ids=lambda command: command.prog)
def test_a_command_and_its_flags(command):
    flags = set(command._option_string_actions) - {"-h", "--help"}
    flags -= page("commands.md").under("Common options").entries()
    manual, heading = page("commands.md"), f"`{command.prog}`"
    if command.prog.startswith("collector toastmasters "):  # these share one table of options
        manual, heading = page("toastmasters.md"), "Options"
    if command.prog != "collector":
        assert manual.lacks([command.prog]) == []
    assert manual.under(heading).lacks(flags) == []


def test_the_tables_of_sources_toml():
    tables = [f"[{name}.NAME]" if name != "defaults" else f"[{name}]" for name in _SECTIONS]
    assert page("configuration.md").introduction().lacks([*tables, "[[url_lists]]"]) == []
    assert page("scheduling.md").under("Lists of URLs").lacks(["file"]) == []


def test_the_keys_and_reasons_of_an_alert():
    assert page("alerts.md").under("Keys").lacks(keys_of(Rule)) == []
    assert page("alerts.md").under("Reasons").lacks(get_args(Reason)) == []


def test_the_keys_of_every_source():
    configuration = page("configuration.md")
    assert configuration.under("Every source").lacks({*SOURCE_KEYS, *shared_keys()} - KEYS_FOR_CHANGES) == []
    assert page("changes.md").introduction().lacks(KEYS_FOR_CHANGES) == []
    assert lacking_for_tables(Settings, configuration) == []


def test_the_facts_and_the_keys_of_their_table():
    assert page("facts.md").under("The facts").lacks(FactReader.columns) == []
    assert page("facts.md").under("Saying where a fact is").lacks(["path", "value", "unit"]) == []


@pytest.mark.parametrize("name", _BUILT_IN)
def test_a_connector_and_its_keys(name):
    """Those that its class declares are its own. It shares `id`, `link`, `member` and those that it inherits."""
    connector, records = Registry().find(name), page("configuration.md").under("Records")
    own = (keys_of(connector) & inspect.get_annotations(connector).keys()) - {"id", "link", "member"}
    section = page("connectors.md").under(f"`{name}`")
    if name == "toastmasters":
        section = page("toastmasters.md").under("Keys")
    assert page("connectors.md").lacks([name]) == []
    assert section.lacks(own) == []
    assert records.lacks(keys_of(connector) - own - shared_keys()) == []
    assert lacking_for_tables(connector, Section(records.place, records.text + section.text)) == []


def test_the_templates_parameters():
    assert page("deploying.md").under("Parameters").lacks(load_template()["Parameters"]) == []


def test_the_kinds_of_error():
    assert page("commands.md").under("Errors").lacks(values_of(ErrorKind)) == []


FOR_READING = {"open", "CollectorError", "Facts", *collector._HOMES["app.api"]}


@pytest.mark.parametrize("name", [name for name in collector.__all__ if name not in FOR_READING])
def test_a_public_name_and_its_fields(name):
    public, owner = getattr(collector, name), "context" if name == "Context" else name
    fields = [field.name for field in dataclasses.fields(public)] if dataclasses.is_dataclass(public) else []
    for_built_ins = (
        "trusts_validators",
        "cookies",
        "allowance",
        "drops_met",
        "is_backfill",
        *("verdict", "offset", "unfetched", "closing_cursor", "tracks_changes", "had_news", "stored_record"),
    )
    members = [f"{owner}.{field}" for field in fields if field not in for_built_ins]
    assert page("writing-a-connector.md").under("The API").lacks([name, *members]) == []


def test_the_names_for_reading_a_store():
    methods = [f"store.{name}" for name in vars(collector.StoreReader) if not name.startswith("_")]
    assert page("python.md").lacks([*FOR_READING, *methods]) == []


@pytest.mark.parametrize(
    "entry",
    [
        "### `rate`",
        "| Key | Meaning |\n|---|---|\n| `rate` | How fast. |",
        "| Key | Default | Meaning |\n|---|---|---|\n| `rate` | | How fast. |",
        "| `rate SPEED` | How fast. |",
        "| `rate(speed)` | How fast. |",
    ],
)
def test_a_heading_or_a_first_cell_is_an_entry(entry):
    assert Section("a page", f"## Keys\n{entry}\n## Others\n").under("Keys").lacks(["rate"]) == []


@pytest.mark.parametrize(
    "mention",
    [
        "Set `rate` to go slower.",
        "| `every` | Unlike `rate`, it is a duration. |",
        "| `every`, `rate` | See below. |",
        "| `rate_limit` | Another name. |",
        "| `rate` | none | |",
        "| `rate` | Meaning |\n|---|---|\n| `1/s` | Slow. |",
        "### More about `rate`",
        "```sh\n# `rate`\n```",
        "## Others\n| `rate` | In the wrong section. |",
    ],
)
def test_a_mere_mention_is_no_entry(mention):
    keys = Section("a page", f"## Keys\n{mention}\n").under("Keys")
    assert keys.lacks(["rate"]) == ["a page > Keys has no entry for `rate`"]


def test_a_key_of_one_kind_of_table_needs_its_entry_under_that_kind():
    """Three kinds of paging have a `param`."""
    text = page("configuration.md").text.replace("| `paging.param` | The parameter for the rows", "| |")
    assert lacking_for_tables(Registry().find("json"), Section("a page", text)) == [
        "a page > `offset` has no entry for `paging.param`"
    ]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", without_code_blocks(target.read_text()), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
