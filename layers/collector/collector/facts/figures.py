"""The numbers in a text, each with the unit and the label that belong to it.

A text is split at its numbers. Each gap between two numbers is read once, for what it says of the number
before it and of the one after it. A unit or a label that both could claim then goes to one of them.
"""

import re
from enum import IntEnum
from functools import lru_cache
from typing import Literal

import msgspec

from collector.facts import vocabulary as known
from collector.facts.currencies import CODES, is_sign
from collector.facts.numbers import NUMBER, SPACES, value_of
from collector.facts.vocabulary import Measure, Period, Topic
from collector.facts.words import APART, EDGE, GLUED, KNOWN, SPACED, Word, words_in
from collector.model.countries import COUNTRIES

# Far more than any listing needs, and a bound on the time that a whole web page takes.
_LONGEST_TEXT = 20_000
# The 2 of "m2" is no number.
_SQUARE = re.compile(r"[2２](?:(?<=[mMмМｍ].)|(?<=[fFmM][tT].)|(?<=mts.)|(?<=yd.)|(?<=pi.))(?!\d)")
_RAISED_SQUARE = re.compile(r"(?<=[mм])(?:\^2|\x1f2(?=\x1f|$))")
_SPACE = re.compile(f"[{SPACES}]")
_LONGEST_FIELD, _LONGEST_TITLE = 32, 120
_MOST_ROOMS = 30
_SMALLEST_AREA = 4
_TOPICS_OF: dict[Measure | None, tuple[Topic, ...]] = {
    "money": ("price", "extra", "annex"),
    "area": ("home", "land", "annex"),
    None: ("price", "extra", "home", "land", "annex"),
}
# How many characters on each side of a number can bear on it.
_REACH = 36
_MOST_WORDS = 6
_COUNTS = ("rooms", "bedrooms", "other")
# How usual it is for a unit to follow its number, and to come before it. Two counts that lead must outweigh
# one that follows, or "Baths 1 Beds 2" would have one bed. An area that follows outweighs two that lead.
_WEIGHTS: dict[Measure, tuple[float, float]] = {"money": (10.25, 9.75), "area": (12, 4)}
_COUNT_WEIGHTS = 7, 5.5
_BY_SPACING = {GLUED: 2, SPACED: 0, APART: -3}
# A colon ties a unit to the number after it.
_COLON_WEIGHT = 5
# Signs that usually come before their number.
_LEADING_SIGNS = ("$", "£", "₹", "¥", "chf", "rs", "usd", "aed")


class Unit(msgspec.Struct, frozen=True):
    """A currency, a unit of area or a counted noun beside a number."""

    measure: Measure
    word: str
    # How strongly it belongs to that number, where a neighbour has a claim too.
    weight: float
    has_colon: bool = False


class Label(msgspec.Struct, frozen=True):
    """A word such as "deposit" or "balcony", which says what a number is for."""

    topic: Topic
    word: str
    leads: bool
    # In the same run of text as its number, or tied to it by a colon.
    is_tight: bool
    has_colon: bool = False


class Side(msgspec.Struct):
    """What stands on one side of a number."""

    unit: Unit | None = None
    label: Label | None = None
    period: Period | None = None
    # A word such as "million", after the number.
    scale: Word | None = None
    # The number is per square metre.
    is_rate: bool = False
    # A word that the vocabulary lacks touches the number, or its scale.
    touches_prose: bool = False
    follows_a_colon: bool = False
    # A "+" or a "-" stands before it.
    is_signed: bool = False
    # Where its unit and its label are among the gap's words, and the first word that it leaves free.
    unit_at: int = -1
    label_at: int = -1
    free_from: int = 0


class Gap(msgspec.Struct, frozen=True):
    """The text between two numbers."""

    after: Side
    before: Side
    # One word could be the unit, or the label, of either number.
    shares_unit: bool
    shares_label: bool
    joins: Literal["range", "slash", "sum", "digits"] | None
    # It has no word that the vocabulary lacks.
    is_plain: bool


_NOTHING = Side()


class Figure(msgspec.Struct, gc=False):
    """One number of a text."""

    written: str
    start: int
    # None for what only looks like a number, such as a date.
    value: float | None
    left: Gap
    right: Gap
    unit: Unit | None = None
    measure: Measure | None = None
    unit_leads: bool = False
    label: Label | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.written)

    @property
    def before(self) -> Side:
        return self.left.before

    @property
    def after(self) -> Side:
        return self.right.after


class TextKind(IntEnum):
    """The kind of text that a number stands in, by its length. A card's own fields are the shortest."""

    FIELD = 0
    TITLE = 1
    DESCRIPTION = 2


# A card's whole text is often asked for its price, its area and its rooms in turn.
@lru_cache(maxsize=16)
def figures_in(text: str, country: str | None) -> list[Figure]:
    text = text[:_LONGEST_TEXT]
    if "2" in text or "２" in text:
        text = _SQUARE.sub("²", text)
        text = _RAISED_SQUARE.sub("² ", text) if "m\x1f2" in text or "^2" in text else text
    pieces = NUMBER.split(text)
    figures: list[Figure] = []
    left, start, has_labels = _gap_of(pieces[0], country, False), len(pieces[0]), False
    for at in range(1, len(pieces), 2):
        written, between = pieces[at], pieces[at + 1]
        right = _gap_of(between, country, True)
        figure = Figure(written, start, value_of(written), left, right)
        if left.before.unit and " " in written and _is_two_numbers(figure, is_first=not figures):
            figures += _parted(figure, country)
        elif left.joins == "digits":
            figures[-1] = _summed(figures[-1], figure, text)
        else:
            figures.append(figure)
        has_labels = has_labels or bool(left.before.label or right.after.label)
        left, start = right, start + len(written) + len(between)
    _give_units(figures)
    if has_labels:
        _give_labels(figures)
    return figures


def text_kind_of(figure: Figure, text: str) -> TextKind:
    """The kind of text that a figure stands in, by the length of its line or of its element's text."""
    if len(text) <= _LONGEST_FIELD:
        return TextKind.FIELD
    start = max(text.rfind(EDGE, 0, figure.start), text.rfind("\n", 0, figure.start)) + 1
    if figure.start - start > _LONGEST_TITLE:
        return TextKind.DESCRIPTION
    rest = text[start : start + _LONGEST_FIELD + 1]
    return TextKind.FIELD if len(rest) <= _LONGEST_FIELD or EDGE in rest or "\n" in rest else TextKind.TITLE


def lone_figure(text: str, country: str | None) -> Figure | None:
    """The number of a text that says nothing else, as "ca. 75", or the lower end of such a range."""
    figures = figures_in(text, country)
    if not figures or len(figures) > 1 + (figures[0].right.joins == "range"):
        return None
    first, last = figures[0], figures[-1]
    is_alone = first.left.is_plain and last.right.is_plain and not (first.unit or last.unit)
    is_whole = first.value is not None and last.value is not None and first.value <= last.value
    return first if is_alone and is_whole and not first.before.is_signed else None


def _is_two_numbers(figure: Figure, *, is_first: bool) -> bool:
    """Whether a space parts two numbers with units, as in "$950 750 sq ft" and "Zimmer: 3 950 €"."""
    leading, trailing = figure.before.unit, figure.after.unit
    if not (leading and trailing) or leading.measure == trailing.measure:
        return False
    is_taken = figure.left.shares_unit and not is_first
    if leading.measure == "money":
        return not is_taken and trailing.measure == "area"
    return leading.has_colon and not is_taken


def _parted(figure: Figure, country: str | None) -> list[Figure]:
    groups, space = _SPACE.split(figure.written), _gap_of(" ", country, True)
    cut = len(groups) - 1 if figure.before.unit and figure.before.unit.measure == "money" else 1
    first, second = " ".join(groups[:cut]), " ".join(groups[cut:])
    return [
        Figure(first, figure.start, value_of(first), figure.left, space),
        Figure(second, figure.start + len(first) + 1, value_of(second), space, figure.right),
    ]


def _summed(high: Figure, low: Figure, text: str) -> Figure:
    """One number in Japanese parts, as 1億2,000万. Its value is in the scale of its last part."""
    high_scale, low_scale = (
        known.SCALES[f.after.scale.spelling] if f.after.scale else 1 for f in (high, low)
    )
    value = None
    if high.value is not None and low.value is not None and low.value * low_scale < high_scale:
        value = high.value * high_scale / low_scale + low.value
    return Figure(text[high.start : low.end], high.start, value, high.left, low.right)


# A way to give units to the figures so far: its weight, the way before it, and the last figure's side.
_Assignment = tuple[float, "_Assignment | None", int]
_NEITHER, _LEADING, _TRAILING = range(3)


def _give_units(figures: list[Figure]) -> None:
    """Assigns units by the greatest total weight, which tells "Beds 2 Baths 1" from "2 Beds 1 Bath"."""
    # The best ways that leave the next gap's unit free, and that may have taken it.
    free: _Assignment = (0, None, _NEITHER)
    best = free
    for figure in figures:
        leading, trailing = figure.left.before.unit, figure.right.after.unit
        open_way = free if figure.left.shares_unit else best
        previous, free = best, (best[0], best, _NEITHER)
        if leading and (weight := open_way[0] + _weight(figure, leading, leads=True)) > free[0]:
            free = (weight, open_way, _LEADING)
        best = free
        if trailing and (weight := previous[0] + _weight(figure, trailing, leads=False)) > best[0]:
            best = (weight, previous, _TRAILING)
    for figure in reversed(figures):
        _, earlier, side = best
        if side:
            figure.unit_leads = side == _LEADING
            figure.unit = unit = figure.left.before.unit if figure.unit_leads else figure.right.after.unit
            figure.measure = unit.measure if unit else None
        best = earlier or best


def _weight(figure: Figure, unit: Unit, *, leads: bool) -> float:
    """The unit's own weight, less what speaks against this number. Nothing if it cannot be its number."""
    value, after = figure.value, figure.right.after
    if value is None:
        return 0
    if unit.measure == "money":
        is_postcode_or_year = figure.written.isdecimal() and (
            len(figure.written) == 5 or (1900 < value < 2040 and figure.left.before.touches_prose)
        )
        weight = unit.weight - is_postcode_or_year - (2 if value < 20 and not after.scale else 0)
        if leads:
            weight += 0.75 * (bool(after.period) + (not figure.written.isdecimal()) - after.touches_prose)
        return weight
    if unit.measure == "area":
        return unit.weight if value >= _SMALLEST_AREA else 0.5
    if leads and not unit.has_colon and (after.touches_prose or after.scale or unit.word in known.NUMBERED):
        return 0
    if unit.measure == "other":
        return unit.weight if value <= _MOST_ROOMS or not leads else 0
    if value > (_MOST_ROOMS if unit.has_colon or not leads else 9) or value % 0.5:
        return 0
    return unit.weight - 2 * (value > 9)


def _give_labels(figures: list[Figure]) -> None:
    """Assigns labels, starting from the end, where a label has no second number to belong to."""
    is_taken = False
    for at in range(len(figures) - 1, -1, -1):
        figure = figures[at]
        leading, trailing = figure.left.before.label, None if is_taken else figure.right.after.label
        is_taken = False
        if not (leading or trailing):
            continue
        topics = _TOPICS_OF.get(figure.measure, ())
        figure.label = trailing if trailing and trailing.topic in topics else None
        if leading and leading.topic in topics and _keeps(figure, leading, figures[at - 1] if at else None):
            figure.label, is_taken = leading, figure.left.shares_label


def _keeps(figure: Figure, label: Label, previous: Figure | None) -> bool:
    """Whether the label before a figure is its own, and neither the previous figure's nor nobody's."""
    rival = previous.after.label if previous and figure.left.shares_label else None
    if label.has_colon:
        return True
    if not (previous and rival and previous.unit and label.topic in _TOPICS_OF.get(previous.measure, ())):
        return label.is_tight or not figure.label
    if rival.is_tight != label.is_tight:
        return label.is_tight
    # A charge is not the larger of two amounts, if that one recurs: "$500 deposit $2,100/mo".
    is_the_rent = figure.after.period and (figure.value or 0) > (previous.value or 0)
    if label.topic == "extra" and is_the_rent and not previous.after.period:
        return False
    return not figure.label or bool(previous.before.label and not previous.left.shares_label)


def _gap_of(text: str, country: str | None, follows_a_number: bool) -> Gap:
    """Reads a gap. A long one is read as two ends, which share no word, and repeat more than it does."""
    if len(text) <= _REACH or (len(text) <= 2 * _REACH and text.count(EDGE) <= 2):
        return _read(text, country, follows_a_number)
    head = EDGE.join(text[:_REACH].split(EDGE, 3)[:3])
    tail = EDGE.join(text[-_REACH:].rsplit(EDGE, 3)[-3:])
    after = _after(head, country) if follows_a_number else _NOTHING
    return Gap(after, _before(tail, country), False, False, None, False)


# A source's listings have much the same words between their numbers.
@lru_cache(maxsize=4096)
def _read(text: str, country: str | None, follows_a_number: bool) -> Gap:
    reader = _GapReader(text, country)
    after = reader.after() if follows_a_number else _NOTHING
    before = reader.before(after.free_from)
    return Gap(
        after=after,
        before=before,
        shares_unit=after.unit_at == before.unit_at >= 0,
        shares_label=after.label_at == before.label_at >= 0,
        joins=reader.joining(after, before),
        is_plain=not any(map(_is_prose, reader.spellings)),
    )


@lru_cache(maxsize=4096)
def _after(head: str, country: str | None) -> Side:
    return _GapReader(head, country).after()


@lru_cache(maxsize=4096)
def _before(tail: str, country: str | None) -> Side:
    return _GapReader(tail, country).before(0)


def _is_prose(spelling: str) -> bool:
    return spelling not in KNOWN and spelling[:1].isalpha()


class _GapReader:
    """Reads a gap's words from its start for the number before it, and from its end for the one after."""

    def __init__(self, text: str, country: str | None) -> None:
        self._text, self._country = text, COUNTRIES.get(country or "")
        self._words = words_in(text)
        # Padded, so that looking a few words past either end finds an empty one.
        self.spellings = [word.spelling for word in self._words] + ["", ""]
        self._end = len(self._words) - 1

    def _measure(self, at: int) -> Measure | None:
        spelling = self.spellings[at]
        if spelling not in KNOWN:
            return None
        word = self._words[at]
        if is_sign(spelling, self._text[word.start : word.end], self._country):
            return "money"
        return "area" if spelling in known.AREA_UNITS else known.COUNTED.get(spelling)

    def _is_code(self, at: int, *, beside: int) -> bool:
        """Whether a word says which dollar its neighbour is, as in "MXN $". `beside` is the later one."""
        is_code = self.spellings[at].upper() in CODES and self._measure(at) == "money"
        return is_code and self._words[beside].spacing != APART

    def after(self) -> Side:
        side, at, spellings = Side(), 0, self.spellings
        if spellings[0] in known.SCALES and self._measure(0) is None:
            side.scale, at = self._words[0], 1
        side.touches_prose = _is_prose(spellings[at]) and self._words[at].spacing != APART
        unit_at = self._trailing_unit_at(at)
        measure = self._measure(unit_at)
        if measure and (measure == "money" or not side.scale):
            side.unit = self._trailing_unit(unit_at, measure, side.scale)
            side.unit_at = unit_at + (side.unit.word != spellings[unit_at])
            at = side.unit_at + 1
        may_have_more = side.unit.measure not in _COUNTS if side.unit else not side.touches_prose
        if may_have_more:
            self._read_onward(side, at)
        return side

    def _trailing_unit(self, at: int, measure: Measure, scale: Word | None) -> Unit:
        word = self._words[at]
        weight = _WEIGHTS.get(measure, _COUNT_WEIGHTS)[0] + _BY_SPACING[word.spacing]
        if self.spellings[at + 1] == ":":
            weight -= _COLON_WEIGHT
        may_be_metres = scale is not None and scale.spelling == "m" and word.spacing != GLUED
        if may_be_metres or word.spelling in _LEADING_SIGNS:
            weight -= 1
        if word.spelling == "$" and self._is_code(at + 1, beside=at + 1):
            word = self._words[at + 1]
        return Unit(measure, word.spelling, weight)

    def _trailing_unit_at(self, start: int) -> int:
        """Where a unit would be: past the hyphen of "3-Zimmer" and the adjective of "2 double bedrooms"."""
        at = start
        while self.spellings[at] in ("-", "+") or self.spellings[at] in known.ADJECTIVES:
            at += 1
        if at > start and self._words[at].spacing != APART:
            is_glued = self._words[start].spacing == GLUED and self._measure(at) == "area"
            if self._measure(at) in _COUNTS or is_glued or self.spellings[start] == "+":
                return at
        # The dot of an ordinal, as in "2. Etage".
        return start + (self.spellings[start] == "." and self._measure(start + 1) == "other")

    def _read_onward(self, side: Side, start: int) -> None:
        """Reads the period and the label after a number, as in "950 € kalt / Monat"."""
        words, spellings = self._words, self.spellings
        is_tight = may_be_labelled = True
        for at in range(start, min(start + _MOST_WORDS, self._end)):
            spelling = spellings[at]
            is_tight &= words[at].spacing != APART and spelling != "("
            is_per = at > start and spellings[at - 1] in known.PER
            if spelling in known.RATES or (is_per and spelling in known.AREA_UNITS):
                side.is_rate, side.free_from = True, at + 1
            elif period := self._trailing_period(at, is_per, is_first=at == start):
                side.period, side.free_from = side.period or period, at + 1
            elif spelling in known.LABELS or spelling in known.EXTRA_AFTER:
                if may_be_labelled and spellings[at + 1] != ":" and spellings[at + 1] not in known.SETTLED:
                    side.label = Label(known.LABELS.get(spelling, "extra"), spelling, False, is_tight)
                    side.label_at = at
                # A label in an element of its own may go on, as "Miete pro m²" does.
                if not (is_tight or spellings[at + 1] in known.PER):
                    return
                may_be_labelled = False
            elif spelling not in known.PER and spelling not in known.LINKING and spelling not in ("(", "*"):
                if not (is_tight and (spelling[:1].isalpha() or spelling == "+")) or self._measure(at):
                    return
                may_be_labelled = False

    def _trailing_period(self, at: int, is_per: bool, *, is_first: bool) -> Period | None:
        spelling, word, following = self.spellings[at], self._words[at], self._words[at + 1]
        if spelling in known.PERIOD_ADVERBS:
            # In "Monthly payment", the period goes with what follows.
            leads_on = following.spacing != APART and (
                following.spelling in known.LABELS or _is_prose(following.spelling)
            )
            is_its_own = is_first and word.spacing != APART
            is_short = word.end - word.start <= 4
            return known.PERIOD_ADVERBS[spelling] if is_its_own or is_short or not leads_on else None
        if is_per or (is_first and spelling in known.BARE_PERIODS and not _is_prose(following.spelling)):
            return known.PERIOD_NOUNS.get(spelling)
        return None

    def before(self, free_from: int) -> Side:
        side, spellings = Side(), self.spellings
        at = unit_at = self._end - 1
        while spellings[unit_at] in (":", ")", "]"):
            unit_at -= 1
        measure = self._measure(unit_at) if unit_at >= free_from else None
        if measure and not (measure == "area" and spellings[unit_at - 1] in known.PER):
            side.unit, side.unit_at = self._leading_unit(unit_at, measure), unit_at
            at = unit_at - 1 - (side.unit.word != spellings[unit_at])
        side.touches_prose = _is_prose(spellings[at]) and self._words[at + 1].spacing != APART
        side.follows_a_colon = spellings[at] == ":"
        if at >= 0 and not (measure in _COUNTS and side.unit):
            side.is_signed = self._is_sign_of_sum(at)
            self._read_backward(side, at, free_from)
        return side

    def _leading_unit(self, at: int, measure: Measure) -> Unit:
        spelling, has_colon = self.spellings[at], ":" in self.spellings[at + 1 :]
        weight = _WEIGHTS.get(measure, _COUNT_WEIGHTS)[1]
        weight += _COLON_WEIGHT if has_colon else _BY_SPACING[self._words[-1].spacing]
        if spelling == "$" and self._is_code(at - 1, beside=at):
            at -= 1
        return Unit(measure, self.spellings[at], weight, has_colon)

    def _is_sign_of_sum(self, at: int) -> bool:
        word = self._words[at]
        if word.spelling in ("-", "−"):
            stands_alone = word.spacing == APART or self.spellings[at - 1] == "(" or self._text[0] in "-−"
            return stands_alone and self._words[at + 1].spacing == GLUED
        is_suffix = word.spacing == GLUED and word.start > 0 and self.spellings[at - 1] != "("
        return word.spelling in known.ADDING and not is_suffix and self._words[at + 1].spacing != APART

    def _read_backward(self, side: Side, start: int, free_from: int) -> None:
        """Reads the period and the label before a number, as in "Monthly rent: 950 €"."""
        words, spellings = self._words, self.spellings
        has_colon, is_tight = bool(side.unit and side.unit.has_colon), True
        for at in range(start, max(start - _MOST_WORDS, free_from - 1), -1):
            spelling, is_per = spellings[at], spellings[at - 1] in known.PER
            if words[at + 1].spacing == APART and spelling != ":" and spellings[at + 1] != ":":
                if not is_tight or has_colon or side.label:
                    return
                is_tight = False
            has_colon |= spelling in (":", ": -")
            period = known.PERIOD_ADVERBS.get(spelling) or (
                known.PERIOD_NOUNS.get(spelling) if is_per else None
            )
            side.period = side.period or period
            if spelling in known.RATES or (is_per and spelling in known.AREA_UNITS):
                side.is_rate = True
            elif not side.label and (topic := self._leading_topic(at)):
                side.label, side.label_at = Label(topic, spelling, True, is_tight, has_colon), at
            elif not (period or self._is_passed_over(spelling, has_colon and not side.label)):
                return

    def _leading_topic(self, at: int) -> Topic | None:
        spellings = self.spellings
        topic = "extra" if spellings[at] in known.EXTRA_BEFORE else known.LABELS.get(spellings[at])
        if topic in ("price", "home", None):
            return topic
        is_added_to_price = (
            spellings[at - 1] in known.ADDING and known.LABELS.get(spellings[at - 2]) == "price"
        )
        if spellings[at + 1] in known.SETTLED or is_added_to_price:
            return None
        return None if topic == "extra" and spellings[at - 1] in known.BESIDE else topic

    @staticmethod
    def _is_passed_over(spelling: str, is_before_a_colon: bool) -> bool:
        if spelling in known.LINKING or spelling in known.PER or spelling in (":", ": -", "(", ")", "-", "–"):
            return spelling != "/" or is_before_a_colon
        return is_before_a_colon and spelling[:1].isalpha()

    def joining(self, after: Side, before: Side) -> Literal["range", "slash", "sum", "digits"] | None:
        first = max(after.unit_at + 1, after.free_from, bool(after.scale))
        last = before.unit_at if before.unit and before.unit.measure == "money" else self._end
        if after.scale and self._end == 1 and after.scale.spelling in "億万千억만" and self._text[0] != " ":
            return "digits"
        if last - first != 1:
            return None
        spelling = self.spellings[first]
        if spelling in known.RANGE_WORDS:
            return "range"
        return "slash" if spelling == "/" else "sum" if spelling == "+" else None
