"""Who may use the web page: a signing key in the store, and the one-use tokens that it signs."""

import secrets
import time
from datetime import timedelta

import msgspec
from itsdangerous import BadData, URLSafeTimedSerializer

from collector.model.archive import SIGN_IN_KEY, Archive, VersionedFile, read_file, update_file

TOKEN_LIFE = timedelta(minutes=15)
# A stranger's requests cost one read in this time, and another process learns of a new key within it.
_CACHE_SECONDS = 10


class _File(VersionedFile):
    """The signing key, and for each token that was used, the time until which it must be remembered."""

    key: str
    spent: dict[str, float] = {}  # noqa: RUF012 - msgspec copies it


class SignIn:
    """Makes and spends tokens. Only one that bears the key's signature causes a read of the store."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._cached: tuple[str | None, float] = None, 0

    def key(self) -> str | None:
        """What tokens and cookies are signed with. None until the first token is made."""
        if time.monotonic() >= self._cached[1]:
            file = read_file(self._archive.get(SIGN_IN_KEY), _File)
            self._cached = file.key if file else None, time.monotonic() + _CACHE_SECONDS
        return self._cached[0]

    def new_token(self) -> str:
        update_file(self._archive, SIGN_IN_KEY, lambda data: None if read_file(data, _File) else _new_file())
        self._cached = None, 0
        return _signer(self.key() or "").dumps(secrets.token_urlsafe(9))

    def is_genuine(self, token: str) -> bool:
        """Whether it was made here and has not expired. It may have been spent."""
        return bool(token) and _name_of(token, self.key()) is not None

    def spend(self, token: str) -> bool:
        """Says whether the token signs someone in, which it does only once."""

        def with_it_spent(data: bytes | None) -> bytes | None:
            file, now = read_file(data, _File), time.time()
            if not file or not (name := _name_of(token, file.key)) or name in file.spent:
                return None
            spent = {other: until for other, until in file.spent.items() if until > now}
            spent[name] = now + 2 * TOKEN_LIFE.total_seconds()
            return msgspec.msgpack.encode(_File(key=file.key, spent=spent))

        return self.is_genuine(token) and update_file(self._archive, SIGN_IN_KEY, with_it_spent)

    def sign_everyone_out(self) -> None:
        """Replaces the key, which voids every cookie and every token."""
        update_file(self._archive, SIGN_IN_KEY, lambda data: _new_file())
        self._cached = None, 0


def _new_file() -> bytes:
    return msgspec.msgpack.encode(_File(key=secrets.token_hex(32)))


def _signer(key: str) -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(key, salt="sign-in")


def _name_of(token: str, key: str | None) -> str | None:
    try:
        return str(_signer(key).loads(token, max_age=int(TOKEN_LIFE.total_seconds()))) if key else None
    except BadData:
        return None
