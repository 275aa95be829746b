"""The one renderer of tables."""

import sys

import pytest

from collector.cli.table import print_table

ROWS = [("acme", "error: shape", 1200, "no list at records, so try another path")]


@pytest.fixture
def printed(capsys, monkeypatch):
    def printed(*, is_a_terminal, **options):
        monkeypatch.setenv("COLUMNS", "48")
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.delenv("NO_COLOR", raising=False)
        monkeypatch.setattr(sys.stdout, "isatty", lambda: is_a_terminal)
        print_table(("source", "outcome", "new", "why"), ROWS, coloured={"outcome"}, **options)
        return capsys.readouterr().out.splitlines()[1:]

    return printed


def test_a_pipe_gets_each_row_whole_and_plain(printed):
    assert printed(is_a_terminal=False) == [
        "acme    error: shape  1,200  no list at records, so try another path"
    ]


def test_a_terminal_gets_colours_and_wrapped_text(printed):
    assert printed(is_a_terminal=True) == [
        "acme    \x1b[31merror: shape\x1b[0m  1,200  no list at records,",
        "                             so try another path",
    ]


def test_a_clipped_column_is_cut_and_a_link_is_not(printed):
    link = "https://example.com/" + "a" * 60
    assert printed(is_a_terminal=False, clipped={"why"}, links=[[link]]) == [
        "acme    error: shape  1,200  no list at records…",
        link,
    ]
