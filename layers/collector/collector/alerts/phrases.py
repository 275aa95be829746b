"""Finds a filter's phrase in a listing's text as a person would: by words, and not where it is denied.

Pure.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from collector.model.words import search_fold

_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_WITHOUT_SPACES = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
)
_PASSAGE_END = "\n"


def _spellings(text: str) -> tuple[str, str]:
    """Without accents, and with umlauts spelt out, so that "Köln" is both "Koln" and "Koeln"."""
    if text.isascii():
        return (plain := text.lower()), plain
    words = list(map(_spellings_of_word, text.split(" ")))
    return " ".join([plain for plain, _ in words]), " ".join([spelt for _, spelt in words])


@lru_cache(maxsize=1 << 15)
def _spellings_of_word(word: str) -> tuple[str, str]:
    return search_fold(word), search_fold(unicodedata.normalize("NFC", word.lower()).translate(_SPELT_OUT))


def _any_of(*words: str) -> str:
    """A pattern for words with commas between them, in both spellings."""
    spelt = (each for word in ",".join(words).split(",") for each in _spellings(word.strip()))
    return f"(?:{'|'.join(dict.fromkeys(spelt))})"


# These also deny what follows an "and".
_WITHOUT = _any_of("without, ohne, sans, sin, senza, sem, zonder, bez, brez, utan, uten, uden, fără, без")
_NO = _any_of(
    r"no, not, non, neither, nor, lacks, \w+n't, kein, keine[nmrs]?, keinerlei, nicht, weder, pas, aucune?",
    "ni, niente, nessuna?, priv[oa], não, geen, niet, brak, nie, není, nemá, nema, ingen, inga, inget, ej",
    "inte, saknar, ikke, ei, ilman, nincs, nem, nu, нет, не, немає, χωρίς, बिना",
)
# What may stand between a denial and its noun.
_FILLER = _any_of(
    "a, an, any, the, own, private, communal, shared, rear, front, outdoor, off.street, allocated, direct",
    "have, got, include, allow, accept, require, need, access to, use, suitable, available, for, of",
    r"ein, eine[nm]?, (?:eigen|privat|separat|direkt|gültig)\w*, extra, geeignet, für, mit, als, zur, zum",
    r"une?, de, d', una, se, (?:admit|acept|aceit|permit|dispon)\w*, tiene, hay, cuenta con, tem, possui",
    "di, c'è, ha, een, ma, are",
)
_OR = _any_of("or, nor, oder, noch, ou, ni, o, né, of, ani, eller, или")
_AND = _any_of("and, und, et, y, e, en, i, och, og, и")
_NOT = _any_of(r"not, \w+n't, cannot, nicht, non, pas, no, não, niet, nie, ej, inte, ikke, ei, nem, nu, не")
_HAD = _any_of(
    "required, needed, necessary, available, allowed, permitted, accepted, included, possible, provided",
    "considered, erforderlich, nötig, notwendig, benötigt, pflichtig, vorhanden, erlaubt, gestattet, möglich",
    r"erwünscht, gewünscht, geeignet, enthalten, inklusive, (?:requis|nécessaire|autoris|accept|admis)\w*",
    r"(?:disponib|inclu|permit|necess?ari|admit|ammess|present|wymagan|tillåt)\w*",
    "toegestaan, aanwezig, nodig, mogelijk",
)
_LACKING = _any_of(
    r"prohibited, forbidden, verboten, untersagt, unerwünscht, fehlt, entfällt",
    r"gibt es (?:leider )?(?:nicht|kein\w*)",
    r"interdit\w*, prohibid\w*, proibid\w*, vietat\w, assente, verboden, saknas, nélkül, yok, नहीं",
)
_NONE = _any_of(
    "no, none, false, n/a, nein, keine?r?, ohne, non, nee, geen, nie, brak, nej, nei, não, nem, nincs, ne",
    "nu, нет, ні",
)
_IS = _any_of(
    "is, are, will, be, strictly, unfortunately, ist, sind, wird, werden, leider, hier, hierfür, mehr",
    r"für (?:die|diese) \w+, est, sont, ne, zijn, están?, son",
)

_DENIED_BEFORE = re.compile(
    # "À deux pas de" is "a stone's throw from".
    rf"(?<![\w'])(?<!deux )(?<!quelques )(?<!2 )(?P<denial>(?P<without>{_WITHOUT})|{_NO})[ -]"
    rf"(?:{_FILLER}(?: |(?<='))){{0,3}}"
    rf"(?:(?:\w+, ){{0,2}}\w+(?: {_OR} | ?/ ?| \(|(?(without) {_AND} |(?!)))(?:an? )?)?$"
    r"|(?:无|無|没有|沒有|不可|不能|不允许|不允許|禁止)[养養]?$"
)
_GAP = r"[ :=?()\n–-]+"
_DENIED_AFTER = re.compile(
    rf"(?:/\w+)?{_GAP}(?:{_IS} ){{0,3}}(?:{_NOT} (?:{_IS} )?{_HAD}|{_LACKING})(?!\w)"
    rf"|(?:/\w+|[ -]{_HAD})?{_GAP}{_NONE} *(?:$|[\n,;!)|]|\.(?! ?\d)|(?<= )\w+:)"
    r"|-(?:free|frei)\b| free(?= *(?:$|[\n,.;]))| ?: -(?= *(?:$|\n))"
    r"|(?:飼育)?[ :：はが]?(?:不可|なし|無し|不要|禁止|없음|불가)"
)
# As in "unfurnished", "Nichtraucher" and "provisionsfrei".
_DENYING_START = re.compile(r"un|non|nicht|nie|on|не")
_DENYING_END = re.compile(r"(?:s|en|n)?(?:frei|los)(?:e[mnrs]?)?|less|free|vrij|fritt?|mentes|s[iu]z")
_SAYS_NO = re.compile(rf"(?<![\w'])(?:{_WITHOUT}|{_NO})(?!\w)|不可|なし|無")
# There "no" is "in the".
_PORTUGUESE = ("PT", "BR", "AO", "MZ")


class Text:
    """A listing's passages, made ready for searching."""

    def __init__(self, passages: Sequence[str], country: str | None = None) -> None:
        self._spellings = _spellings(_PASSAGE_END.join(f" {' '.join(each.split())} " for each in passages))
        self.passages, self._country, self.is_empty = passages, country, not passages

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


def words_in(text: str) -> list[list[str]]:
    """For each spelling, its words. Those of a phrase lie within those of any text that has the phrase."""
    return [list(dict.fromkeys(re.findall(r"\w+", each))) for each in dict.fromkeys(_spellings(text))]


def is_blank(phrase: str) -> bool:
    return not _spellings(phrase)[0].strip()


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
