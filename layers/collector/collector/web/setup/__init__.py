"""The screens that edit sources.toml. They are imported only where there is such a file to edit."""

from collector.web.setup import add, alerts, sources

BLUEPRINTS = [add.blueprint, alerts.blueprint, sources.blueprint]
