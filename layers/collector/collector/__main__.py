"""The command's process."""

import gc
import sys


def main() -> int:
    # Imports and pages make many objects and few cycles. Looking for cycles was a sixth of a short run.
    gc.set_threshold(50_000)
    from collector.cli.main import main as run_command

    try:
        return run_command()
    finally:
        gc.freeze()  # or the interpreter looks through everything once more as it exits


if __name__ == "__main__":
    sys.exit(main())
