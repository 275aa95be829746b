"""Turns pydantic's findings into one message: the key, what is wrong, and the likely mend."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from collector.model.errors import ConfigError
from collector.model.text import choices, clip

M = TypeVar("M", bound=BaseModel)

_EXAMPLES = {
    "url": 'url = "https://example.com/listings"',
    "id": 'id = "id", naming the field that tells records apart',
    "paging": 'paging = { kind = "next_url", path = "next" }',
    "since": 'since = { param = "updated_since" }',
    "auth": 'auth = { kind = "bearer", token = "env:ACME_TOKEN" }',
    "allow_private": 'allow_private = ["127.0.0.1"]',
    "headers": 'headers = { Accept = "application/json" }',
    "drop": 'drop = ["phone", "agent.email"]',
    "ignore": 'ignore = ["last_seen"]',
    "strip": 'strip = ["searchId", "utm_*"]',
    "cron": 'cron = "0 8-19 * * *"',
    "timezone": 'timezone = "Europe/Berlin"',
    "detail": 'detail = { select = "main", drop = [".contact"] }',
    "params": 'params = { city = "Lyon" }',
}
_EXPECTED = {
    "string": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "list": "a list",
    "tuple": "a list",
    "dict": "a table",
    "model": "a table",
}
# Where the type alone would say too little.
_EXPECTED_OF_KEY = {
    "detail": "true or a table",
    "detail.select": "a CSS selector in quotes",
    "detail.drop": "a list of CSS selectors",
}


class Mistake(ConfigError):
    """Something wrong with one key of a source."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}" if key else problem)
        self.key = key
        self.problem = problem


def validated(
    model: type[M],
    options: dict[str, Any],
    known_keys: Iterable[str] = (),
    examples: Mapping[str, str] = _EXAMPLES,
) -> M:
    """The options as a model. Raises a Mistake, which may quote `examples` of how to write each key.

    A key that is unknown is compared with `known_keys`, or else with the model's own.
    """
    try:
        return model.model_validate(options)
    except ValidationError as error:
        findings = error.errors()
    # A misspelt key also makes the right one missing, and the misspelling is the better clue.
    finding = min(findings, key=lambda finding: finding["type"] != "extra_forbidden")
    path = _written_path(finding, options)
    if finding["type"] == "extra_forbidden":
        known = (known_keys or model.model_fields) if len(path) == 1 else _table_keys(model, path[0], options)
        raise Mistake(".".join(path), f"unknown key. {choices(path[-1], known)}")
    raise _explained(finding, path, examples)


def _explained(finding: ErrorDetails, path: list[str], examples: Mapping[str, str]) -> Mistake:
    key = ".".join(path)
    if finding["type"] == "union_tag_invalid":
        tag, tags = finding["ctx"]["tag"], re.findall(r"'(\w+)'", finding["ctx"]["expected_tags"])
        return Mistake(f"{key}.kind", f'unknown kind "{clip(tag, 40)}". {choices(tag, tags)}')
    if finding["type"] == "value_error":
        return Mistake(key, str(finding["ctx"]["error"]))
    example = f". For example: {examples[path[0]]}" if path and path[0] in examples else ""
    if finding["type"] == "union_tag_not_found":
        return Mistake(f"{key}.kind", f"missing{example}")
    if finding["type"] == "missing":
        # The example of a table that has kinds may be of another kind.
        is_shown = example and (len(path) == 1 or "kind = " not in example)
        return Mistake(key, f"missing{example}" if is_shown else f"missing. Add {path[-1]} = …")
    expected = _EXPECTED_OF_KEY.get(key) or _EXPECTED.get(finding["type"].partition("_")[0])
    if expected and finding["type"].endswith(("_type", "_parsing", "_from_float")):
        return Mistake(key, f"must be {expected}{example}")
    return Mistake(key, finding["msg"].replace("Input should be", "must be").replace("'", '"'))


def _written_path(finding: ErrorDetails, options: dict[str, Any]) -> list[str]:
    """The location less the names that pydantic adds for the branches of a union."""
    path: list[str] = []
    value: Any = options
    for position, part in enumerate(finding["loc"], start=1):
        is_last = position == len(finding["loc"])
        if isinstance(value, dict) and part == value.get("kind") and not (is_last and part in value):
            continue
        if isinstance(value, dict) and (part in value or finding["type"] == "missing"):
            path.append(str(part))
            value = value.get(part)
    return path


def _table_keys(model: type[BaseModel], key: str, options: dict[str, Any]) -> set[str]:
    kind = options[key].get("kind") if isinstance(options[key], dict) else None
    field = model.model_fields.get(key)
    return {
        each.alias or name
        for table in _models_in(field.annotation if field else None)
        if "kind" not in table.model_fields or kind in get_args(table.model_fields["kind"].annotation)
        for name, each in table.model_fields.items()
    }


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
