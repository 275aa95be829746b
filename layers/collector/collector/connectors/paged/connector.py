"""The options of a connector that reads records page by page."""

from abc import abstractmethod
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, ClassVar, Literal, Self

from pydantic import field_validator, model_validator

from collector.connectors.contract import Context, Coverage
from collector.connectors.formats.dates import DateOrder
from collector.connectors.located import LocatedConnector
from collector.connectors.paged.paging import Paging
from collector.connectors.paged.reading import Reading
from collector.connectors.paged.request import BODY_PREFIX
from collector.connectors.paged.walk import Walk
from collector.connectors.paged.watermark import Order, Since
from collector.fetch.messages import Response
from collector.model.options import Duration
from collector.model.page import Page


class PagedConnector(LocatedConnector):
    """A format's connector supplies `read_text` and `check_path`. The rest is shared."""

    media_type: ClassVar[str]
    keeps_cursor: ClassVar[frozenset[str]] = frozenset(
        {"link", "lookback", "order", "encoding", "date_order"}
    )

    method: Literal["GET", "POST"] = "GET"
    params: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies it
    body: Any = None
    id: Any
    link: str | None = None
    updated: str | None = None
    date_order: DateOrder | None = None
    since: Since | None = None
    order: Order | None = None
    lookback: Duration = timedelta(minutes=5)
    paging: Paging | None = None

    def read(self, response: Response) -> Reading:
        """Parses a reply, or raises SourceError if it lacks the expected structure."""
        decoded = response.decoded(self.encoding)
        reading = self.read_text(decoded.utf8, response)
        reading.warnings += filter(None, [decoded.charset.warning])
        return reading

    @abstractmethod
    def read_text(self, utf8: bytes, response: Response) -> Reading: ...

    @classmethod
    def check_path(cls, path: str) -> None:
        """Raises ValueError unless `path` is in this format's path language."""

    @property
    def id_paths(self) -> list[str]:
        return [self.id] if isinstance(self.id, str) else list(self.id)

    @property
    def has_more(self) -> str | None:
        return self.paging.has_more if self.paging else None

    def _coverage(self) -> Coverage:
        stops_early = self.order == "newest_first" and self.paging is not None
        return Coverage(
            whole="when_asked" if self.since or stops_early else "always",
            is_one_reply=self.paging is None,
            is_a_window=self.order == "newest_first" and not self.since,
        )

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        return Walk(self, cursor, context).pages()

    @field_validator("method", mode="before")
    @classmethod
    def _in_any_case(cls, method: Any) -> Any:
        return method.upper() if isinstance(method, str) else method

    @field_validator("params")
    @classmethod
    def _are_flat(cls, params: dict[str, Any]) -> dict[str, Any]:
        for name, value in params.items():
            if isinstance(value, dict):
                raise ValueError(f'{name} is a table. Quote a name that has a dot, as "{name}.key" = 1')
        return params

    @field_validator("id", "link", "updated")
    @classmethod
    def _are_paths(cls, paths: Any) -> Any:
        for path in paths if isinstance(paths, list) and paths else [paths]:
            if not isinstance(path, str):
                raise ValueError('must be a path or a list of paths, as "id" or ["building", "unit"]')
            cls.check_path(path)
        return paths

    @field_validator("paging")
    @classmethod
    def _holds_paths(cls, paging: Paging) -> Paging:
        for path in (getattr(paging, "path", None), paging.has_more):
            if path is not None:
                cls.check_path(path)
        return paging

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if (self.since or self.order) and not self.updated:
            needy = "since" if self.since else "order"
            raise ValueError(f'{needy}: needs to know each record\'s time. Add updated, as "updated_at"')
        if self.body is not None and self.method == "GET":
            raise ValueError('body: a GET request has none. Add method = "POST"')
        for key, table in (("since", self.since), ("paging", self.paging)):
            names = [getattr(table, name, "") for name in ("param", "size_param")]
            if any(name.startswith(BODY_PREFIX) for name in names) and not isinstance(self.body, dict):
                raise ValueError(f'{key}: a parameter in "{BODY_PREFIX}" needs body to be a table')
        return self
