"""Bytes to UTF-8. chardet names the charset of any text that is not UTF-8 already.

The rest chooses what chardet is shown. Given a whole table it reads £900 as Ł900, and misses a late accent.
"""

import codecs
import re
from contextlib import suppress
from functools import partial

import msgspec

from collector.model.errors import SourceError

# How much of a text, from its first byte that is not ASCII, its charset is judged by.
SAMPLE_BYTES = 1 << 20

_WESTERN = "windows-1252"
# chardet favours no charset, but most text that declares none is Western.
_WEIGHTS = {"Windows-1252": 1.5}
# Servers write these by default, for whatever they send.
_LATIN_1 = ("iso-8859-1", "iso8859-1", "latin1", "latin-1", "us-ascii", "ascii")
# Python's codec for an East Asian standard lacks the signs that vendors added, such as ㎡.
_SUPERSETS = {"gb2312": "gb18030", "shift_jis": "cp932", "euc_jp": "euc_jis_2004", "euc_kr": "cp949"}
_LABEL = r"\s*=\s*[\"']?([\w.:-]{1,40})"
_IN_HEADER = re.compile(f"charset{_LABEL}", re.IGNORECASE)
_IN_MARKUP = re.compile(rf"<(?:\?xml|meta)\s[^>]*?(?:encoding|charset){_LABEL}", re.IGNORECASE)
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_CELL = re.compile(rb'[^\r\n\t,;"<>]+')
# Within a word. A sign, as in £900, m² or Nº, tells nothing of the language, and chardet would take £ for Ł.
_ACCENT = re.compile(rb"(?!\b[mNn][\xb0-\xba])[A-Za-z\x80-\xff][\x80-\xff]|[\x80-\xff][A-Za-z]")


def _decode_by_superset(error: UnicodeError, others: tuple[str, ...] = ()) -> tuple[str, int]:
    """Reads a character that its charset lacks by the charset's superset, or else by `others`."""
    assert isinstance(error, UnicodeDecodeError)
    for codec in filter(None, (_SUPERSETS.get(error.encoding), *others)):
        for end in (error.start + 1, error.start + 2, error.start + 4):
            with suppress(UnicodeError):
                return error.object[error.start : end].decode(codec), end
    raise error


codecs.register_error("collector-strict", _decode_by_superset)
codecs.register_error("collector-lenient", partial(_decode_by_superset, others=(_WESTERN, "latin-1")))


class Charset(msgspec.Struct, frozen=True):
    """How a text's bytes are to be read."""

    name: str
    # Whether a byte that does not fit is read as Windows-1252, or is an error.
    is_lenient: bool = True
    is_guess: bool = False

    @property
    def warning(self) -> str | None:
        name = "damaged UTF-8" if self.name == "utf-8" else self.name
        warning = f"the text is not UTF-8 and was read as {name}. Set encoding to settle it"
        return warning if self.is_guess else None


class Decoded(msgspec.Struct, frozen=True):
    """A text in UTF-8, and the charset that it came in."""

    utf8: bytes
    charset: Charset


class Transcoder:
    """Turns the pieces of a text into UTF-8. `state` lets another one carry on from the same place."""

    def __init__(self, charset: Charset, state: tuple[bytes, int] | None = None) -> None:
        self._name = charset.name
        errors = "collector-lenient" if charset.is_lenient else "collector-strict"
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
    if not (encoding or data.startswith(codecs.BOM_UTF8)) and _is_utf8(data, final=True):
        return Decoded(data, Charset("utf-8"))  # the usual case, which needs no copy
    charset = detect(data, content_type=content_type, encoding=encoding)
    return Decoded(Transcoder(charset).feed(data, final=True), charset)


def detect(start: bytes, *, content_type: str = "", encoding: str | None = None) -> Charset:
    """The charset of a text, of which `start` may be only the first piece. `encoding` settles it."""
    if encoding and (name := _codec_named(encoding)):
        return Charset(name, is_lenient=codecs.lookup(name).name == "cp1252")
    if start.startswith(codecs.BOM_UTF8) or _is_utf8(start, final=len(start) < 4096):
        return Charset("utf-8")
    if _is_wide(start) and (wide := _ask_chardet(start[:4096])[0][:6]) in ("utf-16", "utf-32"):
        # With its byte order, so that text can be appended to such a file.
        return Charset(wide + ("-be" if start[0] in b"\0\xfe" else "-le"), is_lenient=False)
    first = accent.start() if (accent := _NOT_ASCII.search(start)) else 0
    text, label = start[max(0, first - 100) : first + SAMPLE_BYTES], declared_charset(start, content_type)
    broken = len(text) - len(text.decode("utf-8", "ignore").encode())
    # To chardet, one broken character would make all of a UTF-8 text another charset.
    if label in ("", *_LATIN_1) and 0 < broken <= len(_NOT_ASCII.findall(text)) / 4:
        return Charset("utf-8", is_guess=True)
    # Each cell once, and none without an accent, since chardet weighs only the first 16 KB.
    cells = b"\n".join(filter(_ACCENT.search, dict.fromkeys(_CELL.findall(text))))
    name, is_declared = _ask_chardet(cells, "" if label in _LATIN_1 else label)
    return Charset(name, is_guess=not (is_declared or (name == _WESTERN and label in _LATIN_1)))


def declared_charset(start: bytes, content_type: str) -> str:
    """The declared charset, or "". The document's comes first, since a server's is for all its files."""
    matches = (_IN_MARKUP.search(start[:2048].decode("latin-1")), _IN_HEADER.search(content_type))
    labels = [match[1].lower() for match in matches if match and not match[1].lower().startswith("utf")]
    return min(labels, key=_LATIN_1.__contains__, default="")


def is_encoding(name: str) -> bool:
    return _codec_named(name) is not None


def _ask_chardet(sample: bytes, label: str = "") -> tuple[str, bool]:
    """The likeliest charset, and whether that is the declared one, which chardet believes if it fits."""
    import chardet

    results = chardet.detect_all(
        (f'<meta charset="{label}">'.encode() if label else b"") + sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.ALL if label else chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["utf-8"],  # which the whole text is not, though a sample of it may be
        prefer_superset=True,
        empty_input_encoding=_WESTERN,
    )
    best = max(results, key=lambda x: x["confidence"] * _WEIGHTS.get(x["encoding"] or "", 1))
    return (best["encoding"] or _WESTERN).lower(), best["mime_type"] == "text/html"


def _is_utf8(data: bytes, *, final: bool) -> bool:
    try:
        data.isascii() or codecs.getincrementaldecoder("utf-8")().decode(data, final)
    except UnicodeError:
        return False
    # UTF-16 and ISO-2022-JP can be valid UTF-8 too. One byte is far quicker to look for than two.
    return not (_is_wide(data) or (b"\x1b" in data and b"\x1b$" in data and data.isascii()))


def _is_wide(data: bytes) -> bool:
    return b"\0" in data[:4] or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _codec_named(name: str) -> str | None:
    """The codec that has this name in Python, or in browsers."""
    with suppress(LookupError, ValueError):
        "a".encode(name)
        return name
    import webencodings  # type: ignore[import-untyped]

    known = webencodings.lookup(name)
    return known.codec_info.name if known and known.name not in ("replacement", "x-user-defined") else None
