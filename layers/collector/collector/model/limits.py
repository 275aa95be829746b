"""Bounds on what a source can make us hold or follow. Sizes count decompressed bytes."""

from collector.model.errors import SourceError

MB = 1024 * 1024

BODY_BYTES = 50 * MB
STREAM_BYTES = 2048 * MB
RECORD_BYTES = 10 * MB
RECORD_PARTS = 1_000_000
BODY_PARTS = 2_000_000
NESTING_LEVELS = 200
REDIRECTS = 10

# With these, a listing's own attributes and a source's state always fit in a DynamoDB item.
ID_CHARACTERS = 16_000
LINK_CHARACTERS = 8_000
CURSOR_BYTES = 16_000


def describe_size(size: int) -> str:
    return f"{size // (1024 * MB)} GB" if size >= 1024 * MB else f"{size // MB} MB"


def too_deep() -> SourceError:
    return SourceError(f"the reply is nested beyond the limit of {NESTING_LEVELS} levels", kind="limit")


def check_parts(body: bytes) -> None:
    """Each tag or object of a reply that is parsed whole takes hundreds of bytes of memory."""
    if len(body) > BODY_PARTS and body.count(b"<") + body.count(b"{") > BODY_PARTS:
        problem = f"the reply is over the limit of {BODY_PARTS:,} tags or objects"
        raise SourceError(f"{problem}. Ask for smaller pages", kind="limit")


def parsable_record(raw: bytes, separators: bytes) -> bytes:
    """A stream's record is parsed for its id even if it is too large to keep, but each part takes memory."""
    if len(raw) > RECORD_BYTES and sum(map(raw.count, separators)) > RECORD_PARTS:
        raise SourceError(
            f"a record is over the limit of {RECORD_PARTS:,} tags, values or cells", kind="limit"
        )
    return raw


def held_record(size: int) -> int:
    """A stream's record is read to its end so that it can be kept aside, but not without bound."""
    if size > BODY_BYTES:
        raise SourceError(f"a record is far over the limit of {describe_size(RECORD_BYTES)}", kind="limit")
    return size
