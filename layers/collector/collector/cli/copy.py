"""The command `copy`."""

from argparse import Namespace
from contextlib import closing

from collector.app.copy.transfer import SourceCopy, Tally, Transfer
from collector.cli.output import INTERRUPTED, note, print_json, print_table, say, warn
from collector.cli.progress import showing
from collector.cli.signals import interrupt, on_signals
from collector.http.urls import is_file_url
from collector.model.errors import ConfigError, StoreError
from collector.model.secrets import references_in
from collector.model.source import label_of
from collector.model.text import count
from collector.model.times import utc_now
from collector.stores.locations import exists, folder_of, is_stack, open_location
from collector.stores.protocols import Store

_MOST_LISTED = 100
_GO_ON = "Repeat the command to go on from there"


def command(args: Namespace) -> int:
    _check_the_names(args.origin, args.target)
    with (
        closing(open_location(args.origin, read_only=True)) as origin,
        closing(open_location(args.target)) as target,
    ):
        if _home(origin) == _home(target):
            raise ConfigError(f"{args.origin} and {args.target} are the same store")
        transfer = Transfer(origin, target, args.target, utc_now)
        try:
            with on_signals(interrupt), showing(lambda: _progress(transfer.tally)):
                copies = transfer.run()
        except KeyboardInterrupt:
            note(f"Interrupted. A source that is half copied stays disabled. {_GO_ON}.")
            return INTERRUPTED
        except StoreError as error:
            raise StoreError(f"{str(error).rstrip('.')}. The copy is not complete. {_GO_ON}") from error
    if args.json:
        sources = [{"id": x.source.id, "action": _action(x), "versions": x.versions} for x in copies]
        print_json({"versions": transfer.tally.versions, "files": transfer.tally.files, "sources": sources})
    else:
        _print_summary(copies, transfer.tally, args.target)
    for copy in copies:
        _print_notes(copy, args.origin, args.target)
    return 0


def _check_the_names(origin: str, target: str) -> None:
    if not (origin.strip() and target.strip()):
        raise ConfigError("a store's name is blank. Nothing was copied")
    if not exists(origin):
        raise ConfigError(f"no store at {origin}. Nothing was copied")
    if not (is_stack(origin) or is_stack(target)):
        inner, outer = sorted((folder_of(name).resolve() for name in (origin, target)), reverse=True)
        if outer in inner.parents:
            raise ConfigError(f"{inner} is inside {outer}, and would be taken for a part of that store")


def _home(store: Store) -> str:
    """What two names of one store have in common."""
    location = store.archive.location("any/file")
    return location if "://" in location else str(folder_of(location).resolve())


def _progress(tally: Tally) -> str:
    counts = (
        (tally.listings, "listing", "read"),
        (tally.versions, "version", "copied"),
        (tally.files, "file", "copied"),
    )
    done = ", ".join(f"{count(number, noun)} {verb}" for number, noun, verb in counts if number)
    return f"{tally.step}: {done}" if done else tally.step


def _action(copy: SourceCopy) -> str:
    return "copied" if copy.is_taken else "kept"


def _print_summary(copies: list[SourceCopy], tally: Tally, target: str) -> None:
    if 0 < len(copies) <= _MOST_LISTED:
        print_table(
            ("source", "action", "versions"), [(label_of(x.source), _action(x), x.versions) for x in copies]
        )
    written = f"{count(tally.versions, 'version')} and {count(tally.files, 'file')}"
    say(f"{written} of {count(len(copies), 'source')} copied to {target}.")


def _print_notes(copy: SourceCopy, origin: str, target: str) -> None:
    source, name = copy.source, label_of(copy.source)
    if not copy.is_taken:
        note(f"{name}: {target} is further on, and keeps its own keys and cursor.")
        return
    if extra := copy.comparison.only_in_target.count:
        warn(f"{name}: {target} keeps {count(extra, 'listing')} that {origin} lacks. A purge is not copied")
    if copy.state.damage:
        warn(f"{name}: its state is damaged in {origin}, so in {target} it will be read from the start")
    if source.enabled and is_stack(target):
        if is_file_url(str(source.options.get("url"))):
            warn(
                f"{name}: a deployed function cannot read a file of yours. Serve it over http, or disable it"
            )
        if any(reference.startswith("env:") for reference in references_in(source.options)):
            warn(f"{name}: an env: secret is read where the source runs. On AWS, use an ssm: reference")
