"""One spelling for each word, whatever its case, accents and dots, so that tables can be looked up."""

import re
from typing import TypeVar

from collector.model.words import fold

T = TypeVar("T")

_IDEOGRAPHS = r"\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7a3"
# Each East Asian character is a piece, as no space parts the words. Indian and Thai vowel signs are letters.
PIECE = rf"[{_IDEOGRAPHS}]|(?:[^\W\d_{_IDEOGRAPHS}]|[\u0900-\u0e3a\u0e47-\u0e4e\xad])++|[^\s.]"
_PIECE = re.compile(PIECE)


def spelling_of(phrase: str) -> str:
    """Its folded pieces with a space between them: "Sq.Ft." is "sq ft", and "US$" is "us $"."""
    return " ".join(_PIECE.findall(fold(phrase)))


def phrases(listed: str) -> frozenset[str]:
    """The spellings of phrases with commas between them. One that ends in "*" stands for any ending."""
    folded = (phrase.strip() for phrase in fold(listed).split(","))
    return frozenset(
        phrase if phrase.isascii() and phrase.isalpha() else " ".join(_PIECE.findall(phrase))
        for phrase in folded
    )


def meanings(table: dict[T, str]) -> dict[str, T]:
    """From each spelling to the meaning that it is listed under."""
    return {phrase: meaning for meaning, listed in table.items() for phrase in phrases(listed)}
