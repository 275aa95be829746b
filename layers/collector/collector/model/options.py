"""The base of every model that is read from sources.toml."""

from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from collector.model.times import parse_duration, zone_named


def checked_by(check: Callable[[Any], object]) -> AfterValidator:
    """A validator that keeps the value as it was written, unless `check` raises ValueError for it."""

    def validate(value: Any) -> Any:
        check(value)
        return value

    return AfterValidator(validate)


Duration = Annotated[timedelta, BeforeValidator(parse_duration)]
ZoneName = Annotated[str, checked_by(zone_named)]
PageCount = Annotated[int, Field(ge=1, strict=True)]


class Options(BaseModel):
    """A frozen set of keys."""

    # A misspelt key must be an error, and an error must not quote a secret written by mistake.
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)
