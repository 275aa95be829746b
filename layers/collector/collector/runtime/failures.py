"""What went wrong with a source, in words that are safe to store and show."""

import traceback
from pathlib import Path

from collector.model.errors import SourceError, StoreError
from collector.model.report import Failure
from collector.model.secrets import Secrets
from collector.model.text import clip, printable

_MESSAGE_BYTES = 600
_ENGINE = [Path(__file__).parents[1] / package for package in ("collect", "outbox", "schedule", "state")]


def safe_message(text: str, secrets: Secrets) -> str:
    return clip(printable(secrets.redact(text)), _MESSAGE_BYTES)


def failure_of(error: BaseException, secrets: Secrets) -> Failure:
    if isinstance(error, SourceError):
        return Failure(error.kind, safe_message(str(error), secrets))
    if isinstance(error, StoreError):
        return Failure("store", safe_message(str(error), secrets))
    return Failure(
        "connector", safe_message(f"{type(error).__name__} at {_place_of(error)}: {error}", secrets)
    )


def _place_of(error: BaseException) -> str:
    """The last line in the connector's own file, which is the first file that is not the engine's."""
    frames = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    file = next((file for file, _ in frames if not any(map(file.is_relative_to, _ENGINE))), frames[-1][0])
    return f"{file.name}, line {[line for each, line in frames if each == file][-1]}"
