"""How far a source's detail pages have come, as `status` tells it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from collector.model.followup import FollowUp
from collector.model.source import Source
from collector.model.times import format_time
from collector.outbox.items import ended_items, in_order, waiting_items
from collector.state.rows import follow_up_state
from collector.stores.protocols import Store

_READS_AT_ONCE = 16


def progress_of_each(store: Store, sources: Sequence[Source]) -> dict[str, dict[str, Any]]:
    """The progress of each source that has `detail`, by its id."""
    wanted = {x.id: x for x in sources if x.options.get("detail", False) is not False}
    with ThreadPoolExecutor(_READS_AT_ONCE, "collector-read") as pool:
        return dict(zip(wanted, pool.map(lambda x: detail_progress(store, x), wanted.values()), strict=True))


def detail_progress(store: Store, source: Source) -> dict[str, Any]:
    follow_up = FollowUp("detail", source.id)
    state, waiting = follow_up_state(store.states, follow_up), in_order(waiting_items(store, follow_up))
    failing, given_up = [item for item in waiting if item.error], in_order(ended_items(store, follow_up))
    return {
        "fetched": state.done,
        "waiting": len(waiting),
        "failing": len(failing),
        "given_up": state.given_up,
        "failures": [
            {
                "key": item.key,
                "error": item.error,
                "attempts": item.attempts,
                "given_up_at": item.ended_at and format_time(item.ended_at),
            }
            for item in (*sorted(given_up, key=lambda item: item.ended_at or item.at)[-10:], *failing[-10:])
        ],
    }
