"""Which model a tenant's vectors come from, and vectors that mean the same under every model."""

import logging
from collections.abc import Sequence
from functools import cache

import numpy as np
from django.db import DEFAULT_DB_ALIAS

from memgov.search.embedding import BUILT_IN, ModelError, Vectors, embedder, ensure_model
from memgov.search.models import Space
from memgov.search.words import UNRELATED_SENTENCES
from tenants import binary
from tenants.scope import locked_tenant

logger = logging.getLogger(__name__)

BUILT_IN_DIMENSIONS = 384
# The most that pgvector stores.
MAX_DIMENSIONS = 16_000

_SERVING_FIELDS = ("id", "tenant_id", "role", "model", "dimensions", "center")
_SERVING = f"""
SELECT {", ".join(_SERVING_FIELDS)} FROM search_space
WHERE tenant_id = %(tenant)s AND role = 'serving'
"""


def _unit(vectors: Vectors) -> Vectors:
    lengths: Vectors = np.sqrt(np.vecdot(vectors, vectors))[:, None]
    return np.divide(vectors, np.maximum(lengths, 1e-9), dtype=np.float32)


@cache
def _center(model: str) -> bytes:
    """Some models give unrelated texts a cosine of 0.8. Without the center it is near 0."""
    if model == BUILT_IN:
        return np.zeros(BUILT_IN_DIMENSIONS, np.float32).tobytes()
    center = _unit(embedder(model).embed(UNRELATED_SENTENCES)).mean(axis=0)
    if len(center) > MAX_DIMENSIONS:
        raise ModelError(f"{model} has {len(center)} dimensions; the most is {MAX_DIMENSIONS}.")
    return bytes(center.tobytes())


def draft_space(model: str) -> Space:
    """Not saved. `model` is a name that `ensure_model` returned."""
    center = _center(model)
    return Space(model=model, center=center, dimensions=len(np.frombuffer(center, np.float32)))


def serving_space() -> Space | None:
    """None until the tenant's first write."""
    rows = binary.fetch(_SERVING, {})
    return Space.from_db(DEFAULT_DB_ALIAS, _SERVING_FIELDS, rows[0]) if rows else None


def ensure_serving_space() -> Space:
    space = serving_space()
    if space is None:
        space = draft_space(ensure_model())
        space.tenant, space.role = locked_tenant(), Space.Role.SERVING
        space.save()
    return space


def encode(space: Space, texts: Sequence[str]) -> Vectors:
    """Each vector is as long as the model's familiarity with its text: 1 at most."""
    model = embedder(space.model)
    familiarity = np.array([[model.familiarity(text)] for text in texts], np.float32)
    vectors = np.zeros((len(texts), space.dimensions), np.float32)
    if readable := familiarity.nonzero()[0].tolist():
        raw = model.embed([texts[place] for place in readable])
        if raw.shape[1] != space.dimensions:
            raise ModelError(
                f"{space.model} gave {raw.shape[1]} dimensions, but this tenant's vectors have "
                f"{space.dimensions}. Restore the model, or run memgov reembed."
            )
        vectors[readable] = _unit(_unit(raw) - np.frombuffer(space.center, np.float32))
        vectors *= familiarity
    return vectors


def load_models_in_use() -> None:
    in_use = Space.objects.exclude(role=Space.Role.RETIRED).values_list("model", flat=True)
    for model in in_use.distinct():
        try:
            embedder(model)
        except ModelError as error:
            # One tenant's missing model must not keep the others from being served.
            logger.error("%s", error)
