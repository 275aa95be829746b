"""Knows the cookies and tokens in a recording, by their names, their shapes and their values."""

import re
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from collector.http import urls
from collector.model.written_keys import is_a_key
from collector.suggest.calls.call import Call, url_without

_SESSION_NAME = re.compile(
    r".*((?<!pos)session|sess_?id|[cx]srf|nonce|bearer|fingerprint|captcha|(visitor|device|user)[_-]?id).*|[_-]?(sid|uid)",
    re.IGNORECASE,
)
# What a site gives every visitor, as for a hosted search.
_SITE_KEY_NAME = re.compile(r".*(key|app_?id)", re.IGNORECASE)
_JWT = re.compile(r"eyJ[\w-]+\.[\w-]+\.")
_OPAQUE = re.compile(r"(?=[a-z_+/=]*\d)[\w+/=]{12,}|[\da-f-]{36}", re.ASCII | re.IGNORECASE)
# A cookie may also remember a search or an address, whose words are no secret.
_TELLING = re.compile(r"(?!https?:|/|%2F|www\.)((?=.*\d)\S{8,}|\S{20,})")


def is_opaque(value: str) -> bool:
    """Whether it holds a run that no person would type, such as a hash or a timestamp."""
    return _OPAQUE.search(value) is not None and " " not in value and not value.startswith(("http", "/"))


class Credentials:
    """Those of some calls. `are_personal` says that the browser was the user's own, and so no key is kept."""

    def __init__(self, calls: Iterable[Call], *, are_personal: bool) -> None:
        self._are_personal = are_personal
        values = set()
        for call in calls:
            cookies = call.headers.get("cookie", "").split(";")
            values |= {cookie.partition("=")[2].strip('" ') for cookie in cookies}
            pairs = (*call.headers.items(), *((name, str(x)) for name, x in call.fields.items()))
            values |= {x.rpartition(" ")[2] for name, x in pairs if self._is_named_so(name, x)}
        self._values = {unquote(value) for value in values if _TELLING.fullmatch(value)}

    def appear_in(self, text: str) -> bool:
        text = unquote(text)
        return _JWT.search(text) is not None or any(value in text for value in self._values)

    def include(self, name: str, value: str) -> bool:
        return self._is_named_so(name, value) or self.appear_in(value)

    def include_header(self, name: str, value: str) -> bool:
        return self.include(name, value) or (self._are_personal and is_opaque(value))

    def taken_from(self, url: str) -> str:
        """The address without them, or only its origin if they are part of its path."""
        url = url_without(url, self.include)
        return urls.origin(url) if self.appear_in(url) or "@" in urlsplit(url).netloc else url

    def _is_named_so(self, name: str, value: str) -> bool:
        name = name.rpartition(".")[2]
        is_the_sites = not self._are_personal and _SITE_KEY_NAME.fullmatch(name)
        return bool(_SESSION_NAME.fullmatch(name) or is_a_key(name, value)) and not is_the_sites
