"""The keys of a connector that reads records, and the requests and times that follow from them."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import field_validator, model_validator

from collector.connectors.built_in import UrlConnector
from collector.connectors.contract import Context, Coverage
from collector.connectors.paged.paging import Paging
from collector.connectors.paged.watermark import Order, Pass, Since
from collector.formats.dates import AmbiguousDate, DateOrder, UnknownZone, read_time
from collector.formats.rows import LINK_PLACEHOLDER, LinkTemplate, ParsedReply, Parser, Row
from collector.http import urls
from collector.http.conditional import Validator, validator_of
from collector.http.messages import Headers, Response
from collector.model.errors import SourceError
from collector.model.options import Duration, PageCount, ZoneName
from collector.model.secrets import with_secrets
from collector.model.text import clip, digest, quoted
from collector.model.times import zone_named

# A parameter named "body.page.size" goes into the body, not the query.
BODY_PREFIX = "body."
# Its host is written out, or is the source's.
_TEMPLATE = re.compile(rf"(?:https?://[^/{{}}]+)?/[^{{}}]*(?:{LINK_PLACEHOLDER.pattern}[^{{}}]*)+")


class PageRequest(NamedTuple):
    """The request for one page."""

    method: str
    url: str
    body: Any = None

    def validator(self, headers: Headers, now: datetime) -> Validator | None:
        """How to ask later whether the reply with these headers has changed."""
        return validator_of(digest(self.url), headers, now) if self.method == "GET" else None


class PagedConnector(UrlConnector):
    """The keys that say how to ask for a source's pages. Each format adds its own, and a parser."""

    keeps_cursor: ClassVar[frozenset[str]] = frozenset(
        {"link", "lookback", "order", "encoding", "date_order", "timezone", "max_pages", "strip"}
    )

    method: Literal["GET", "POST"] = "GET"
    params: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies it
    body: Any = None
    updated: str | None = None
    date_order: DateOrder | None = None
    since: Since | None = None
    order: Order | None = None
    lookback: Duration = timedelta(minutes=5)
    paging: Paging | None = None
    # Keys of every source, which paging needs to know too.
    timezone: ZoneName = "UTC"
    max_pages: PageCount | None = None
    strip: tuple[str, ...] = ()

    @property
    @abstractmethod
    def parser(self) -> Parser: ...

    def read(self, response: Response) -> ParsedReply:
        """Parses a reply, or raises SourceError if it lacks the expected structure."""
        decoded = response.decoded(self.encoding)
        parsed = self.parser.parse_reply(decoded.utf8, response)
        parsed.warnings += filter(None, [decoded.charset.warning])
        return parsed

    def finds_something_in(self, response: Response, target: str) -> bool:
        try:
            self.read(response)
        except SourceError:
            return False
        return True

    @classmethod
    def check_path(cls, path: str) -> None:
        """Raises ValueError unless `path` is in this format's path language."""

    @cached_property
    def zone(self) -> tzinfo:
        return zone_named(self.timezone)

    @property
    def has_more(self) -> str | None:
        return self.paging.has_more if self.paging else None

    @property
    def is_a_search(self) -> bool:
        """Whether it is a site's result page, or says that its latest listings come first."""
        return self.reads_web_pages or (self.order == "newest_first" and not self.since)

    def coverage(self) -> Coverage:
        stops_at_the_watermark = self.order == "newest_first" and self.paging and self.updated
        return replace(
            super().coverage(),
            whole="when_asked" if self.since or stops_at_the_watermark else "always",
            shows=self._shows(),
            reread=self._reread_with_time,
            is_one_reply=self.paging is None,
            is_newest_first=self.order == "newest_first" and not self.since,
            counts_pages=True,
        )

    def _shows(self) -> Literal["stock", "search", "either"]:
        if urls.is_file_url(self.url) or self.since:
            return "stock"
        return "search" if self.reads_web_pages else "either" if self.paging else "stock"

    def request_for(self, at: Pass, context: Context) -> PageRequest:
        link = at.position.link
        if link and not urls.same_origin(self.url, link):
            return PageRequest("GET", link)
        query = with_secrets(self.params, context.secret)
        body = with_secrets(self.body, context.secret)
        since = self.since.params(at.since, self.zone) if self.since and at.since else {}
        paging = self.paging.params(at.position) if self.paging else {}
        for name, value in {**since, **paging}.items():
            if not name.startswith(BODY_PREFIX):
                query[name] = value
            elif isinstance(body, str):
                body = urls.with_field(body, name.removeprefix(BODY_PREFIX), value)
            else:
                body = _with_value(body, name.removeprefix(BODY_PREFIX).split("."), value)
        return PageRequest(self.method, link or urls.with_params(self.url, query), body)

    def read_times(self, rows: Sequence[Row]) -> list[str]:
        """Sets each row's `time`, and returns warnings. A row without one is stored all the same."""
        if not self.updated:
            return []
        warnings: dict[str, str] = {}
        date_order = self.date_order
        for row in rows:
            try:
                row.time = row.time or read_time(row.updated, date_order, self.zone)
            except AmbiguousDate:
                hint = 'Set date_order = "day_first" or "month_first"'
                warnings.setdefault("ambiguous", f"dates such as {row.updated} can be read two ways. {hint}")
                continue
            except UnknownZone:
                problem = f'the time zone of "{clip(str(row.updated), 60)}" is unknown or ambiguous'
                hint = 'Name the source\'s own, as timezone = "America/Chicago"'
                warnings.setdefault("zone", f"{problem}, so such times do not move the watermark. {hint}")
                continue
            if row.time or row.problem:
                continue
            # Where the user did not ask for a time, as in a feed, a record may have none.
            if row.updated is not None or "updated" not in self.refused_keys:
                warnings["none"] = f"some records have no readable time at updated = {quoted(self.updated)}"
        return list(warnings.values())

    def _reread_with_time(self, raw: bytes) -> Row | None:
        with suppress(ValueError, RecursionError):
            if row := self.parser.reread(raw):
                self.read_times([row])
                return row
        return None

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

    @field_validator("link", check_fields=False)
    @classmethod
    def _is_a_path_or_a_template(cls, link: Any) -> Any:
        is_a_template = isinstance(link, dict) and link.keys() == {"template"}
        text = link["template"] if is_a_template else link
        if not isinstance(text, str) or (is_a_template and not _TEMPLATE.fullmatch(text)):
            raise ValueError(
                'must be a path, or a template such as { template = "https://portal.example/{id}" }'
            )
        for path in LINK_PLACEHOLDER.findall(text) if is_a_template else [text]:
            cls.check_path(path)
        return LinkTemplate(text) if is_a_template else text

    @field_validator("id", "updated", check_fields=False)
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
        if (self.since or self.order not in (None, "newest_first")) and not self.updated:
            needy = "since" if self.since else "order"
            raise ValueError(f'{needy}: needs to know each record\'s time. Add updated, as "updated_at"')
        if self.body is not None and self.method == "GET":
            raise ValueError('body: a GET request has none. Add method = "POST"')
        has_fields = isinstance(self.body, dict | list) or urls.looks_like_a_form(self.body)
        for key, table in (("since", self.since), ("paging", self.paging)):
            names = [getattr(table, name, "") for name in ("param", "size_param")]
            if any(name.startswith(BODY_PREFIX) for name in names) and not has_fields:
                raise ValueError(f'{key}: a parameter in "{BODY_PREFIX}" needs body to be a table or a form')
        return self


def _with_value(table: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    if isinstance(table, list):  # as in "body.requests.0.page"
        return [_with_value(x, keys[1:], value) if str(at) == keys[0] else x for at, x in enumerate(table)]
    table = table if isinstance(table, dict) else {}
    return table | {keys[0]: _with_value(table.get(keys[0]), keys[1:], value)}
