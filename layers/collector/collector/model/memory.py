"""Lets only a few runs at a time hold a large reply, so that together they fit in the process's memory."""

import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from collector.model.deadline import POLL_SECONDS, Deadline
from collector.model.errors import ConfigError
from collector.model.limits import MB, check_parts

# A reply takes many times its size once it is parsed. While it arrives it takes only its size, and a slow
# host should keep no other run waiting.
_LARGE_TO_PARSE, _LARGE_TO_RECEIVE = MB // 2, 8 * MB
_MEGABYTES_FOR_EACH_LARGE_REPLY = 512
_SMALLEST_MEMORY_MB = 128


class Memory(threading.Semaphore):
    """The places for large replies, which a process's runs share."""

    def __init__(self, megabytes: int) -> None:
        super().__init__(max(1, megabytes // _MEGABYTES_FOR_EACH_LARGE_REPLY))


class Allowance:
    """One run's place for a large reply, which it keeps until it has done with that reply."""

    def __init__(self, memory: Memory, deadline: Deadline) -> None:
        self._memory, self._deadline = memory, deadline
        self._received, self._has_a_place = 0, False

    def receive(self, size: int) -> None:
        """Waits until there is room to keep so many more bytes."""
        self._received += size
        if self._received > _LARGE_TO_RECEIVE:
            self._take_a_place()

    def parse(self, body: bytes) -> None:
        """Waits until there is room to parse and store a reply. Raises SourceError if it is too dense."""
        check_parts(body)
        if len(body) > _LARGE_TO_PARSE:
            self._take_a_place()

    def release(self) -> None:
        had_a_place, self._has_a_place, self._received = self._has_a_place, False, 0
        if had_a_place:
            _return_freed_memory()
            self._memory.release()

    def _take_a_place(self) -> None:
        while not (self._has_a_place or self._memory.acquire(timeout=POLL_SECONDS)):
            self._deadline.check()
        self._has_a_place = True


def _return_freed_memory() -> None:
    """glibc keeps what a thread has freed for that thread, so without this each would hold a large reply."""
    import ctypes

    with suppress(AttributeError, OSError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


def megabytes_available(variables: Mapping[str, str]) -> int:
    """What the user says, or else the function's memory, or else the container's or the machine's."""
    if text := variables.get("COLLECTOR_MEMORY_MB") or variables.get("AWS_LAMBDA_FUNCTION_MEMORY_SIZE"):
        if not (text.isdecimal() and int(text) >= _SMALLEST_MEMORY_MB):
            raise ConfigError(
                f"COLLECTOR_MEMORY_MB must be a whole number from {_SMALLEST_MEMORY_MB}, as 1024"
            )
        return int(text)
    sizes = []
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            sizes.append(int(Path(limit).read_text()))
    with suppress(AttributeError, OSError, ValueError):  # Windows has no sysconf
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    return min(sizes, default=4096 * MB) // MB
