"""Shows how far a command has come, on standard error."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from collector.cli.output import note

_SECONDS_BETWEEN_NOTES = 5


@contextmanager
def showing(describe: Callable[[], str]) -> Iterator[None]:
    """One line that a terminal keeps up to date. A log gets it at the start, and then every few seconds."""
    if sys.stderr.isatty():
        with live(describe):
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


def live(describe: Callable[[], str]) -> Live:
    """Keeps a description up to date in a terminal. Its first line has a spinner, and the others are dim."""
    spinner = Spinner("dots")

    def view() -> Group:
        first, *others = describe().split("\n")
        spinner.update(text=Text(first))
        return Group(spinner, *(Text(line, "dim") for line in others))

    return Live(
        get_renderable=view,
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=8,
        redirect_stdout=False,
    )
