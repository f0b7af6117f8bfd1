"""The built-in rater: explicit rules for what lasts, and a small linear model for the rest."""

import json
import math
from dataclasses import dataclass
from importlib.resources import files

from memgov.text.rating.rater import extract
from memgov.text.rating.reasons import REASONS

__all__ = ["LASTING", "MODEL_CEILING", "REASONS", "Rating", "rate"]

LASTING = 0.9
MODEL_CEILING = 0.8  # below LASTING, so that the model alone never protects a memory

_WEIGHTS: dict[str, float] = json.loads(files(__package__).joinpath("weights.json").read_bytes())
_MOST_REASONS = 4
_NOTABLE_EFFECT = 0.15


@dataclass(frozen=True)
class Rating:
    importance: float
    reasons: tuple[str, ...]  # keys of REASONS, the weightiest first


def rate(
    text: str, permanent_reasons: tuple[str, ...], *, previous: str | None, novelty: float | None
) -> Rating:
    """Rate a text with the linear model. Only a permanent reason lifts it to LASTING."""
    if novelty is not None and not 0 <= novelty <= 1:
        raise ValueError(f"novelty must be between 0 and 1, not {novelty}")
    features = extract(text, previous=previous, novelty=novelty)
    effects = {name: _WEIGHTS[name] * value for name, value in features.items()}
    worth = 1 / (1 + math.exp(-_WEIGHTS["bias"] - sum(effects.values())))
    if permanent_reasons:
        return Rating(round(LASTING + (1 - LASTING) * worth, 4), permanent_reasons)
    return Rating(round(MODEL_CEILING * worth, 4), _explain(effects))


def _explain(effects: dict[str, float]) -> tuple[str, ...]:
    notable = [
        name for name in effects if name in REASONS and abs(effects[name]) >= _NOTABLE_EFFECT
    ]
    notable.sort(key=lambda name: -abs(effects[name]))
    return tuple(notable[:_MOST_REASONS]) or ("plain",)
