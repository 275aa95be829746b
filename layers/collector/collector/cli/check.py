"""The command `check`."""

from argparse import Namespace

from collector.app.check import check_access
from collector.app.opening import QueueName
from collector.cli.output import print_json
from collector.cli.table import print_table
from collector.model.errors import ConfigError


def command(args: Namespace) -> int:
    results = check_access(args.store, queue_of(args))
    if args.json:
        print_json([result._asdict() for result in results])
    else:
        rows = [(name, "ok" if ok else "error", detail) for name, ok, detail in results]
        print_table(("check", "result", "detail"), rows, coloured={"result"})
    passed = [result.ok for result in results]
    return 0 if all(passed) else 1 if any(passed) else 2


def queue_of(args: Namespace) -> QueueName | None:
    if args.queue != "kafka" and (args.topic, args.group) != (None, None):
        raise ConfigError("--topic and --group are Kafka's names. Add --queue kafka, or leave them out")
    return QueueName(args.queue, args.topic, args.group) if args.queue else None
