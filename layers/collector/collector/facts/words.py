"""Cuts text into words, taking a phrase that the vocabulary knows as one word."""

import re
from functools import lru_cache

import msgspec

from collector.facts import vocabulary
from collector.facts.currencies import SIGNS
from collector.facts.vocabulary import PIECE
from collector.model.words import fold

# Put between the texts of two elements. Python takes it for white space, but it joins no digits.
EDGE = "\x1f"
# What stands before a word.
GLUED, SPACED, APART = range(3)

_SPACE_AND_PIECE = re.compile(rf"([\s\u200b-\u200f\u2060\ufeff]*+)({PIECE}|\.)(\.?)")
_LETTERS = re.compile(r"[^\W\d_]+")
_LONGEST_ABBREVIATION = 4

KNOWN = frozenset(SIGNS).union(
    *(
        table
        for name, table in vars(vocabulary).items()
        if name.isupper() and isinstance(table, dict | frozenset)
    )
)
_STEMS = tuple(
    sorted((word[:-2].split()[-1] for word in KNOWN if word.endswith(" *")), key=len, reverse=True)
)
_PIECES = {piece for word in KNOWN for piece in word.split()}.difference(_STEMS)
# The phrases that a longer one starts with.
_STARTS = {word[: space.start()] for word in KNOWN if " " in word for space in re.finditer(r" (?!\*)", word)}


class Word(msgspec.Struct, gc=False):
    """A word, phrase or sign, and where it stands."""

    spelling: str
    start: int
    end: int
    spacing: int


def words_in(text: str) -> list[Word]:
    """A text's words. The last is always an empty one, which tells what stands at the end of the text."""
    words, at = [], 0
    for space, piece, dot in _SPACE_AND_PIECE.findall(text):
        start = at + len(space)
        at = start + len(piece)
        words.append(Word(_spelling(piece), start, at, SPACED if space == " " else _spacing(space)))
        if dot:
            if len(piece) > _LONGEST_ABBREVIATION:
                words.append(Word(".", at, at + 1, GLUED))
            at += 1
    words.append(Word("", len(text), len(text), _spacing(text[at:])))
    return _with_phrases(words)


def has_any(text: str, spellings: frozenset[str]) -> bool:
    """Whether it has one of these single words. Several times as fast as cutting it into words."""
    return not spellings.isdisjoint(map(_spelling, _LETTERS.findall(text)))


def _spacing(space: str) -> int:
    return GLUED if not space else APART if EDGE in space or "\n" in space else SPACED


@lru_cache(maxsize=8192)
def _spelling(piece: str) -> str:
    word = fold(piece)
    if word in _PIECES or not word.startswith(_STEMS):
        return word
    return f"{next(filter(word.startswith, _STEMS))} *"


def _with_phrases(words: list[Word]) -> list[Word]:
    """The words, with each known phrase joined into one. The longest phrase wins."""
    merged, free_from = words.copy(), 0
    for at in [at for at, word in enumerate(words) if word.spelling in _STARTS]:
        first = words[at]
        phrase, last, longest = first.spelling, at, None
        while at >= free_from and phrase in _STARTS and _continues(phrase, words[last + 1]):
            last += 1
            phrase = f"{phrase} {words[last].spelling}"
            if phrase in KNOWN:
                longest = last, phrase
        if longest:
            last, phrase = longest
            lost, free_from = len(words) - len(merged), last + 1
            merged[at - lost : free_from - lost] = [Word(phrase, first.start, words[last].end, first.spacing)]
    return merged


def _continues(phrase: str, word: Word) -> bool:
    """Whether a word may go on with a phrase. A sign such as "A$" has no space, or "a $" would be one."""
    has_symbol = word.spelling in ("$", "/", "-", "€") or phrase[-1] in "$:"
    may_have_a_space = not has_symbol or phrase == "us" or word.spelling in ("us", "ca")
    return word.spacing == GLUED or (word.spacing == SPACED and may_have_a_space)
