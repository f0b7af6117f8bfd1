"""The default embedding model, which puts texts of any language into one space.

English goes to an English model, which searches it best. Other languages go to the multilingual
encoder, whose states a linear map projects into the English model's space. `python -m training`
fits that map.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from memgov.search.embedding import Vectors
from memgov.search.embedding.local import LocalModel, in_parallel, share_in_scripts
from memgov.text import languages
from memgov.text.encoder import DIMENSIONS, encoder

# The scripts of the encoder's fifty languages. Texts in any other look alike to it.
SCRIPTS = frozenset(
    "LATIN CJK HANGUL CYRILLIC ARABIC HEBREW GREEK DEVANAGARI GUJARATI THAI ARMENIAN GEORGIAN "
    "MYANMAR".split()
)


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

    def script_coverage(self, text: str) -> float:
        return share_in_scripts(text, SCRIPTS)

    def embed(self, texts: Sequence[str]) -> Vectors:
        vectors = np.empty((len(texts), DIMENSIONS), np.float32)
        is_english = np.array(list(map(languages.is_english, texts)), bool)
        if english := is_english.nonzero()[0].tolist():
            vectors[english] = self.english.embed([texts[place] for place in english])
        if others := (~is_english).nonzero()[0].tolist():
            vectors[others] = in_parallel(_projected, [texts[place] for place in others])
        return vectors
