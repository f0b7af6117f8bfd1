"""The forms in which vectors are stored. As text, one costs more to send than to search."""

import numpy as np
from numpy.typing import NDArray

from memgov.search.embedding import Vectors

WORD_BITS = 64


def words_of_bits(dimensions: int) -> int:
    return -(-dimensions // WORD_BITS)


def sign_bits(vector: Vectors) -> NDArray[np.uint64]:
    signs = np.zeros(words_of_bits(len(vector)) * WORD_BITS, bool)
    signs[: len(vector)] = vector > 0
    return np.packbits(signs).view(np.uint64)
