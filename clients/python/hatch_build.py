"""Packs the server's own `memgov/client` folder, so that both distributions have one source."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = "memgov/client"


class ClientSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        is_sdist = (root / "PKG-INFO").exists()
        source = (root if is_sdist else root.parents[1]) / PACKAGE
        build_data["force_include"][str(source)] = PACKAGE
