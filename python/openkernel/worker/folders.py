"""Where a worker keeps what outlives it."""

import os
from pathlib import Path


def cache_folder() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(os.environ.get("OPENKERNEL_HOME") or Path(data) / "openkernel") / "cache"
