"""Parses the command line, and turns expected failures into one message and exit code 2."""

import argparse
import math
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from functools import partial

from collector.cli import toastmasters_arguments
from collector.cli.arguments import A_STORE, add_command, address, instant, positive, seconds
from collector.cli.output import INTERRUPTED, note
from collector.model.errors import CollectorError
from collector.model.version import VERSION


def main(arguments: Sequence[str] | None = None, *, once_imported: Callable[[], None] = lambda: None) -> int:
    args = build_parser().parse_args(arguments)
    try:
        command = pkgutil.resolve_name(args.command)
        once_imported()
        code: int = command(args)
        sys.stdout.flush()
    except CollectorError as error:
        note(f"collector: {error}")
        return 2
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        # Or Python's own last flush would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # the reader has had enough, as `head` does
            return 0
        note(f"collector: {error}")
        return 2
    return code


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="collector", description="Polls listing sources and keeps every listing once, raw."
    )
    parser.add_argument("--version", action="version", version=f"collector {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    add = partial(add_command, commands)

    sub = add("run", "run:command", "collect from the sources that are due")
    sub.add_argument("sources", nargs="*", metavar="SOURCE", help="only these")
    sub.add_argument("--force", action="store_true", help="also those that are not due")
    sub.add_argument("--timeout", type=seconds, default=math.inf, metavar="SECONDS", help="stop by then")

    sub = add("apply", "apply:command", "make the store's sources match the file")
    sub.add_argument("--dry-run", action="store_true", help="only show what would change")

    sub = add("status", "status:command", "show each source's state and health")
    sub.add_argument("source", nargs="?", metavar="SOURCE", help="this one, in full")
    sub.add_argument("--reply", action="store_true", help="show the last reply that failed it")

    sub = add("list", "listing:command", "show the newest flats, with their prices and links")
    sub.add_argument("sources", nargs="*", metavar="SOURCE", help="only these")
    sub.add_argument("--sort", metavar="FACT", help="lowest first, as by price; default: newest first")
    sub.add_argument("--reverse", action="store_true", help="highest or oldest first")
    sub.add_argument("--limit", type=positive, default=20, metavar="N", help="how many; default: 20")
    sub.add_argument("--alert", metavar="NAME", help="only flats that pass this alert's filters")

    sub = add("alerts", "alerts:command", "show what alerts have sent, what waits and what was given up")
    sub.add_argument("name", nargs="?", metavar="NAME", help="this one, with its latest messages")
    sub.add_argument("--test", action="store_true", help="send a sample to each channel")

    sub = add("export", "export:export", "print the stored listings", has_json=False)
    sub.add_argument("sources", nargs="*", metavar="SOURCE", help="only these")
    _add_output_options(sub)
    sub.add_argument("--since", type=instant, metavar="TIME", help="only those stored at or after it")
    sub.add_argument("--no-raw", action="store_true", help="leave the records out")

    sub = add("changes", "export:changes", "print what is new, changed and gone", has_json=False)
    sub.add_argument("sources", nargs="*", metavar="SOURCE", help="only these")
    sub.add_argument("--since", type=instant, metavar="TIME", help="only events at or after it")
    _add_output_options(sub)
    sub.add_argument("--follow", action="store_true", help="keep printing, each event once")

    sub = add("copy", "copy:command", "copy a whole store, to back it up or to move it", has_store=False)
    sub.add_argument("origin", metavar="FROM", help=A_STORE)
    sub.add_argument("target", metavar="TO", help="the same; a folder is made if it is not there")

    sub = add("purge", "purge:purge", "erase listings with their history")
    sub.add_argument("source", metavar="SOURCE")
    sub.add_argument("ids", nargs="*", metavar="ID", help="only these; with none, the whole source")
    sub.add_argument("--yes", action="store_true", help="do not ask before erasing a whole source")

    sub = add("reset", "purge:reset", "forget a source's cursor, and keep its listings")
    sub.add_argument("source", metavar="SOURCE")

    sub = add("preview", "preview:command", "fetch a source's first page and show what would be stored")
    sub.add_argument("source", metavar="SOURCE")

    sub = add("suggest", "suggest:command", "print a sources.toml for a URL or a file", has_json=False)
    sub.add_argument("target", metavar="URL_OR_FILE")

    sub = add("add", "add:command", "add a URL or a file to sources.toml, and preview it", has_json=False)
    sub.add_argument("target", metavar="URL_OR_FILE")
    sub.add_argument("--name", help="the source's name; default: from the host or the file")

    sub = add("serve", "serve:command", "serve the web page, and poll meanwhile", has_json=False)
    sub.add_argument("--port", type=int, default=8420, help="default: 8420")
    sub.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets other devices in; default: 127.0.0.1")
    sub.add_argument("--link", action="store_true", help="only print a link that signs in to a running page")

    sub = add("scheduler", "daemons:scheduler", "tick until stopped", has_json=False)
    sub.add_argument(
        "--interval", type=seconds, default=30, metavar="SECONDS", help="between ticks; default: 30"
    )
    _add_queue(sub, "send tasks there, and do not run sources here")
    sub.add_argument(
        "--hand-off",
        action="store_true",
        help="for your own consumers: a task that is sent counts as the run",
    )
    _add_daemon_options(sub, "tick")

    sub = add("worker", "daemons:worker", "run tasks from a queue until stopped", has_json=False)
    _add_queue(sub, "where the tasks are")
    _add_daemon_options(sub, "task")

    _add_queue(add("check", "check:command", "try the store and the queue"), "try it too")

    toastmasters_arguments.add_commands(commands)
    return parser


def _add_output_options(sub: argparse.ArgumentParser) -> None:
    summary = "default: csv or parquet if FILE ends so, and otherwise jsonl"
    sub.add_argument("--format", choices=("jsonl", "csv", "parquet"), help=summary)
    sub.add_argument("--output", metavar="FILE", help="write there, replacing it only when all is written")
    summary = "add a column picked from the record by JMESPath"
    sub.add_argument("--field", action="append", default=[], metavar="PATH", help=summary)
    sub.add_argument("--match", action="store_true", help="add flat, which is equal for listings of one flat")


def _add_queue(sub: argparse.ArgumentParser, purpose: str) -> None:
    sub.add_argument(
        "--queue",
        default=os.environ.get("COLLECTOR_QUEUE") or None,
        help=f"sqs, sqs:NAME or kafka: {purpose}; default: $COLLECTOR_QUEUE",
    )
    sub.add_argument("--topic", metavar="NAME", help="Kafka's topic; default: scraping-tasks")
    sub.add_argument("--group", metavar="NAME", help="the workers' Kafka group; default: collector-workers")


def _add_daemon_options(sub: argparse.ArgumentParser, unit: str) -> None:
    summary = f"the longest {unit}; a longer job goes on in the next; default: 300"
    sub.add_argument("--timeout", type=seconds, default=300, metavar="SECONDS", help=summary)
    summary = "answer GET /health there; default host: 127.0.0.1"
    sub.add_argument("--health-port", type=address, metavar="[HOST:]PORT", help=summary)
