"""The command `add`."""

from argparse import Namespace

from collector.app.add import guess_source, save_addition, try_addition
from collector.app.configuration import registry_for
from collector.cli import preview
from collector.cli.output import say, warn, write_lines
from collector.cli.signals import interrupt, on_signals
from collector.model.errors import ConfigError
from collector.model.secrets import without_written_keys


def command(args: Namespace) -> int:
    config = args.config
    with on_signals(interrupt):  # so that a browser's profile is cleared up
        name, draft = guess_source(config, args.target, args.name)
    table = draft.as_toml(name)
    source = try_addition(config, name, table, warn)
    write_lines([f"{without_written_keys(table, source.options)}\n".encode()])
    if not preview.show_preview(name, source, registry_for(config), args.store, as_json=False):
        raise ConfigError(f"{name} was not added, since its preview failed. {config} is as it was")
    save_addition(config, name, table)
    say(f"Added {name} to {config}. Collect it with: collector run")
    return 0
