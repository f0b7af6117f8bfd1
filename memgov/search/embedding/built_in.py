"""The default embedding model, which puts texts of any language into one space.

English goes to an English model, which searches it best. Other languages go to the multilingual
encoder, whose states a linear map projects into the English model's space. `python -m training`
fits that map, and the one that `as_request` uses.
"""

import math
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from memgov.search.embedding import BUILT_IN, Vectors
from memgov.search.embedding.local import LocalModel, in_parallel, share_in_scripts
from memgov.text import languages
from memgov.text.bert import DIMENSIONS
from memgov.text.encoder import encoder

# The scripts of the encoder's fifty languages. Texts in any other look alike to it.
_SCRIPTS = """
LATIN CJK HANGUL CYRILLIC ARABIC HEBREW GREEK DEVANAGARI GUJARATI THAI ARMENIAN GEORGIAN MYANMAR
"""
SCRIPTS = frozenset(_SCRIPTS.split())
# Projected vectors of unrelated texts vary half again as much as English ones. With this length,
# one floor suits both.
PROJECTED_RELIABILITY = 0.82
KERNEL_SHARPNESS = 3


@cache
def weights(name: str) -> dict[str, Vectors]:
    """Return the arrays of a file that `python -m training` wrote."""
    with files(__package__).joinpath(f"{name}.npz").open("rb") as file:
        return {key: array.astype(np.float32) for key, array in np.load(file).items()}


def encoder_features(text: str) -> Vectors:
    """Return the mean state of each of the encoder's layers, each of length 1, as one row."""
    encoding = encoder().encode(text)
    means = np.hstack([encoding.middle, encoding.last]).mean(axis=0).reshape(-1, DIMENSIONS)
    features: Vectors = (means / np.linalg.norm(means, axis=1, keepdims=True)).ravel()
    return features


def _projected(text: str) -> Vectors:
    projection = weights("projection")
    return encoder_features(text) @ projection["matrix"] + projection["bias"]


class BuiltInModel:
    def __init__(self, english: LocalModel) -> None:
        self.english = english
        languages.identifier()

    def reliability(self, text: str) -> float:
        share = share_in_scripts(text, SCRIPTS)
        return share if languages.is_english(text) else share * PROJECTED_RELIABILITY

    def embed(self, texts: Sequence[str]) -> Vectors:
        vectors = np.empty((len(texts), DIMENSIONS), np.float32)
        is_english = np.array(list(map(languages.is_english, texts)), bool)
        if english := is_english.nonzero()[0].tolist():
            vectors[english] = self.english.embed([texts[place] for place in english])
        if others := (~is_english).nonzero()[0].tolist():
            vectors[others] = in_parallel(_projected, [texts[place] for place in others])
        return vectors


def is_projected(model: str, reliability: Vectors) -> NDArray[np.bool]:
    """Tell from their reliability which vectors came through the projection."""
    return np.logical_and(abs(reliability - PROJECTED_RELIABILITY) < 0.05, model == BUILT_IN)


def kernel(vectors: Vectors, centres: Vectors) -> Vectors:
    """Return a Gaussian kernel of unit vectors."""
    return np.asarray(np.exp(KERNEL_SHARPNESS * (vectors @ centres.T - 1)))


def as_request(vector: Vectors) -> tuple[Vectors, float]:
    """Turn a request's vector toward the memories that it needs: from "paella" to "allergy".

    Also return how surely it is a request for advice or action, from 0 to 1. A question about one
    fact, or about the world, gets 0 and keeps its vector.
    """
    if not (length := float(np.linalg.norm(vector))):
        return vector, 0.0
    fitted, unit = weights("requests"), vector / length
    sureness = max(0.0, math.tanh(float(unit @ fitted["classifier"] + fitted["bias"])))
    if not sureness:
        return vector, 0.0
    turned = unit + sureness * (kernel(unit, fitted["centres"]) @ fitted["needs"])
    return turned * (length / np.linalg.norm(turned)), sureness
