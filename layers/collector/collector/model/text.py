"""Small things done to text on its way to a store or a person."""

import difflib
import hashlib
import json
import re
from collections.abc import Iterable
from typing import Any


def digest(*parts: str | bytes, length: int = 16) -> str:
    """The start of a SHA-256, in hex. Each part is framed, so that moving a boundary changes it."""
    hashed = hashlib.sha256()
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        hashed.update(b"%d:%b" % (len(data), data))
    return hashed.hexdigest()[:length]


def printable(text: str) -> str:
    """One line with no control characters, so that a source cannot write to a terminal."""
    return "".join(char if char.isprintable() else " " for char in " ".join(text.split()))


def clip(text: str, size: int) -> str:
    """At most `size` bytes of UTF-8."""
    data = text.encode("utf-8", "replace")
    return text if len(data) <= size else data[: size - 3].decode("utf-8", "ignore") + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def unmet_drop_warning(name: str) -> str:
    return f'drop = "{name}" matches nothing in these records. Check its spelling'


def closest(word: str, known: Iterable[str]) -> str | None:
    by_lowercase = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word.lower(), by_lowercase, n=1)
    return by_lowercase[matches[0]] if matches else None


def choices(word: str, known: Iterable[str]) -> str:
    """The sentence that follows "unknown word": the likely one, or else those there are."""
    names = sorted(known)
    if match := closest(word, names):
        return f'Did you mean "{match}"?'
    return f"Choose from: {clip(', '.join(names), 300)}." if names else "There are none."


def quoted(text: str) -> str:
    """As it would be written in sources.toml."""
    return f"'{text}'" if '"' in text else f'"{text}"'


def toml_value(value: Any) -> str:
    if isinstance(value, dict) and value:
        pairs = (
            f"{k if re.fullmatch('[A-Za-z_]+', k) else toml_value(k)} = {toml_value(v)}"
            for k, v in value.items()
        )
        return "{ " + ", ".join(pairs) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    if isinstance(value, str) and value.isprintable() and "'" not in value and re.search(r'["\\]', value):
        return f"'{value}'"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)
