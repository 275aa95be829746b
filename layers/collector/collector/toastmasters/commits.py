"""Changes several files of the archive as one, though only single writes are atomic there.

The files are staged together. Swapping a JSON record, which then names the stage, commits them. They are
moved to their names, and the record is swapped again. Whoever finds a stage named finishes its move, so
nobody holds a lock and nobody has to survive.
"""

import secrets
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec

from collector.model.archive import Archive, Tagged, update_file, work_folder
from collector.model.errors import StoreError
from collector.toastmasters.documents import FORMAT, Document, check_format, from_json, to_json

# No source can have this name, so neither reset nor purge clears it.
WORK = work_folder("_toastmasters")
_STAGES = f"{WORK}/staged"
# No writer that still lives takes this long from staging to committing.
_ABANDONED_AFTER = timedelta(hours=1)


class Move(msgspec.Struct):
    """The files that one commit changes."""

    # By key, in the order in which they are to appear. None deletes.
    files: dict[str, bytes | None]
    # For those of the files that vouch for the others: what an old one says until it is moved.
    interim: dict[str, bytes] = {}


class _Stage(msgspec.Struct):
    """A move that is waiting in the archive to be finished."""

    format: int
    record_key: str = msgspec.field(name="ledger")
    move: Move


class CommitRecord:
    """The record at `key`. Its parts have no file in common, so one that is stuck holds up no other."""

    def __init__(self, archive: Archive, key: str) -> None:
        self._archive = archive
        self._key = key

    def read(self) -> Document:
        """The record, after finishing what moves it can. The files of any other will fail their checks."""
        _, record, stages = self._load()
        for stage in dict.fromkeys(stages.values()):
            with suppress(StoreError):
                self._finish(stage)
        return record

    def commit(
        self,
        parts: Collection[str],
        plan: Callable[[Document], tuple[Document, Move]],
        now: datetime,
        *,
        undoes: bool = False,
    ) -> None:
        """`plan` makes the next record and its files from the present one, again if another comes first.

        A move that fails is left for the next comer to finish, or with `undoes` its files are put back.
        """
        while True:
            seen, record, stages = self._load()
            if earlier := next((stages[part] for part in parts if part in stages), None):
                self._finish(earlier)
                continue
            record, move = plan(record)
            undo = Move({key: self._archive.get(key) for key in move.files}, move.interim) if undoes else None
            stage = self._stage(move, now)
            committed = _encoded(record, stages | dict.fromkeys(parts, stage))
            try:
                if self._archive.swap(self._key, seen, committed) or self._is_due(stage):
                    self._move(move, stage)
                    break
            except StoreError:
                if undo:
                    with suppress(StoreError):  # the first failure is the one to report
                        self._withdraw(stage, undo, now)
                raise
            self._discard(stage)
        with suppress(StoreError):  # the change is whole, and the next comer will do this
            self._hand_over(stage, None)

    def _stage(self, move: Move, now: datetime) -> str:
        stage = f"{now.timestamp():.0f}-{secrets.token_hex(8)}"
        self._archive.put(f"{_STAGES}/{stage}", msgspec.msgpack.encode(_Stage(FORMAT, self._key, move)))
        return stage

    def _withdraw(self, stage: str, undo: Move, now: datetime) -> None:
        """Undoes a stage by committing another, so whoever comes next finishes that and not the original."""
        successor = self._stage(undo, now)
        self._hand_over(stage, successor)
        self._finish(successor, undo)

    def _finish(self, stage: str, move: Move | None = None) -> None:
        if move is None and (found := _load_stage(self._archive, stage)):
            move = found.move
        if move:  # or else another has finished it, or the work folder was emptied
            self._move(move, stage)
        self._hand_over(stage, None)

    def _hand_over(self, stage: str, successor: str | None) -> None:
        """Gives the parts that a stage still holds to another, or frees them."""

        def handed_over(old: bytes | None) -> bytes | None:
            record, stages = self._decoded(old)
            after = {part: successor if held == stage else held for part, held in stages.items()}
            return None if after == stages else _encoded(record, after)

        update_file(self._archive, self._key, handed_over)
        self._discard(stage)

    def _discard(self, stage: str) -> None:
        with suppress(StoreError):  # a sweep will do it
            self._archive.delete(f"{_STAGES}/{stage}")

    def _move(self, move: Move, stage: str) -> None:
        for key, data in move.interim.items():
            self._place(key, data, stage, unless=(None, move.files[key]))
        for key, content in move.files.items():
            if content is not None:
                self._place(key, content, stage)
            elif self._is_due(stage):
                self._archive.delete(key)

    def _place(self, key: str, data: bytes, stage: str, unless: tuple[bytes | None, ...] = ()) -> None:
        """Writes one file of a move. It is read before the record, so a mover that is overtaken loses."""

        def placed(old: bytes | None) -> bytes | None:
            return data if old not in (data, *unless) and self._is_due(stage) else None

        update_file(self._archive, key, placed)

    def _is_due(self, stage: str) -> bool:
        return stage in self._load()[2].values()

    def _load(self) -> tuple[Tagged | None, Document, dict[str, str]]:
        seen = self._archive.get_tagged(self._key)
        return seen, *self._decoded(seen.data if seen else None)

    def _decoded(self, data: bytes | None) -> tuple[Document, dict[str, str]]:
        """The record, and for each part that is being moved, its stage."""
        record = from_json(data, self._key)
        return record, record.pop("staged", {})

    @classmethod
    def sweep(cls, archive: Archive, now: datetime) -> None:
        """Clears away what killed writers staged, for whatever record. What they committed is moved first."""
        with suppress(StoreError):  # only tidying: the real work will meet the same failure, and report it
            for name in archive.names(_STAGES):
                staged_at = name.partition("-")[0]
                is_old = staged_at.isdecimal() and int(staged_at) < (now - _ABANDONED_AFTER).timestamp()
                if is_old and (stage := _load_stage(archive, name)):
                    with suppress(StoreError):  # one that is stuck must not shield the rest
                        cls(archive, stage.record_key)._finish(name, stage.move)


def _encoded(record: Document, stages: Mapping[str, str | None]) -> bytes:
    staged = {part: stage for part, stage in stages.items() if stage}
    return to_json(record | ({"staged": staged} if staged else {}))


def _load_stage(archive: Archive, name: str) -> _Stage | None:
    key = f"{_STAGES}/{name}"
    try:
        stage = msgspec.msgpack.decode(archive.get(key) or b"", type=_Stage)
    except msgspec.DecodeError:
        return None
    check_format(stage.format, key)
    return stage
