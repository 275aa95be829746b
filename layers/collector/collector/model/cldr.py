"""What Unicode's CLDR says of countries, currencies, numbers and times, as tools/cldr.py has written it."""

import json
from pathlib import Path
from typing import Any

CLDR: dict[str, Any] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
