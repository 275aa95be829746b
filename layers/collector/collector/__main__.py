"""The command's process."""

import gc
import sys


def main() -> int:
    # Imports make many objects and no garbage, so looking for it among them is time lost.
    gc.disable()
    from collector.cli.main import main as run_command

    try:
        return run_command(once_imported=_collect_garbage_from_here)
    finally:
        gc.freeze()  # or the interpreter looks through everything once more as it exits


def _collect_garbage_from_here() -> None:
    gc.freeze()
    gc.set_threshold(20_000)  # a page is thousands of objects, which go with no help
    gc.enable()


if __name__ == "__main__":
    sys.exit(main())
