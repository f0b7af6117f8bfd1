"""Look up a tenant's embedding model, and turn texts into centred, normalised vectors."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import cast
from uuid import UUID

import numpy as np

from memgov.core import binary_sql
from memgov.search.embedding import (
    BUILT_IN,
    REMOTE_PREFIX,
    ModelError,
    Vectors,
    embedder,
    ensure_model,
)
from memgov.search.embedding.local import LocalModel
from memgov.search.models import EmbeddingModel
from tenants.scope import brief_read, current_tenant, locked_tenant

logger = logging.getLogger(__name__)

BUILT_IN_DIMENSIONS = 384
# What `noise_of` measures for it.
BUILT_IN_SPREAD = 0.08
# The most that pgvector stores.
MAX_DIMENSIONS = 16_000

# The mean of their vectors is the part that a model gives to any text.
UNRELATED_SENTENCES = (
    "The glacier retreated over two centuries.",
    "Who won the chess tournament?",
    "Whisk three eggs with sugar.",
    "Our invoice was paid late again.",
    "She repairs violins for a living.",
    "Restart the router before calling support.",
    "Penguins huddle to stay warm.",
    "The court dismissed the appeal.",
    "I never learned to whistle.",
    "Is the ferry running on Sunday?",
    "Copper conducts heat well.",
    "His grandmother knits red scarves.",
    "The novel ends in a shipwreck.",
    "Take one tablet after meals.",
    "Interest rates rose slightly.",
    "We painted the fence green.",
    "Saturn has dozens of moons.",
    "The striker missed a penalty.",
    "Tulips need a cold winter.",
    "How do you prove this theorem?",
    "Voters queued outside the school.",
    "My tyre went flat near the bridge.",
    "The monks brewed their own beer.",
    "Thanks, that made me laugh!",
    "A compiler checks the types.",
    "Heavy fog closed the airport.",
    "They got engaged last spring.",
    "The pharaoh was buried with gold.",
    "Prefers tea without milk.",
    "This jacket is too tight.",
    "Bees found the lavender.",
    "The landlord raised the rent.",
)


_on_built_in: set[UUID] = set()

SERVING = f"""
SELECT {binary_sql.columns(EmbeddingModel)} FROM search_space
WHERE tenant_id = %(tenant)s AND role = 'serving'
"""


def _unit(vectors: Vectors) -> Vectors:
    lengths: Vectors = np.sqrt(np.vecdot(vectors, vectors))[:, None]
    return np.divide(vectors, np.maximum(lengths, 1e-9), dtype=np.float32)


@cache
def _center(name: str) -> bytes:
    """Return the model's mean vector.

    Some models give unrelated texts a cosine of 0.8. With the mean subtracted it is near 0.
    """
    if name == BUILT_IN:
        return np.zeros(BUILT_IN_DIMENSIONS, np.float32).tobytes()
    center = _unit(embedder(name).embed(UNRELATED_SENTENCES)).mean(axis=0)
    if len(center) > MAX_DIMENSIONS:
        raise ModelError(f"{name} has {len(center)} dimensions; the most is {MAX_DIMENSIONS}.")
    return bytes(center.tobytes())


@cache
def noise_of(name: str) -> float:
    """Return how much the similarity of unrelated texts varies, relative to the built-in model."""
    if name == BUILT_IN:
        return 1.0
    vectors = _unit(embedder(name).embed(UNRELATED_SENTENCES))
    centred = _unit(vectors - vectors.mean(axis=0))
    spread = (centred @ centred.T)[np.triu_indices(len(centred), 1)].std()
    return float(spread / BUILT_IN_SPREAD)


def describe_model(name: str) -> EmbeddingModel:
    """Return an unsaved `EmbeddingModel` for a name from `ensure_model`."""
    center = _center(name)
    return EmbeddingModel(
        name=name, center=center, dimensions=len(np.frombuffer(center, np.float32))
    )


def serving_model() -> EmbeddingModel | None:
    """Return the model that the tenant's searches use, or None before its first write."""
    rows = binary_sql.fetch_instances(SERVING, {}, EmbeddingModel)
    return note_serving(rows[0][0] if rows else None)


def note_serving(model: EmbeddingModel | None) -> EmbeddingModel | None:
    """Remember for `expected_model` which model was just found to serve the tenant."""
    note = _on_built_in.add if model and model.name == BUILT_IN else _on_built_in.discard
    note(current_tenant().uid)
    return model


def expected_model() -> EmbeddingModel | None:
    """Return the model to embed with before a transaction, in which the caller checks it again.

    Only the built-in model is assumed, so that no text goes to a service that a tenant has left.
    """
    if current_tenant().uid in _on_built_in:
        return describe_model(BUILT_IN)
    with brief_read():
        return serving_model()


def ensure_serving_model() -> EmbeddingModel:
    """Return the serving model, saving the default one if there is none. Needs the lock."""
    model = serving_model()
    if model is None:
        model = describe_model(ensure_model())
        model.tenant, model.role = locked_tenant(), EmbeddingModel.Role.SERVING
        model.save()
        note_serving(model)
    return model


def encode(model: EmbeddingModel, texts: Sequence[str], *, as_queries: bool = False) -> Vectors:
    """Embed texts. Each vector's length is the model's reliability on its text, so at most 1."""
    loaded = embedder(model.name)
    reliability = np.array([[loaded.reliability(text)] for text in texts], np.float32)
    vectors = np.zeros((len(texts), model.dimensions), np.float32)
    if readable := reliability.nonzero()[0].tolist():
        has_prefix = as_queries and isinstance(loaded, LocalModel)
        embed = cast(LocalModel, loaded).embed_queries if has_prefix else loaded.embed
        raw = embed([texts[place] for place in readable])
        if raw.shape[1] != model.dimensions:
            raise ModelError(
                f"{model.name} gave {raw.shape[1]} dimensions, but this tenant's vectors have "
                f"{model.dimensions}. Restore the model, or run memgov reembed."
            )
        vectors[readable] = _unit(_unit(raw) - np.frombuffer(model.center, np.float32))
        vectors *= reliability
    return vectors


def load_models_in_use() -> None:
    """Load every model that some tenant uses or is moving to."""
    in_use = EmbeddingModel.objects.exclude(role=EmbeddingModel.Role.RETIRED).values_list(
        "name", flat=True
    )
    for name in in_use.distinct():
        try:
            embedder(name)
            if not name.startswith(REMOTE_PREFIX):
                noise_of(name)
        except ModelError as error:
            # One tenant's missing model must not keep the others from being served.
            logger.error("%s", error)
