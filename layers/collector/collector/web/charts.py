"""Lays out a line chart. Its coordinates are percentages, so the SVG fits any width with legible text."""

import math
from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple, TypeVar

_When = TypeVar("_When", date, datetime)


class Dot(NamedTuple):
    """Where a value is drawn."""

    x: float
    y: float


class LineChart(NamedTuple):
    """A dot for each value, and the round values that get a grid line, each with its height."""

    dots: list[Dot]
    grid: list[tuple[float, float]]


def line_chart(times: Sequence[_When], values: Sequence[float], until: _When | None = None) -> LineChart:
    """Values in order of time, of which there is at least one."""
    step = _round_step(max(max(values) - min(values), max(values) / 10) / 3 or 1)
    first, last = math.ceil(min(values) / step) - 1, math.floor(max(values) / step) + 1
    span = (until or times[-1]) - times[0]

    def height(value: float) -> float:
        return round(100 * (last - value / step) / (last - first), 2)

    across = [round(100 * ((time - times[0]) / span), 2) if span else 50 for time in times]
    return LineChart(
        [Dot(x, height(value)) for x, value in zip(across, values, strict=True)],
        [(number * step, height(number * step)) for number in range(first, last + 1)],
    )


def _round_step(least: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
