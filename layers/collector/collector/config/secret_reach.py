"""Finds the secrets in sources.toml that a stack's functions cannot read."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from collector.model.secrets import references_in
from collector.model.source import Source

_ARN = re.compile(r"arn:[^:]+:[^:]+:(?P<home>[^:]+:[^:]+):(?P<resource>.+)")
# What stands before SecretsPrefix, in a secret's name and in its ARN.
_STARTS = {"ssm": ("/", "parameter/"), "secretsmanager": ("", "secret:")}


def secret_warnings(
    sources: list[Source], alerts: dict[str, dict[str, Any]], prefix: str | None, stack_arn: str = ""
) -> list[str]:
    """A warning for each reference that the stack cannot read, however many use it.

    With no `prefix`, only env: is known to be one.
    """
    users: dict[str, dict[str, None]] = defaultdict(dict)
    for user, table in _enabled_tables(sources, alerts):
        for reference in references_in(table):
            users[reference][user] = None
    warnings = []
    for reference, (first, *others) in users.items():
        if problem := _problem(reference, prefix, stack_arn):
            who = f"{first} and {len(others):,} more" if others else first
            warnings.append(f"{who}: the function cannot read {reference}, {problem}")
    return warnings


def _enabled_tables(sources: list[Source], alerts: dict[str, dict[str, Any]]) -> Iterator[tuple[str, object]]:
    yield from ((source.table, source.options) for source in sources if source.enabled)
    yield from ((f"alerts.{name}", keys) for name, keys in alerts.items() if keys.get("enabled") is not False)


def _problem(reference: str, prefix: str | None, stack_arn: str) -> str | None:
    scheme, _, name = reference.partition(":")
    if scheme == "env":
        return "since it has none of your environment. On AWS, use an ssm: reference"
    if prefix is None:
        return None
    in_name, in_arn = (f"{start}{prefix}/" for start in _STARTS[scheme])
    arn, stack = _ARN.fullmatch(name), _ARN.fullmatch(stack_arn)
    if arn and stack and arn["home"] != stack["home"]:
        return "which is in another region or account than the stack"
    if arn["resource"].startswith(in_arn) if arn else name.startswith(in_name):
        return None
    return f"which is outside SecretsPrefix. Keep it under {scheme}:{in_name}, or deploy with another prefix"
