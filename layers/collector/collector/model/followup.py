"""The name of a follow-up: work that comes after a run, with a state, a lease and a due time of its own."""

import re
from typing import Literal, NamedTuple, cast, get_args

from collector.model.source import SOURCE_ID

# No source's id starts so.
PREFIX = "#follow#"
FOLDER = "followups"
# In the archive, what belongs to no one source. No source's id starts with an underscore.
OF_ALERTS = "_alerts"
ALERTS_FOLDER = f"{FOLDER}/{OF_ALERTS}"
ALERTS_KEY = f"{ALERTS_FOLDER}/alerts.json"

# A source's detail pages; its links that are to be asked; the events that alerts have yet to judge; and the
# messages for one channel of one alert.
Kind = Literal["detail", "links", "alerts", "channel"]
_ID = re.compile(rf"{PREFIX}({'|'.join(get_args(Kind))})#({SOURCE_ID.pattern}(?:/\w{{1,32}})?)", re.ASCII)


class FollowUp(NamedTuple):
    """Which follow-up. The name is a source's id, or for a channel its alert's name and its own key."""

    kind: Kind
    name: str

    @property
    def id(self) -> str:
        """That of its state."""
        return f"{PREFIX}{self.kind}#{self.name}"


# One for all alerts, so that one runner at a time decides whether a flat has been sent.
ALERTS = FollowUp("alerts", "all")


def follow_up_of(state_id: str) -> FollowUp | None:
    found = _ID.fullmatch(state_id)
    return FollowUp(cast(Kind, found[1]), found[2]) if found else None
