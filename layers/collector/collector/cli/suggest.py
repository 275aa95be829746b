"""The command `suggest`."""

from argparse import Namespace

from collector.cli.output import write_lines
from collector.cli.signals import interrupt, on_signals
from collector.suggest.source import suggest


def command(args: Namespace) -> int:
    with on_signals(interrupt):  # so that a browser's profile is cleared up
        name, draft = suggest(args.target)
    write_lines([draft.as_toml(name).encode("utf-8", "replace")])
    return 0
