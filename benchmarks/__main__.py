"""python -m benchmarks [--rounds N] [PART…]"""

import argparse
import importlib

from benchmarks.support import FOLDER
from tools.support import seal_environment

PARTS = (
    "speed",
    "day",
    "dynamodb",
    "cold_start",
    "bill",
    "due",
    "idle",
    "feed",
    "parquet",
    "facts",
    "matching",
    "index",
    "alerts",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
parser.add_argument("--rounds", type=int, default=5)
args = parser.parse_args()
if unknown := set(args.parts) - set(PARTS):
    parser.error(f"no part is named {unknown.pop()}")
seal_environment()
FOLDER.mkdir(parents=True, exist_ok=True)
for part in args.parts or PARTS:
    importlib.import_module(f"benchmarks.{part}").main(args.rounds)
