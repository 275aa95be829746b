"""The verdict on a pass: how much of its source it has shown, and why no more."""

from typing import Literal, NamedTuple, get_args

# From the most to the least:
#   whole        All that the source has. A listing that is absent is gone.
#   window       As much as can be seen. A listing that is absent is out of view, and its link decides.
#   incremental  Only what is new, on purpose. Absence means nothing.
#   damaged      Less than it should have. Absence means nothing, and no ETag or watermark may rest on it.
Extent = Literal["whole", "window", "incremental", "damaged"]


class Verdict(NamedTuple):
    """What some pages have shown. The reason is for the user, and is empty where it is their own choice."""

    extent: Extent = "whole"
    reason: str = ""
    # It is known to have ended before its source did, which an incremental pass may do too.
    is_truncated: bool = False

    def __and__(self, other: "Verdict") -> "Verdict":
        """The verdict on both together."""
        extent = max(self.extent, other.extent, key=get_args(Extent).index)
        return Verdict(extent, other.reason or self.reason, self.is_truncated or other.is_truncated)

    @property
    def shows_absence(self) -> bool:
        return self.extent in ("whole", "window")


WHOLE, TRUNCATED, INCREMENTAL = Verdict(), Verdict("window", is_truncated=True), Verdict("incremental")


def may_be_a_cap(rows: int) -> bool:
    """Whether it is as round as the numbers are to which sites limit their results."""
    return rows % 5 == 0 or rows % 12 == 0
