"""Splits text into words, and matches them whatever their case, accents or punctuation."""

import re
import unicodedata
from functools import cached_property, lru_cache

_ACCENT = re.compile("[\u0300-\u036f\N{SOFT HYPHEN}]")
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_\u3040-\u30ff\u4e00-\u9fff]+")
_ASCII_LETTERS = bytes(ord(x.lower() if x.isascii() and x.isalnum() else " ") for x in map(chr, range(256)))
_SQUARED = re.compile(r"(?<=[^\W\d])2")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_RUN = re.compile(r"[^\W_]+")
# Letters whose stroke Unicode does not count as an accent, and marks that people type in several ways.
_AS_TYPED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "²": "2", "’": "'"})


def fold(text: str) -> str:
    """The text without case and accents. It keeps the strokes and squares of "zł", "đ" and "m²"."""
    if text.isascii():
        return text.lower()
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return _SQUARED.sub("²", unicodedata.normalize("NFC", plain))


def search_fold(text: str) -> str:
    """The folded text as someone would type it on any keyboard: "Łódź, 50 m²" is "lodz, 50 m2"."""
    return fold(text).translate(_AS_TYPED)


def folded_words(text: str) -> list[str]:
    """Its words and numbers, with no punctuation: "St. John's" is "st" and "johns"."""
    plain = text if text.isascii() else fold(text).replace("’", "").replace("²", "2")
    if plain.isascii():
        return plain.encode().translate(_ASCII_LETTERS, b"'`").decode().split()
    return _WORD.findall(plain.replace("'", "").replace("`", ""))


def word_set(words: str) -> frozenset[str]:
    return frozenset(folded_words(words))


@lru_cache(maxsize=1 << 16)
def plain_words(text: str) -> str:
    """The words of a key or a class name: "priceData.Wohnfläche" is "price data wohnflache"."""
    return " ".join(_RUN.findall(search_fold(_HUMP.sub(" ", text))))


class Terms:
    """Words and phrases of one meaning, written with commas between them.

    A star stands for the rest of a word, so "*miete" also finds "Kaltmiete". Chinese, Japanese
    and Korean words are found anywhere.
    """

    def __init__(self, *lists: str) -> None:
        self.terms = [term.strip() for terms in lists for term in terms.split(",")]
        self.are_in = lru_cache(maxsize=1 << 16)(self._are_in)

    def _are_in(self, text: str) -> bool:
        return self._pattern.search(f" {plain_words(text)} ") is not None

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        patterns = list(map(_pattern_of, self.terms))
        # With their space taken out in front, most terms are tried only where a word starts.
        words = "|".join(pattern[1:] for pattern in patterns if pattern[0] == " ")
        return re.compile("|".join([f" (?:{words or '(?!)'})", *(x for x in patterns if x[0] != " ")]))


def _pattern_of(term: str) -> str:
    body = re.escape(search_fold(term.strip("*"))).replace(r"\*", r"\w*")
    if unicodedata.east_asian_width(term[0]) == "W":
        return body
    return ("" if term.startswith("*") else " ") + body + ("" if term.endswith("*") else " ")
