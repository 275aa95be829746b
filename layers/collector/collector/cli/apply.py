"""The command `apply`."""

from argparse import Namespace

from collector.app.apply import apply_file
from collector.cli.output import print_json, say, warn
from collector.cli.table import print_table
from collector.model.source import label_of
from collector.model.text import count

_MOST_LISTED = 100


def command(args: Namespace) -> int:
    edits, alert_edits = apply_file(args.config, args.store, warn, dry_run=args.dry_run)
    if args.json:
        listed = [{"id": edit.source.id, "action": edit.action} for edit in edits]
        of_alerts = [{"name": edit.alert.name, "action": edit.action} for edit in alert_edits]
        print_json(
            {"dry_run": args.dry_run, "sources": listed} | ({"alerts": of_alerts} if of_alerts else {})
        )
        return 0
    changes = [(label_of(edit.source), edit.action) for edit in edits if edit.action != "unchanged"]
    if len(changes) > _MOST_LISTED:  # what stops being collected must not be crowded out
        changes.sort(key=lambda change: change[1] != "disabled")
    if changes:
        print_table(("source", "action"), changes[:_MOST_LISTED])
    if len(changes) > _MOST_LISTED:
        say(f"... and {len(changes) - _MOST_LISTED:,} more. --json lists them all.")
    verb = "would change" if args.dry_run else "changed"
    say(f"{count(len(changes), 'source')} {verb}, {len(edits) - len(changes):,} unchanged.")
    for edit in alert_edits:
        if edit.action != "unchanged":
            say(f"The alert {edit.alert.name} {'would be' if args.dry_run else 'was'} {edit.action}.")
    return 0
