"""Takes a source's secrets out of an event or a status that is to be sent to another service."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from collector.http import urls
from collector.model.errors import SourceError
from collector.model.secrets import Secrets, references_in
from collector.model.source import Source
from collector.model.written_keys import masked

# Collector's own words and ids, by which a receiver sorts what it gets.
_OWN_FIELDS = {"event_id", "source_id", "type", "at", "id", "connector", "status", "health"}
# These name the user, and may well be a part of every link.
_NAMES_IN_AUTH = ("username", "client_id")


class Redactor:
    """Knows one source's secrets, which its records may repeat, since they are stored as they were sent."""

    def __init__(self, source: Source | None, look_up: Callable[[str], str]) -> None:
        options = dict(source.options) if source else {}
        if isinstance(auth := options.get("auth"), dict):
            options["auth"] = {key: value for key, value in auth.items() if key not in _NAMES_IN_AUTH}
        self._secrets, self._knows_all = Secrets(look_up), True
        self._secrets.remember_written_keys(options)
        for reference in references_in(options):
            try:
                self._secrets.resolve(reference)
            except SourceError:  # the news must still go out, so a key is then known by its parameter's name
                self._knows_all = False

    def redacted(self, document: Mapping[str, Any]) -> dict[str, Any]:
        return {name: x if name in _OWN_FIELDS else self.value(x) for name, x in document.items()}

    def value(self, value: Any) -> Any:
        """A text, or any JSON value, without the secrets."""
        if isinstance(value, dict):
            return {key: self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.value, value))
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        """A link keeps its host, and loses a secret's whole parameter: it may work with no key at all."""
        if not self._holds_a_secret(text):
            return text
        if len(text.split()) > 1 or not urls.is_web_url(text):
            return self._without_secrets(text)
        link = urlsplit(urls.without_pairs(text, lambda pair: self._holds_a_secret(f"?{pair}")))
        return urls.origin(text) + self._without_secrets(link._replace(scheme="", netloc="").geturl())

    def _holds_a_secret(self, text: str) -> bool:
        return self._without_secrets(text) != text

    def _without_secrets(self, text: str) -> str:
        return self._secrets.redact_values(text if self._knows_all else masked(text))
