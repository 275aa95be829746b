"""The command `copy`."""

from argparse import Namespace

from collector.app.copy.opening import copy_warnings, open_transfer
from collector.app.copy.parallel import CopyProgress
from collector.app.copy.transfer import SourceCopy
from collector.cli.output import INTERRUPTED, note, print_json, say, warn
from collector.cli.progress import showing
from collector.cli.signals import interrupt, on_signals
from collector.cli.table import print_table
from collector.model.errors import StoreError
from collector.model.source import label_of
from collector.model.text import count

_MOST_LISTED = 100
_GO_ON = "Repeat the command to go on from there"


def command(args: Namespace) -> int:
    with open_transfer(args.origin, args.target) as transfer:
        try:
            with on_signals(interrupt), showing(lambda: _describe(transfer.progress)):
                copies = transfer.run()
        except KeyboardInterrupt:
            note(f"Interrupted. A source that is half copied stays disabled. {_GO_ON}.")
            return INTERRUPTED
        except StoreError as error:
            raise StoreError(f"{str(error).rstrip('.')}. The copy is not complete. {_GO_ON}") from error
    if args.json:
        sources = [{"id": x.source.id, "action": _action(x), "versions": x.versions} for x in copies]
        print_json(
            {"versions": transfer.progress.versions, "files": transfer.progress.files, "sources": sources}
        )
    else:
        _print_summary(copies, transfer.progress, args.target)
    for copy in copies:
        if not copy.is_taken:
            note(f"{label_of(copy.source)}: {args.target} is further on, and keeps its own keys and cursor.")
            continue
        for warning in copy_warnings(copy, args.origin, args.target):
            warn(warning)
    return 0


def _describe(progress: CopyProgress) -> str:
    counts = (
        (progress.listings, "listing", "read"),
        (progress.versions, "version", "copied"),
        (progress.files, "file", "copied"),
    )
    done = ", ".join(f"{count(number, noun)} {verb}" for number, noun, verb in counts if number)
    return f"{progress.step}: {done}" if done else progress.step


def _action(copy: SourceCopy) -> str:
    return "copied" if copy.is_taken else "kept"


def _print_summary(copies: list[SourceCopy], progress: CopyProgress, target: str) -> None:
    if 0 < len(copies) <= _MOST_LISTED:
        print_table(
            ("source", "action", "versions"), [(label_of(x.source), _action(x), x.versions) for x in copies]
        )
    written = f"{count(progress.versions, 'version')} and {count(progress.files, 'file')}"
    say(f"{written} of {count(len(copies), 'source')} copied to {target}.")
