"""The keys that every source takes, whatever its connector."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, field_validator

from collector.http.settings import HttpSettings
from collector.model.cron import Cadence, Cron, checked_cron
from collector.model.fields import field_paths
from collector.model.links import checked_patterns
from collector.model.options import Duration, Options, PageCount, ZoneName, checked_by
from collector.model.quota import Quota, parse_quota
from collector.model.times import zone_named


class Settings(HttpSettings):
    """When a source runs, and how its requests are made."""

    every: Duration = timedelta(minutes=30)
    max_retries: int = 3
    full_every: Duration | None = timedelta(days=1)
    cron: Annotated[str, AfterValidator(checked_cron)] | None = None
    timezone: ZoneName = "UTC"
    quota: str | None = None
    max_pages: PageCount | None = None
    mend: bool = True

    @property
    def cadence(self) -> Cadence:
        return Cron(self.cron, zone_named(self.timezone)) if self.cron else self.every

    @property
    def calendar_quota(self) -> Quota | None:
        return parse_quota(self.quota, zone_named(self.timezone)) if self.quota else None

    @field_validator("quota", mode="before")
    @classmethod
    def _is_a_quota(cls, quota: Any) -> str:
        return str(parse_quota(str(quota)))

    @field_validator("every")
    @classmethod
    def _is_in_range(cls, every: timedelta) -> timedelta:
        if not timedelta(seconds=30) <= every <= timedelta(weeks=1):
            raise ValueError('must be from "30s" to "1w"')
        return every

    @field_validator("max_retries")
    @classmethod
    def _is_not_negative(cls, max_retries: int) -> int:
        if max_retries < 0:
            raise ValueError("must be 0 or more")
        return max_retries

    @field_validator("full_every", mode="before")
    @classmethod
    def _may_be_never(cls, full_every: Any) -> Any:
        return None if full_every == "never" else full_every


class RecordRules(Options):
    """What is kept of a source's records. A connector's own field of the same name comes first."""

    drop: Annotated[tuple[str, ...], checked_by(field_paths)] = ()
    track_changes: bool = False
    ignore: Annotated[tuple[str, ...], checked_by(field_paths)] = ()
    track_removals: bool = False
    strip: Annotated[tuple[str, ...], AfterValidator(checked_patterns)] = ()

    @property
    def is_tracking(self) -> bool:
        return self.track_changes or self.track_removals
