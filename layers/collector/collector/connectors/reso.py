"""The `reso` connector: the RESO Web API, on the terms of MLS Grid, Bridge and Trestle."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import model_validator

from collector.connectors.contract import Context, Coverage
from collector.connectors.json_api import JsonConnector, JsonParser
from collector.connectors.paged.keys import PagedConnector
from collector.connectors.paged.page_reader import PageReader
from collector.connectors.paged.paging import FetchedPage, Linked, Position, next_in_link_header
from collector.formats.json_document import parse_value
from collector.formats.json_paths import json_path
from collector.formats.rows import ParsedReply, RecordPaths, WantedFile
from collector.http import urls
from collector.http.messages import Response
from collector.http.settings import ClientPolicy
from collector.model.page import Page
from collector.model.times import parse_rate

ProviderName = Literal["mlsgrid", "bridge", "trestle"]


@dataclass(frozen=True)
class _Provider:
    """What one provider of the API expects."""

    domains: tuple[str, ...] = ()
    time_field: str = "ModificationTimestamp"
    # The tightest of its limits, spread evenly.
    rate: str = "2/s"


_PROVIDERS: dict[str | None, _Provider] = {
    "mlsgrid": _Provider(("mlsgrid.com",), rate="40000/d"),
    "bridge": _Provider(("bridgedataoutput.com",), "BridgeModificationTimestamp", "5000/h"),
    "trestle": _Provider(("corelogic.com", "cotality.com"), rate="7200/h"),
    None: _Provider(),
}
# At most 1,000 by default, whatever is allowed: more can pass the size limit for one reply.
_DEFAULT_TOP = 1000
_MAYBE_HIDDEN = re.compile(rb'"MlgCanView"\s*:\s*false')


class ODataLink(Linked):
    """Paging by OData's next link, in the body or a header."""

    @property
    def reads_headers(self) -> bool:
        return True

    def next_link(self, fetched: FetchedPage) -> Any:
        headers = fetched.response.headers
        return fetched.parsed.find('"@odata.nextLink"') or headers.get("next") or next_in_link_header(headers)

    def slips(self, at: Position, fetched: FetchedPage) -> bool:
        return "$skip=" in unquote(at.link or "")


class ResoConnector(PagedConnector):
    """Stores each record of a RESO resource. Its paging, order and time filter follow from its provider."""

    refused_keys = dict.fromkeys(
        ["records", "embedded", "paging", "since", "method", "body", "date_order", "member"], ""
    )

    provider: ProviderName | None = None
    id: Any = "ListingKey"
    link: Any = None
    paging: Any = ODataLink()

    @classmethod
    def check_path(cls, path: str) -> None:
        json_path(path)

    @model_validator(mode="before")
    @classmethod
    def _on_the_providers_terms(cls, options: dict[str, Any]) -> dict[str, Any]:
        url, params = options.get("url"), options.get("params", {})
        if not (isinstance(url, str) and urls.is_web_url(url) and isinstance(params, dict)):
            return options
        name = options.get("provider") or provider_at(url)
        if not isinstance(name, str | None) or name not in _PROVIDERS:
            return options
        query = dict(parse_qsl(urlsplit(url).query)) | params
        updated = str(options.get("updated", _PROVIDERS[name].time_field))
        is_replication = urlsplit(url).path.rstrip("/").lower().endswith("/replication") or any(
            key.lower() == "replication" for key in query
        )
        most = _largest_page(name, query, is_replication)
        _check(name, query, most, is_replication, needed=[options.get("id", "ListingKey"), updated])

        # MLS Grid and Bridge's replication come oldest first, and refuse to be told so.
        comes_in_order = name == "mlsgrid" or (name == "bridge" and is_replication)
        can_be_ordered = name in ("bridge", "trestle") and not is_replication and "$orderby" not in query
        added: dict[str, Any] = {"$top": min(most, _DEFAULT_TOP)} if name and "$top" not in query else {}
        added |= {"$orderby": f"{updated} asc"} if can_be_ordered else {}
        # "ge", since "gt" would lose records that share the watermark's time.
        template = " and ".join(
            filter(None, [_as_operand(str(query.get("$filter", ""))), f"{updated} ge {{}}"])
        )
        return (
            {"order": "oldest_first" if comes_in_order or can_be_ordered else None}
            | options
            | {"provider": name, "updated": updated, "params": params | added}
            | {"since": {"param": "$filter", "template": template}}
        )

    def coverage(self) -> Coverage:
        return replace(
            super().coverage(), policy=ClientPolicy(rate=parse_rate(_PROVIDERS[self.provider].rate))
        )

    @cached_property
    def parser(self) -> "ResoParser":
        paths = RecordPaths(self.id, self.link, self.updated)
        return ResoParser(paths, WantedFile(None, JsonConnector.suffixes), records="value", is_paged=True)

    def fetch_new(self, cursor: str | None, context: Context) -> Iterator[Page]:
        return PageReader(self, self.parser, cursor, context).pages()


class ResoParser(JsonParser):
    """A JSON parser that also finds the records which the provider has withdrawn."""

    def parse_reply(self, utf8: bytes, response: Response) -> ParsedReply:
        parsed = super().parse_reply(utf8, response)
        # MLS Grid sends such a record only to say that it must not be kept.
        if hidden := [row.id for row in parsed.rows if _is_hidden(row.raw)]:
            parsed.unfiltered, parsed.erase = parsed.rows, [each for each in hidden if each is not None]
            parsed.rows = [row for row in parsed.rows if not _is_hidden(row.raw)]
        return parsed


def provider_at(url: str) -> str | None:
    host = f".{urlsplit(url).hostname}"
    return next(
        (name for name, known in _PROVIDERS.items() if any(host.endswith(f".{d}") for d in known.domains)),
        None,
    )


def _is_hidden(raw: bytes) -> bool:
    record = parse_value(raw) if _MAYBE_HIDDEN.search(raw) else None
    return isinstance(record, dict) and record.get("MlgCanView") is False


def _as_operand(condition: str) -> str:
    return f"({condition})" if re.search(r"\bor\b", condition) else condition


def _largest_page(name: str | None, query: dict[str, Any], is_replication: bool) -> int:
    if name == "mlsgrid":
        return 1000 if "$expand" in query else 5000
    if name == "bridge":
        return 2000 if is_replication else 200
    return 1000


def _check(
    name: str | None, query: dict[str, Any], most: int, is_replication: bool, needed: list[Any]
) -> None:
    top = str(query.get("$top", 1))
    if name and not (top.isdecimal() and 1 <= int(top) <= most):
        raise ValueError(f"params: {name} takes a $top from 1 to {most} for this request")
    if name == "mlsgrid" and len(re.findall(r"OriginatingSystemName\s+eq\b", str(query.get("$filter")))) != 1:
        raise ValueError(
            "params: MLS Grid needs exactly one OriginatingSystemName, as "
            'params = { "$filter" = "OriginatingSystemName eq \'actris\'" }. Use a source for each'
        )
    if name == "bridge" and is_replication and query.keys() & {"$skip", "$orderby"}:
        raise ValueError("params: Bridge's /replication takes no $skip or $orderby. Remove it")
    selected = {field.strip() for field in str(query.get("$select", "*")).split(",")}
    for field in needed:
        if isinstance(field, str) and not selected & {"*", field}:
            raise ValueError(f"params: $select leaves out {field}, which is needed. Add it")
