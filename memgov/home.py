"""Where an instance keeps its state, and the configuration that commands read from there."""

import json
import os
from pathlib import Path

import platformdirs


def home_path() -> Path:
    return Path(os.environ.get("MEMGOV_HOME") or platformdirs.user_data_dir("memgov")).absolute()


def cache_path() -> Path:
    return Path(os.environ.get("MEMGOV_CACHE") or platformdirs.user_cache_dir("memgov")).absolute()


def configuration() -> dict[str, str]:
    """The environment, over what `memgov up` wrote into the home."""
    stored = home_path() / "config.json"
    return {**(json.loads(stored.read_text()) if stored.exists() else {}), **os.environ}
