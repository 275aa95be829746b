"""The arguments that commands share."""

import argparse
import os
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from collector.model.times import parse_time

A_STORE = "a folder, aws:STACK or tables:SOURCES,STATE,LISTINGS,BUCKET"


def add_command(
    commands: Any, name: str, command: str, summary: str, *, has_json: bool = True, has_store: bool = True
) -> argparse.ArgumentParser:
    """`command` is a module of this package and a function in it, imported only if it is run."""
    # No abbreviations: each would be a promise that a later flag could break.
    sub: argparse.ArgumentParser = commands.add_parser(
        name, help=summary, description=summary, allow_abbrev=False
    )
    sub.set_defaults(command=f"collector.cli.{command}")
    if has_store:
        _add_config_and_store(sub)
    if has_json:
        sub.add_argument("--json", action="store_true", help="print one JSON document")
    return sub


def _add_config_and_store(sub: argparse.ArgumentParser) -> None:
    sub.add_argument(
        "--config",
        type=Path,
        default=os.environ.get("COLLECTOR_CONFIG") or "sources.toml",
        metavar="FILE",
        help="default: $COLLECTOR_CONFIG, or sources.toml",
    )
    sub.add_argument(
        "--store",
        default=os.environ.get("COLLECTOR_STORE") or ".collector",
        help=f"{A_STORE}; default: $COLLECTOR_STORE, or .collector",
    )


def seconds(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f'"{text}" is not a positive number of seconds, such as 60')


def positive(text: str) -> int:
    if text.isdecimal() and int(text):
        return int(text)
    raise argparse.ArgumentTypeError(f'"{text}" is not a positive whole number, such as 50')


def address(text: str) -> tuple[str, int]:
    """[HOST:]PORT, with an IPv6 host in brackets. With no host, it is on loopback."""
    found = re.fullmatch(r"(?:([\w.-]+):|\[([\w:.%]+)\]:)?([0-9]{1,5})", text)
    if found and int(found[3]) < 2**16:
        return found[1] or found[2] or "127.0.0.1", int(found[3])
    raise argparse.ArgumentTypeError(
        f'"{text}" is not a port or a host and port, such as 8080 or 0.0.0.0:8080'
    )


def instant(text: str) -> datetime:
    if moment := parse_time(text):
        return moment
    raise argparse.ArgumentTypeError(f'"{text}" is not a time such as 2026-01-31 or 2026-01-31T09:30:00Z')
