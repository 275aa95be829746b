"""Finds a filter's phrase in a listing's text as a person would: by words, and not where it is denied.

Pure.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from collector.model.words import fold

# Letters whose stroke Unicode does not count as an accent, and marks that people type in several ways.
_PLAINER = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "²": "2", "’": "'"})
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_WITHOUT_SPACES = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
)
_PASSAGE_END = "\n"


def _any_of(words: str) -> str:
    return "|".join(fold(word.strip()).translate(_PLAINER) for word in words.split(","))


_WITHOUT = _any_of(
    "no, not, non, without, sorry no, kein, keine, keinen, keinem, keiner, ohne, nicht, weder, "
    "sans, pas de, pas d',"
    "pas, aucun, aucune, ni, sin, senza, niente, nessun, nessuna, sem, não, geen, zonder, niet, "
    "bez, brak, nie,"
    "utan, ingen, inga, inget, ej, inte, uten, uden, ikke, ei, ilman, nincs, nem, fără, без, нет, "
    "не, немає, χωρίς"
)
# What may stand between a denial and its noun.
_FILLER = _any_of(
    "a, an, any, the, own, private, need for, need of, access to, suitable for, for, available for, "
    "allocated,"
    r"off.street, direct, ein, eine, einen, eigen\w*, privat\w*, separat\w*, direkt\w*, für, "
    r"geeignet für, mit, als,"
    r"zur, zum, un, une, de, una, se (?:admit|acept|permit)\w*, tiene, hay, aceita\w*, tem, eigen, een"
)
_OR = _any_of("or, nor, oder, noch, ou, ni, o, né, of, ani, eller, или")
_NOT = _any_of("not, nicht, non, pas, no, não, niet, nie, ej, inte, ikke, ei, nem, nu, не")
_HAD = _any_of(
    "required, needed, necessary, available, allowed, permitted, accepted, included, possible, "
    "provided, considered,"
    r"erforderlich, nötig, notwendig, benötigt, vorhanden, erlaubt, gestattet, möglich, erwünscht, "
    r"gewünscht, geeignet,"
    r"enthalten, inklusive, requis\w*, nécessaire\w*, autoris\w*, accept\w*, admis\w*, disponib\w*, "
    r"inclu\w*, permit\w*,"
    r"necesari\w*, admit\w*, ammess\w*, necessari\w*, toegestaan, aanwezig, nodig, mogelijk, "
    r"wymagan\w*, tillåt\w*"
)
_NONE = _any_of(
    "no, none, nein, keine?r?, ohne, non, nee, geen, nie, brak, nej, nei, não, nem, nincs, ne, nu, нет, ні"
)
_IS = _any_of("is, are, ist, sind, wird, werden, leider, unfortunately, est, sont, zijn")

_DENIED_BEFORE = re.compile(
    rf"(?<![\w'])(?P<denial>{_WITHOUT})(?:[ -]|(?<='))(?:(?:{_FILLER}) ){{0,2}}(?:(?:\w+, ){{0,2}}\w+ "
    rf"(?:{_OR}) )?$"
    r"|(?:无|無|没有|沒有|不可|不能|禁止)$"
)
_DENIED_AFTER = re.compile(
    rf"[ :?\n-]+(?:(?:{_IS}) ){{0,2}}(?:{_NOT})(?: mehr)? (?:{_HAD})\b"
    rf"|[ :?\n-]+(?:{_NONE})[ ]*(?:$|[\n,;!)|]|\.(?! ?\d))"
    r"|[ -](?:free(?= *(?:$|[\n,.;]))|nelkul|yok)\b|-free\b"
    r"|[ :：はが]?(?:不可|なし|無し|不要|禁止|없음|불가)"
)
# As in "unfurnished", "Nichtraucher" and "provisionsfrei".
_DENYING_START = re.compile(r"un|non|nicht|nie|on|ong|не")
_DENYING_END = re.compile(r"(?:s|en|n)?(?:frei|los)(?:e[mnrs]?)?|less|free|vrij|fritt?|mentes")
_SAYS_NO = re.compile(rf"(?<![\w'])(?:{_WITHOUT})(?!\w)|不可|なし|無")
# There "no" is "in the".
_PORTUGUESE = ("PT", "BR", "AO", "MZ")


class Text:
    """A listing's passages, made ready for searching."""

    def __init__(self, passages: Sequence[str], country: str | None = None) -> None:
        self._spellings = _spellings(_PASSAGE_END.join(f" {' '.join(each.split())} " for each in passages))
        self._country, self.is_empty = country, not passages

    def has(self, phrase: str) -> bool:
        pairs = dict.fromkeys(zip(_spellings(phrase), self._spellings, strict=True))
        return any(
            _SAYS_NO.search(wanted) or not self._is_denied(text, *found.span())
            for wanted, text in pairs
            if wanted.strip() in text
            for found in _pattern(wanted).finditer(text)
        )

    def _is_denied(self, text: str, start: int, end: int) -> bool:
        before, after = text[max(0, start - 80) : start], text[end : end + 80]
        if not _WITHOUT_SPACES.match(text, start):
            prefix, suffix = re.split(r"\W", before)[-1], re.split(r"\W", after)[0]
            if _DENYING_START.fullmatch(prefix) or _DENYING_END.fullmatch(suffix):
                return True
            before, after = before.removesuffix(prefix), after.removeprefix(suffix)
        denied = _DENIED_BEFORE.search(before)
        if denied and not (denied["denial"] == "no" and self._country in _PORTUGUESE):
            return True
        return _DENIED_AFTER.match(after) is not None


def is_blank(phrase: str) -> bool:
    return not _spellings(phrase)[0].strip()


def _spellings(text: str) -> tuple[str, str]:
    """Without accents, and with umlauts spelt out, so that "Köln" is both "Koln" and "Koeln"."""
    plain = fold(text).translate(_PLAINER)
    if text.isascii():
        return plain, plain
    return plain, fold(unicodedata.normalize("NFC", text.lower()).translate(_SPELT_OUT)).translate(_PLAINER)


@lru_cache(maxsize=1024)
def _pattern(phrase: str) -> re.Pattern[str]:
    """A phrase counts at the start or the end of a word.

    A space at either end asks for a word's edge there.
    """
    words = " ".join(map(re.escape, phrase.split()))
    if _WITHOUT_SPACES.search(phrase):
        return re.compile(words)
    # A number is never a part of a longer one.
    start = r"(?<!\w)" if phrase[0].isspace() else r"(?<!\d)" if phrase[0].isdecimal() else ""
    end = r"(?!\w)" if phrase[-1].isspace() else r"(?!\d)" if phrase[-1].isdecimal() else ""
    edge = "" if phrase.strip()[0].isalnum() else "|"
    return re.compile(rf"{start}(?:(?:(?<!\w){edge}){words}|{words}(?!\w)){end}")
