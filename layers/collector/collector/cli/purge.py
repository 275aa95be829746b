"""The commands that make a store forget: `purge` and `reset`."""

import sys
from argparse import Namespace

from collector.app.erase import purge_ids, purge_source, reset_source
from collector.cli.opening import open_store
from collector.cli.output import note, print_json, say
from collector.collect.health.status import status_of
from collector.config.names import named_sources
from collector.model.archive import Archive, work_folder
from collector.model.errors import ConfigError, StoreError
from collector.model.followup import ALERTS_KEY
from collector.model.state import FollowUpState
from collector.model.text import clip, count, digest
from collector.model.times import utc_now
from collector.model.written_keys import masked
from collector.state.lease import is_held


class _RepeatNotes:
    """Hashes of the ids whose purge the user was told to repeat, so that the repeat takes none for a slip."""

    def __init__(self, archive: Archive, source: str) -> None:
        # No source can have this name.
        self._archive, self._folder = archive, f"{work_folder('_purges')}/{digest(source)}"
        self._hashes = set(archive.names(self._folder))

    def has(self, item_id: str) -> bool:
        return digest(item_id) in self._hashes

    def update(self, ids: list[str], *, is_to_be_repeated: bool) -> None:
        for hashed in map(digest, ids):
            if is_to_be_repeated:
                self._archive.put(f"{self._folder}/{hashed}", b"")
            elif hashed in self._hashes:
                self._archive.delete(f"{self._folder}/{hashed}")

    def clear(self) -> None:
        self._archive.clear(self._folder)


def purge(args: Namespace) -> int:
    wanted = list(dict.fromkeys(args.ids))
    if not all(map(str.strip, wanted)):
        raise ConfigError("an id is blank. Nothing was erased")
    gone, absent, left = list[str](), list[str](), list[str]()
    with open_store(args.store, writes=True) as store:
        sources = named_sources(store, [args.source])
        name = sources[0].id if len(sources) == 1 else args.source
        was_running = any(status_of(store, source, utc_now()).is_running for source in sources) or any(
            isinstance(x, FollowUpState) and is_held(store.states, x, utc_now()) for x in store.states.all()
        )
        notes = _RepeatNotes(store.archive, name)
        if wanted:
            done = purge_ids(store, sources, wanted, utc_now)
            absent = [item_id for item_id in done.absent if not notes.has(item_id)]
            erased, gone, left = len(done.erased), [each for each in wanted if each not in absent], done.left
        elif args.yes or _user_agrees(name, len(sources), args.store):
            erased = sum(purge_source(store, source.id, utc_now) for source in sources)
            notes.clear()
        else:
            raise ConfigError("nothing was erased. To erase a whole source without being asked, add --yes")
        is_scrubbed = store.listings.scrub()
        notes.update(gone, is_to_be_repeated=was_running or not is_scrubbed)
        if not is_scrubbed:
            raise StoreError(
                f"the listings are out of the tables, but their bytes stay in {args.store} while another "
                "program has a read open there. Close it, and repeat this command"
            )
    if args.json:
        print_json({"id": name, "erased": erased, "not_found": absent})
    else:
        say(f"Erased {count(erased, 'listing')} of {name}, with all history.")
    for item_id in absent:
        note(f'{name}: no listing has the id "{clip(item_id, 80)}"')
    if left:
        note(f'{name} still has what was erased under {count(len(left), "other id")}, as "{left[0]}".')
    if was_running:
        note(f"{name} was running, and may yet store the page that it was on. Purge again to be sure.")
    if erased and not wanted and any(source.enabled for source in sources):
        note(f"{name} is enabled, so what it still lists can be collected again.")
    return 0 if not absent else 1 if gone else 2


def _user_agrees(name: str, sources: int, store: str) -> bool:
    whose = masked(name) if sources == 1 else f"all {sources:,} sources of {name}"
    print(
        f"Erase every listing of {whose} in {store}, with its history? [y/N] ",
        end="",
        file=sys.stderr,
        flush=True,
    )
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    return answer.strip().lower() in ("y", "yes")


def reset(args: Namespace) -> int:
    with open_store(args.store, writes=True) as store:
        for source in named_sources(store, [args.source]):
            reset_source(store, source.id, utc_now)
        if store.archive.get(ALERTS_KEY) is not None:
            from collector.alerts.applying import subscribe_again

            subscribe_again(store)
    if args.json:
        print_json({"id": args.source})
    else:
        say(f"{args.source} will be read from the start at its next run. Its listings are kept.")
    return 0
