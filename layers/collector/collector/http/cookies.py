"""The cookies of one run, which are sent back by a browser's rules and kept nowhere but in memory."""

import re
import threading
from typing import TYPE_CHECKING

from collector.model.secrets import Secrets

if TYPE_CHECKING:
    from collector.http.cookie_jar import BrowserJar

# Browsers keep about as much for one site.
_MOST_COOKIES, _LONGEST_COOKIE = 180, 4096
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\n-\x1f\x7f]")


class Cookies:
    """The cookies that replies have set. `secrets` is told of each, to keep it out of messages."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._jar: BrowserJar | None = None
        self._held: list[tuple[str, str]] = []
        self._lock = threading.Lock()  # a connector may send from several threads

    def by_name(self) -> dict[str, str]:
        return dict(self._held)

    def take(self, url: str, set_cookie_lines: list[str]) -> None:
        for line in set_cookie_lines:
            name, _, value = (part.strip() for part in line.partition(";")[0].partition("="))
            self._secrets.remember_cookie(name, value)
            has_room = len(self._held) < _MOST_COOKIES or name in self.by_name()
            if has_room and len(name + value) <= _LONGEST_COOKIE and not _CONTROL_CHARACTER.search(value):
                self._keep(url, line)

    def _keep(self, url: str, line: str) -> None:
        from collector.http.cookie_jar import BrowserJar

        with self._lock:
            self._jar = BrowserJar() if self._jar is None else self._jar
            self._jar.take(url, line)
            self._held = [(cookie.name, cookie.value or "") for cookie in self._jar]

    def header_for(self, url: str) -> str:
        with self._lock:
            return "" if self._jar is None else self._jar.header_for(url)


def merged_cookies(*headers: str) -> str:
    """One Cookie header out of several. A later one's names replace an earlier one's."""
    pairs: list[str] = []
    for header in headers:
        later = [pair.strip() for pair in header.split(";") if pair.strip()]
        names = {pair.partition("=")[0] for pair in later}
        pairs = [pair for pair in pairs if pair.partition("=")[0] not in names] + later
    return "; ".join(pairs)
