"""The command `suggest`."""

from argparse import Namespace

from collector.cli.output import write_data
from collector.suggest.source import suggest


def command(args: Namespace) -> int:
    name, draft = suggest(args.target)
    write_data(draft.as_toml(name).encode("utf-8", "replace"))
    return 0
