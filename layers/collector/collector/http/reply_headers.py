"""A reply's headers, as connectors are given them."""

from collections.abc import ItemsView

from urllib3 import HTTPHeaderDict


class ReplyHeaders(HTTPHeaderDict):
    """A mapping whose names match in any case, and in which a repeated header is one item."""

    def items(self) -> ItemsView[str, str]:  # type: ignore[override]
        # urllib3's own view lists each repeat, and as a set it seems to be empty.
        return ItemsView(self)
