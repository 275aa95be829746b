"""Form-encoded bodies."""

from collections.abc import Iterator, Mapping
from typing import Any

from collector.http import urls

MEDIA_TYPE = "application/x-www-form-urlencoded"


def is_form_type(content_type: str) -> bool:
    return content_type.strip().lower().startswith(MEDIA_TYPE)


def looks_like_a_form(body: object) -> bool:
    return isinstance(body, str) and "=" in body and not body.lstrip().startswith(("{", "[", "<"))


def encode_form(fields: Mapping[str, Any]) -> str:
    """As `urls.query_of` has it. A field of a table within is named with a dot, as TOML would write it."""
    return urls.query_of(dict(_flattened(fields)), spaces_as_plus=True)


def with_field(form: str, name: str, value: Any) -> str:
    """Sets one field of a form that is already encoded, and leaves the rest as it was written."""
    kept = [pair for pair in form.strip().split("&") if pair and urls.name_of(pair) != name]
    return "&".join([*kept, encode_form({name: value})])


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value
