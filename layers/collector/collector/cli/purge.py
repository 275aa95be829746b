"""The commands that make a store forget: `purge` and `reset`."""

import sys
from argparse import Namespace

from collector.app import erase
from collector.app.opening import open_store
from collector.cli.output import note, print_json, say
from collector.config.names import named_sources
from collector.model.errors import ConfigError
from collector.model.text import clip, count
from collector.model.written_keys import masked


def purge(args: Namespace) -> int:
    with open_store(args.store, writes=True) as store:
        sources = named_sources(store, [args.source])
        name = sources[0].id if len(sources) == 1 else args.source
        if not (args.ids or args.yes or _user_agrees(name, len(sources), args.store)):
            raise ConfigError("nothing was erased. To erase a whole source without being asked, add --yes")
        done = erase.purge(store, args.source, args.ids or None)
    if args.json:
        print_json({"id": name, "erased": done.erased, "not_found": done.absent})
    else:
        say(f"Erased {count(done.erased, 'listing')} of {name}, with all history.")
    for item_id in done.absent:
        note(f'{name}: no listing has the id "{clip(item_id, 80)}"')
    if left := done.left:
        note(f'{name} still has what was erased under {count(len(left), "other id")}, as "{left[0]}".')
    if done.was_running:
        note(f"{name} was running, and may yet store the page that it was on. Purge again to be sure.")
    if done.erased and not args.ids and any(source.enabled for source in sources):
        note(f"{name} is enabled, so what it still lists can be collected again.")
    return 0 if not done.absent else 2 if set(done.absent) == set(args.ids) else 1


def _user_agrees(name: str, sources: int, store: str) -> bool:
    whose = masked(name) if sources == 1 else f"all {sources:,} sources of {name}"
    print(
        f"Erase every listing of {whose} in {store}, with its history? [y/N] ",
        end="",
        file=sys.stderr,
        flush=True,
    )
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")


def reset(args: Namespace) -> int:
    with open_store(args.store, writes=True) as store:
        erase.reset(store, args.source)
    if args.json:
        print_json({"id": args.source})
    else:
        say(f"{args.source} will be read from the start at its next run. Its listings are kept.")
    return 0
