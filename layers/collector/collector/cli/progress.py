"""Shows how far a tick or a copy has come, on standard error."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from collector.cli.output import note
from collector.model.text import count
from collector.schedule.tick import Tick

_MOST_LINES = 10
_SECONDS_BETWEEN_NOTES = 5


def live_progress(tick: Tick) -> Live:
    spinner = Spinner("dots")

    def view() -> RenderableType:
        reports = tick.reports
        busy = [report for report in reports if report.outcome in (None, "unfinished")]
        new = sum(report.new for report in reports)
        spinner.update(
            text=Text(f"{len(reports) - len(busy):,} of {len(reports):,} sources done, {new:,} new")
        )
        lines = [
            f"  {report.id}: {report.fetched:,} fetched, {report.new:,} new" for report in busy[:_MOST_LINES]
        ]
        if pages := tick.pages_fetched:
            lines.append(f"  {count(pages, 'detail page')} fetched")
        return Group(spinner, *(Text(line, "dim") for line in lines))

    return _live(view)


@contextmanager
def showing(describe: Callable[[], str]) -> Iterator[None]:
    """One line that a terminal keeps up to date. A log gets it at the start, and then every few seconds."""
    if sys.stderr.isatty():
        spinner = Spinner("dots")

        def view() -> RenderableType:
            spinner.update(text=Text(describe()))
            return spinner

        with _live(view):
            yield
        return
    done = threading.Event()

    def keep_noting() -> None:
        while not done.wait(_SECONDS_BETWEEN_NOTES):
            note(describe())

    note(describe())
    threading.Thread(target=keep_noting, name="collector-progress", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _live(view: Callable[[], RenderableType]) -> Live:
    return Live(
        get_renderable=view,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=8,
        redirect_stdout=False,
    )
