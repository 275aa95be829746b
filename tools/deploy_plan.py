"""Works out what a deploy is to do, and refuses one that would fail or do something else. It only reads."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from collector.app.configuration import check_for_aws, read_configuration
from collector.config.secret_reach import secret_warnings
from collector.model.errors import ConfigError
from collector.model.times import parse_duration
from collector.stores.aws.clients import client, region, store_errors
from collector.stores.aws.store import NoSuchStack, Stack, find_stack
from collector.stores.locations import exists
from tools.parameters import check_parameters, parse_parameters
from tools.template import load_template

_DEFAULT_STACK = "collector"
# Those that change a table, which takes no other change in the deployment that gives it an index.
_TABLE_PARAMETERS = ("PublishEvents", "DeletionProtection")


@dataclass(frozen=True)
class Plan:
    """A deploy that has passed the checks. A parameter that it does not name keeps its value."""

    stack: str
    region: str
    is_new: bool
    parameters: dict[str, str]
    warnings: list[str]


def plan_deploy(variables: Mapping[str, str], samconfig: Path) -> Plan:
    """`variables` is the environment, in which make puts those of its command line."""
    template, saved = load_template(), _saved_settings(samconfig)
    declared = template["Parameters"]
    for stray in sorted(declared.keys() & variables.keys()):
        raise ConfigError(f'{stray} belongs in PARAMETERS, as PARAMETERS="{stray}={variables[stray]}"')
    given = parse_parameters(variables.get("PARAMETERS", ""))
    check_parameters(given, declared)
    saved_values = _saved_parameters(saved, declared)
    config = Path(variables.get("COLLECTOR_CONFIG") or "sources.toml")
    configuration = read_configuration(config)
    check_for_aws(configuration)
    sources = configuration.sources
    if (origin := variables.get("COPY_FROM")) and not exists(origin):
        raise ConfigError(f"COPY_FROM: no store at {origin}")

    name = variables.get("STACK") or _DEFAULT_STACK
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,127}", name):
        raise ConfigError(
            f'STACK must be letters, digits and dashes, and start with a letter, but is "{name}"'
        )
    _check_destination(variables, saved)
    stack = _deployed(name)
    current = stack.parameters if stack else {}
    defaults = {key: str(parameter["Default"]) for key, parameter in declared.items()}
    values = defaults | saved_values | {key: current[key] for key in current.keys() & declared} | given
    for key, value in saved_values.items():
        if value != values[key]:
            raise ConfigError(
                f'samconfig.toml has saved {key}="{value}", which would undo {key}="{values[key]}". Delete '
                "its parameter_overrides, and pass changes in PARAMETERS: the stack remembers its parameters"
            )
    check_parameters(values, declared)
    if values["Subnets"] and not values["SecurityGroups"]:
        raise ConfigError("Subnets needs SecurityGroups too")
    if stack:
        changed = [key for key in _TABLE_PARAMETERS if values[key] != (defaults | current)[key]]
        _check_new_indexes(stack, template, changed)
    else:
        _check_first_deploy(values, variables)
    alerts = {alert.name: alert.keys for alert in configuration.alerts}
    warnings = secret_warnings(sources, alerts, values["SecretsPrefix"], stack.arn if stack else "")
    return Plan(name, str(region()), not stack, saved_values | given, warnings + _schedule_warnings(values))


def _saved_settings(samconfig: Path) -> dict[str, Any]:
    try:
        sections = tomllib.loads(samconfig.read_text("utf-8-sig")).get("default", {})
    except (OSError, ValueError) as error:
        raise ConfigError(f"{samconfig.name}: {error}") from None
    everywhere, deploy = (sections.get(name, {}).get("parameters", {}) for name in ("global", "deploy"))
    return dict(everywhere | deploy)


def _saved_parameters(saved: Mapping[str, Any], declared: Mapping[str, Any]) -> dict[str, str]:
    overrides = saved.get("parameter_overrides", [])
    values: dict[str, str] = {}
    try:
        for each in overrides if isinstance(overrides, list) else [overrides]:
            if isinstance(each, dict):
                values |= {key: str(value) for key, value in each.items()}
            else:
                values |= parse_parameters(str(each))
        check_parameters(values, declared)
    except ConfigError as error:
        raise ConfigError(f"samconfig.toml: parameter_overrides: {error}") from None
    return values


def _check_destination(variables: Mapping[str, str], saved: Mapping[str, Any]) -> None:
    """SAM heeds what `sam deploy --guided` saved and the command line does not, so they could part ways."""
    with store_errors("your AWS profile"):
        in_use = {
            ("region", "AWS_REGION"): region(),
            ("profile", "AWS_PROFILE"): variables.get("AWS_PROFILE") or "default",
        }
    if not variables.get("STACK"):
        in_use["stack_name", "STACK"] = _DEFAULT_STACK
    for (key, variable), value in in_use.items():
        if saved.get(key, value) != value:
            raise ConfigError(
                f'samconfig.toml has saved {key} = "{saved[key]}", but collector uses {value or "none"}. '
                f"Set {variable}={saved[key]}, or delete {key} from the file"
            )


def _deployed(name: str) -> Stack | None:
    try:
        stack = find_stack(name)
    except NoSuchStack:
        return None
    if stack.status == "REVIEW_IN_PROGRESS":  # a first deploy that was never carried out
        return None
    if stack.status in ("ROLLBACK_COMPLETE", "ROLLBACK_FAILED"):
        raise ConfigError(
            f"the first deploy of {name} failed, and such a stack cannot be updated. Delete it with: "
            f"aws cloudformation delete-stack --stack-name {name} --region {region()}"
        )
    if stack.status.endswith("_IN_PROGRESS"):
        raise ConfigError(f"the stack {name} is {stack.status}. Wait until that is over")
    return stack


def _check_first_deploy(values: Mapping[str, str], variables: Mapping[str, str]) -> None:
    if values["DeletionProtection"] == "true":
        raise ConfigError(
            "set DeletionProtection=true after the first deploy. If that failed, it could not be rolled back"
        )
    if (other := variables.get("AWS_DEFAULT_REGION")) and other != region():
        raise ConfigError(
            f"AWS_REGION is {region()}, which has no such stack, and AWS_DEFAULT_REGION is {other}. Unset one"
        )


def _check_new_indexes(stack: Stack, template: Any, changed: list[str]) -> None:
    if not changed or not (name := stack.outputs.get("ListingsTable")):
        return
    with store_errors(f"the table {name}"):
        table = client("dynamodb").describe_table(TableName=name)["Table"]
    ready = {
        index["IndexName"]
        for index in table.get("GlobalSecondaryIndexes", ())
        if index["IndexStatus"] == "ACTIVE"
    }
    wanted = template["Resources"]["ListingsRaw"]["Properties"]["GlobalSecondaryIndexes"]
    if any(index["IndexName"] not in ready for index in wanted):
        raise ConfigError(
            "the listings table is yet to gain an index, and takes no other change until it has. "
            f"Deploy without changing {' or '.join(changed)}, and change it once the index is active"
        )


def _schedule_warnings(values: Mapping[str, str]) -> list[str]:
    rate = re.fullmatch(r"rate\((\d+) +([mhd])\w+\)", values["Schedule"])
    if not rate or values["Paused"] == "true":
        return []
    gap = parse_duration(rate[1] + rate[2]).total_seconds() + int(values["TimeoutSeconds"])
    if gap <= 60 * int(values["StoppedAfterMinutes"]):
        return []
    return [f"ScheduleStoppedAlarm can fire between ticks. Raise StoppedAfterMinutes above {gap / 60:.0f}"]
