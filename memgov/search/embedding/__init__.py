"""Load embedding models by name: `org/name[@revision]`, `/a/folder`, or `openai:MODEL`."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from memgov.core.errors import UnavailableError

BUILT_IN = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"
REMOTE_PREFIX = "openai:"

Vectors = NDArray[np.float32]


class ModelError(UnavailableError):
    code = "embedding_unavailable"


class Embedder(Protocol):
    """The interface of a local or remote model."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return one vector for each text, not normalised."""

    def reliability(self, text: str) -> float:
        """Return how well the model reads a text: 0 in a script that it lacks, and at most 1."""


_loaded: dict[str, Embedder] = {}
_loading = threading.Lock()
# A model's threads do not survive a fork.
os.register_at_fork(after_in_child=_loaded.clear)


def default_model() -> str:
    """Return the name of the model that a new tenant starts on."""
    return str(settings.MEMGOV_EMBEDDING_MODEL or BUILT_IN)


def ensure_model(name: str | None = None) -> str:
    """Download the model if necessary, and return its name pinned to a revision or a path."""
    from memgov.search.embedding import local

    name = name or default_model()
    if name.startswith(REMOTE_PREFIX):
        return name
    if name.startswith(("/", ".", "~")) or Path(name).is_dir():
        return str(Path(name).expanduser().resolve())
    return local.download(name)


def embedder(name: str) -> Embedder:
    """Return the model for a name from `ensure_model`. Each process loads it once."""
    if name not in _loaded:
        with _loading:
            if name not in _loaded:
                _loaded[name] = _load(name)
    return _loaded[name]


def _load(name: str) -> Embedder:
    from memgov.search.embedding import local
    from memgov.search.embedding.built_in import BuiltInModel
    from memgov.search.embedding.local import LocalModel

    if name.startswith(REMOTE_PREFIX):
        from memgov.search.embedding.remote import RemoteModel  # openai is slow to load

        return RemoteModel(name.removeprefix(REMOTE_PREFIX))
    path = Path(name) if Path(name).is_absolute() else local.folder(local.download(name))
    return BuiltInModel(LocalModel(path)) if name == BUILT_IN else LocalModel(path)


def warm_up() -> None:
    """Load the default model and every tenant's, so that no request waits for one."""
    from memgov.search.embedding.vectors import load_models_in_use

    embedder(ensure_model())
    load_models_in_use()
