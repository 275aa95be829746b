"""A command, flag or key that the manual leaves out is a failure, and so is a dead link."""

import re
from typing import get_args

import pytest

import collector
from collector.cli.main import build_parser
from collector.config.definition import keys_of, shared_keys
from collector.config.file import _SECTIONS
from collector.connectors.registry import _BUILT_IN, Registry
from collector.model.errors import SourceErrorKind
from tools.support import ROOT
from tools.template import load_template

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_WORDS = {
    word
    for page in PAGES
    for span in re.findall(r"`([^`\n]+)`", page.read_text())
    for word in re.findall(r"[\w-]+", span)
}


def words_of(parser):
    yield from parser._option_string_actions
    for commands in parser._subparsers._group_actions if parser._subparsers else ():
        for name, command in commands.choices.items():
            yield from (name, *words_of(command))


def test_every_command_and_flag():
    assert set(words_of(build_parser())) - {"-h", "--help"} - CODE_WORDS == set()


def test_every_connector_key_parameter_kind_and_public_name():
    keys = {key for name in _BUILT_IN for key in keys_of(Registry().find(name))} | shared_keys()
    names = {
        *_BUILT_IN,
        *keys,
        *load_template()["Parameters"],
        *get_args(SourceErrorKind),
        *_SECTIONS,
        "url_lists",
        *collector.__all__,
    }
    assert names - CODE_WORDS == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
