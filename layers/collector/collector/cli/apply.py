"""The command `apply`."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from collector.app.apply import Edit, apply_edits, plan_edits
from collector.cli.alert_setup import AlertSetup
from collector.cli.opening import exists, is_stack, open_store, registry_for, stack_queue
from collector.cli.output import print_json, print_table, say, warn
from collector.config.definition import define, settings_of
from collector.config.file import load_configuration
from collector.config.secret_reach import secret_warnings
from collector.connectors.registry import Registry
from collector.http.urls import is_file_url
from collector.model.errors import ConfigError
from collector.model.source import Source, label_of
from collector.model.text import count
from collector.model.times import utc_now
from collector.reading.blanked_facts import blanked_facts_warning
from collector.schedule.forecast import host_warnings, outrun_warning
from collector.stores.locations import stack_name
from collector.stores.protocols import Store

_MOST_LISTED = 100
# The shortest period of an EventBridge rule, and of cron.
_SHORTEST_TICK = timedelta(minutes=1)


def command(args: Namespace) -> int:
    registry = registry_for(args.config)
    configuration = load_configuration(args.config, registry, warn)
    sources, alerts = configuration.sources, AlertSetup(args.config, configuration)
    if is_stack(args.store):
        check_for_aws(args.config, sources)
    if args.dry_run and not exists(args.store):
        edits = [Edit("added", source) for source in sorted(sources, key=lambda source: source.id)]
        alert_edits = alerts.apply(None)
    else:
        with open_store(args.store, create=not args.dry_run) as store:
            edits = edits_for(store, sources)
            if not args.dry_run:
                apply_edits(store, edits, utc_now)
            alert_edits = alerts.apply(store, dry_run=args.dry_run)
    _warn_of_secrets(args.config, sources, args.store)
    _warn_of_short_periods(sources, args.store)
    warn_of_outrun_quotas(edits, registry)
    _warn_of_busy_hosts(sources, registry, args.store)
    _warn_of_alerts(alerts, registry, args.store)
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


def _warn_of_alerts(alerts: AlertSetup, registry: Registry, store: str) -> None:
    of_the_place = alerts.warnings_for_aws() if is_stack(store) else alerts.missing_secrets()
    for warning in (*alerts.warnings(registry), *of_the_place):
        warn(warning)


def _warn_of_secrets(config: Path, sources: list[Source], store: str) -> None:
    """Warns of secrets that a stack cannot read. It is no error, since a worker elsewhere may read them."""
    if not is_stack(store):
        return
    from collector.stores.aws.stacks import find_stack

    prefix, arn = None, ""
    if name := stack_name(store):
        stack = find_stack(name)
        prefix, arn = stack.parameters.get("SecretsPrefix"), stack.arn
    for warning in secret_warnings(config, sources, prefix, arn):
        warn(warning)


def _warn_of_short_periods(sources: list[Source], store: str) -> None:
    short = [source for source in sources if source.enabled and settings_of(source).every < _SHORTEST_TICK]
    if short and not stack_queue(store):
        mend = (
            "Deploy with FanOut=sqs" if is_stack(store) else "Use collector scheduler, which ticks every 30 s"
        )
        warn(
            f"{count(len(short), 'source')} with a period under a minute, such as {label_of(short[0])}, "
            f"will run once a tick, and a tick is usually a minute. {mend}"
        )


def _warn_of_busy_hosts(sources: list[Source], registry: Registry, store: str) -> None:
    definitions = (define(source, registry) for source in sources if source.enabled)
    pays_to_wait = is_stack(store) and not stack_queue(store)
    for warning in host_warnings(definitions, utc_now(), pays_to_wait=pays_to_wait):
        warn(warning)


def warn_of_outrun_quotas(edits: list[Edit], registry: Registry, *, only_if_edited: bool = False) -> None:
    sharing: dict[str, list[Edit]] = defaultdict(list)
    for edit in edits:
        if edit.source.enabled and "quota" in edit.source.options:
            sharing[edit.source.table].append(edit)
    now = utc_now()
    for name, sharers in sharing.items():
        if only_if_edited and all(edit.action == "unchanged" for edit in sharers):
            continue
        if warning := outrun_warning(name, [define(edit.source, registry) for edit in sharers], now):
            warn(warning)


def check_for_aws(config: Path, sources: list[Source]) -> None:
    for source in sources:
        name = source.table
        if source.enabled and is_file_url(str(source.options.get("url"))):
            raise ConfigError(
                f"{config}: [sources.{name}] url: a deployed function cannot read a file of yours. "
                "Serve it over http or https, or use a local store"
            )


def disabled_warning(edits: list[Edit], config: Path) -> str | None:
    if not (names := [label_of(edit.source) for edit in edits if edit.action == "disabled"]):
        return None
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return (
        f"{count(len(names), 'source')} disabled, since {config} leaves out or turns off "
        f"{', '.join(names[:_MOST_LISTED])}{more}. Stored listings are kept"
    )


def edits_for(store: Store, sources: list[Source], warn: Callable[[str], None] = warn) -> list[Edit]:
    """What would make the store match, with a warning for each edit that blanks stored facts."""
    edits = plan_edits(store, sources)
    for edit in edits:
        if edit.action == "updated" and (warning := blanked_facts_warning(store, edit.source)):
            warn(warning)
    return edits
