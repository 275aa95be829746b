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
    # It ended before its source did, which an incremental pass may do too.
    is_truncated: bool = False

    def __and__(self, other: "Verdict") -> "Verdict":
        """The verdict on both together."""
        extent = max(self.extent, other.extent, key=get_args(Extent).index)
        return Verdict(extent, other.reason or self.reason, self.is_short or other.is_short)

    @property
    def shows_absence(self) -> bool:
        return self.extent in ("whole", "window")

    @property
    def is_short(self) -> bool:
        """Whether there may be listings that no pass has come to."""
        return self.is_truncated or self.extent in ("window", "damaged")


WHOLE, WINDOW, INCREMENTAL = Verdict(), Verdict("window"), Verdict("incremental")
