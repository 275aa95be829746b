"""Copies an archive, whatever kinds of file it holds. A source's own files have keys as KIND/SOURCE/…"""

from collections.abc import Collection, Iterator

from collector.app.copy.parallel import Workers
from collector.collect.erasure import progress_folders
from collector.model.archive import SIGN_IN_KEY, Archive
from collector.stores.formats import PAYLOADS
from collector.stores.invalidations import INDEX_FOLDER

# Some files vouch for others. Going round until nothing has changed finds them as they were at one moment.
_MOST_ROUNDS = 3


def copy_files(
    origin: Archive, target: Archive, workers: Workers, taken: Collection[str], kept: Collection[str]
) -> None:
    """Gives the target each file that it lacks, and the origin's content where they differ.

    The sources in `taken` get the origin's state, and those in `kept` are ahead in the target.
    """
    there, wanted = dict(_files(target)), dict[str, str]()

    def is_due(key: str) -> bool:
        if key not in there:
            return not _is_working_file(key, kept)
        # A file of no one source may be newer in a target that has gone on.
        return there[key] != wanted[key] and (_owner(key) in taken or not kept)

    def copy(key: str) -> None:
        if (data := origin.get(key)) is not None:
            target.put(key, data)
            workers.progress.add(files=1)

    for _ in range(_MOST_ROUNDS):
        wanted = dict(_files(origin))
        if not (due := list(filter(is_due, wanted))):
            break
        workers.each(copy, due)
        there |= {key: wanted[key] for key in due}
    workers.each(target.delete, [key for key in there if key not in wanted and _is_working_file(key, taken)])


def _files(archive: Archive) -> Iterator[tuple[str, str]]:
    """The keys and checksums of the files to copy. Payloads travel inside their listings."""
    left_out = f"{PAYLOADS}/", f"{INDEX_FOLDER}/", SIGN_IN_KEY
    return (file for file in archive.checksums() if not file[0].startswith(left_out))


def _owner(key: str) -> str:
    return key.split("/")[1]


def _is_working_file(key: str, sources: Collection[str]) -> bool:
    """Whether it means something only beside one of these sources' states."""
    owner = _owner(key)
    return owner in sources and key.startswith(progress_folders(owner))
