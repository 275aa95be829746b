"""What the built-in connectors share: a URL, an encoding, and cursors that carry their format's version."""

from typing import ClassVar, TypeVar
from urllib.parse import urlsplit

import msgspec
from pydantic import field_validator

from collector.connectors.contract import Connector
from collector.formats.refresh import is_only_a_notice, refresh_link
from collector.http import urls
from collector.http.decoding import is_encoding
from collector.http.messages import Response
from collector.model.errors import SourceError

C = TypeVar("C", bound=msgspec.Struct)

FORMAT = 1


class UrlConnector(Connector):
    """A connector that starts from one URL or file."""

    keeps_cursor: ClassVar[frozenset[str]] = frozenset({"encoding"})

    url: str
    encoding: str | None = None

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        if not (urls.is_web_url(url) or urls.is_file_url(url)):
            raise ValueError("not a valid http or https URL")
        if "@" in urlsplit(url).netloc:
            raise ValueError('it holds credentials, which would be stored. Use auth = { kind = "basic", … }')
        return url

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, encoding: str) -> str:
        if not is_encoding(encoding):
            raise ValueError(f'"{encoding}" is not an encoding. Try "utf-8" or "windows-1252"')
        return encoding

    def refresh_target(self, response: Response) -> str | None:
        target = refresh_link(response, self.encoding)
        return None if target is None or self.finds_something_in(response, target) else target

    def finds_something_in(self, response: Response, target: str) -> bool:
        """Whether a web page that refreshes to `target` is worth reading for itself."""
        return not is_only_a_notice(response, target, self.encoding)


def load_cursor(text: str, kind: type[C]) -> C:
    try:
        cursor = msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError:
        cursor = None
    if cursor is None or getattr(cursor, "format", None) != FORMAT:
        raise SourceError("the saved cursor is not this version's. Upgrade, or use collector reset")
    return cursor
