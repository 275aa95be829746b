"""Bytes to UTF-8, trusting the bytes over what is said about them."""

import codecs
import re
from contextlib import suppress

import msgspec

from collector.model.errors import SourceError

# UTF-32 first: its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Where the zero bytes fall when text starts with two ASCII characters.
_ZEROS = {"0001": "utf-32-be", "1000": "utf-32-le", "0101": "utf-16-be", "1010": "utf-16-le"}
# Servers and editors write these by default, so they say nothing about bytes that are not UTF-8.
_DEFAULT_CHARSETS = {"utf-8", "ascii", "iso8859-1"}
# What browsers read under the name of an East Asian standard, in which Python's codec has only the standard.
_SUPERSETS = {
    "gb2312": ("gb18030",),
    "gbk": ("gb18030",),
    "shift_jis": ("cp932",),
    "big5": ("big5hkscs", "cp950"),
    "big5hkscs": ("cp950",),
    "euc_kr": ("cp949",),
}
_IN_HEADER = re.compile(r"charset\s*=\s*[\"']?([\w.:-]+)", re.IGNORECASE)
_IN_MARKUP = re.compile(r"<(?:\?xml|meta)\s[^>]*?(?:encoding|charset)\s*=\s*[\"']?([\w.:-]+)", re.IGNORECASE)
_SAMPLE_BYTES = 1 << 20

WESTERN = "windows-1252"
# Five bytes have no Windows-1252 character; browsers read them as Latin-1.
_WESTERN_CHARACTERS = [bytes([byte]).decode(WESTERN, "ignore") or chr(byte) for byte in range(256)]
_STRAYS_AS_WESTERN, _AS_BROWSERS_DO = "collector-western", "collector-browser"


def _read_as_browsers_do(error: UnicodeError) -> tuple[str, int]:
    """A character that a vendor added to the charset, such as ㎡ or ①."""
    assert isinstance(error, UnicodeDecodeError)
    data, codec = error.object[error.start : error.start + 4], error.encoding
    if codec.startswith("gb") and data[0] == 0x80:
        return "€", error.start + 1
    if codec == "euc_jp" and len(data) > 1 and 0xA1 <= min(data[:2]) <= max(data[:2]) <= 0xFE:
        # Its additions are Shift JIS's, at the same places in the table of characters.
        lead, trail = divmod((data[0] - 0xA1) * 94 + data[1] - 0xA1, 188)
        data = bytes([lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)])
        codec = "shift_jis"
    for superset in _SUPERSETS.get(codec, ()):
        for piece in (data[:2], data):
            with suppress(UnicodeError):
                return piece.decode(superset), error.start + len(piece)
    raise error


def _read_stray_byte(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    if error.encoding != "utf-8":
        with suppress(UnicodeError):
            return _read_as_browsers_do(error)
    return _WESTERN_CHARACTERS[error.object[error.start]], error.start + 1


codecs.register_error(_AS_BROWSERS_DO, _read_as_browsers_do)
codecs.register_error(_STRAYS_AS_WESTERN, _read_stray_byte)


class Charset(msgspec.Struct, frozen=True):
    """How a text's bytes are to be read."""

    name: str
    # Whether a byte that does not fit is read as Windows-1252, or is an error.
    is_lenient: bool = True
    is_guess: bool = False

    @property
    def warning(self) -> str | None:
        name = "damaged UTF-8" if self.name == "utf-8" else self.name
        return (
            f"the text is not UTF-8 and was read as {name}. Set encoding to settle it"
            if self.is_guess
            else None
        )


class Decoded(msgspec.Struct, frozen=True):
    """A text in UTF-8, and the charset that it came in."""

    utf8: bytes
    charset: Charset


class Transcoder:
    """Turns the pieces of a text into UTF-8. `state` lets another one carry on from the same place."""

    def __init__(self, charset: Charset, state: tuple[bytes, int] | None = None) -> None:
        self._name = charset.name
        errors = _STRAYS_AS_WESTERN if charset.is_lenient else _AS_BROWSERS_DO
        self._decoder = codecs.getincrementaldecoder(charset.name)(errors)
        self._is_at_start = state is None
        if state:
            self._decoder.setstate(state)

    @property
    def state(self) -> tuple[bytes, int] | None:
        return None if self._is_at_start else self._decoder.getstate()

    def feed(self, data: bytes, *, final: bool = False) -> bytes:
        try:
            text = self._decoder.decode(data, final)
        except UnicodeError:
            raise SourceError(f"the text is not valid {self._name}. Check encoding", kind="shape") from None
        if self._is_at_start:
            text, self._is_at_start = text.lstrip("\ufeff"), False
        return text.encode("utf-8", "backslashreplace")


def decode(data: bytes, *, content_type: str = "", encoding: str | None = None) -> Decoded:
    if not encoding and _is_plain_utf8(data):
        return Decoded(data, Charset("utf-8"))
    charset = detect(data, content_type=content_type, encoding=encoding)
    return Decoded(Transcoder(charset).feed(data, final=True), charset)


def _is_plain_utf8(data: bytes) -> bool:
    """Whether the text can be taken as it is."""
    if b"\0" in data[:4] or data.startswith(codecs.BOM_UTF8):
        return False
    if data.isascii():
        # ISO-2022-JP is all ASCII, and has escapes. One byte is far quicker to look for than two.
        return b"\x1b" not in data or b"\x1b$" not in data
    try:
        data.decode()
    except UnicodeError:
        return False
    return True


def detect(start: bytes, *, content_type: str = "", encoding: str | None = None) -> Charset:
    """`encoding`, or else by byte-order mark, valid UTF-8, a declared charset, or a guess."""
    if encoding := encoding or _wide_encoding(start):
        encoding = encoding if _python_codec(encoding) else _codecs_for(encoding)[-1]
        return Charset(encoding, is_lenient=codecs.lookup(encoding).name == "cp1252")
    declared = _declared_charsets(start, content_type)
    telling = [name for name in declared if name not in _DEFAULT_CHARSETS]
    # A start that is all ASCII is no evidence against what is declared for the rest.
    if start.startswith(codecs.BOM_UTF8) or (_decodes(start, "utf-8") and not (telling and start.isascii())):
        return Charset("utf-8")
    for errors in ("strict", _AS_BROWSERS_DO):
        if fitting := next((name for name in telling if _decodes(start, name, errors)), None):
            return Charset(fitting)
    guess = _guess(start)
    return Charset(guess, is_guess=not (guess == WESTERN and {"iso8859-1", "ascii"} & set(declared)))


def is_encoding(name: str) -> bool:
    return bool(_python_codec(name) or _codecs_for(name))


def _python_codec(name: str) -> str | None:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        return None
    return codecs.lookup(name).name


def _codecs_for(label: str) -> list[str]:
    """What a label means to browsers, in the order to try.

    An East Asian standard comes before its superset, which reads a few of its signs as others. Text that
    fits the standard has been stored so, and its ids must stay as they are.
    """
    own = _python_codec(label)
    if own in _DEFAULT_CHARSETS or own in _SUPERSETS:
        return [own, *_SUPERSETS.get(own, ())]
    import webencodings  # type: ignore[import-untyped]

    known = webencodings.lookup(label)
    # Browsers refuse a few charsets, and keep one name for raw bytes.
    name = known.codec_info.name if known and known.name not in ("replacement", "x-user-defined") else own
    return ["gb18030" if name == "gbk" else name] if name else []


def _wide_encoding(data: bytes) -> str | None:
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    return marked or _ZEROS.get("".join("1" if byte else "0" for byte in data[:4]))


def _declared_charsets(data: bytes, content_type: str) -> list[str]:
    """The document's own word comes first: a server's is often a default for all its files."""
    matches = (_IN_MARKUP.search(data[:2048].decode("latin-1")), _IN_HEADER.search(content_type))
    names = [name for match in matches if match for name in _codecs_for(match[1])]
    # Wide text would have shown itself by its zero bytes.
    return [name for name in names if not name.startswith(("utf-16", "utf-32"))]


def _decodes(start: bytes, encoding: str, errors: str = "strict") -> bool:
    """Allows a long text to end in the middle of a character, since it may be only a first piece."""
    try:
        codecs.getincrementaldecoder(encoding)(errors).decode(start, len(start) < 4096)
    except UnicodeError:
        return False
    return True


def _guess(data: bytes) -> str:
    strays = len(data) - len(data.decode("utf-8", "ignore").encode())
    high_bytes = len(data) - len(data.decode("ascii", "ignore"))
    if strays * 4 <= high_bytes:
        return "utf-8"
    # Accents stand alone or in pairs among Latin letters; other scripts fill whole words.
    words = b" ".join(re.findall(rb"[\x80-\xff][\x40-\xff]*+", data[:_SAMPLE_BYTES]))
    if len(re.findall(rb"[\x80-\xff]{3}", words)) * 8 > len(words):
        from charset_normalizer import from_bytes

        best = from_bytes(words, cp_exclusion=["utf_16", "utf_16_be", "utf_16_le"]).best()
        if best and _decodes(data, best.encoding):
            return best.encoding
    return WESTERN
