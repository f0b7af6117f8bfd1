"""Fits the two maps of the built-in embedding model."""

import random
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from memgov.search import embedding
from memgov.search.embedding import built_in, local

RIDGE = 0.3
WORDS = 14_000
BAGS_OF_WORDS = 3000


def save(name: str, **arrays: np.ndarray) -> None:
    halves = {key: array.astype(np.float16) for key, array in arrays.items()}
    np.savez_compressed(Path(built_in.__file__).with_name(f"{name}.npz"), **halves)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def fit_projection(english: list[str]) -> None:
    """Fit a ridge regression from the encoder's states to the English model's vectors.

    English texts are enough, because the encoder gives a translation nearly the same states. The
    English model's own vocabulary adds the topics that the examples lack.
    """
    model = embedding.embedder(embedding.ensure_model(embedding.BUILT_IN)).english
    tokenizer = Tokenizer.from_file(local.folder(embedding.BUILT_IN) / local.TOKENIZER).compile()
    pieces = (tokenizer.decode([number]) for number in range(tokenizer.get_vocab_size()))
    words = [each for each in pieces if each.isascii() and each.isalpha() and len(each) > 2][:WORDS]
    chance = random.Random(0)
    bags = [" ".join(chance.sample(words, chance.randint(2, 8))) for _ in range(BAGS_OF_WORDS)]
    texts = [*dict.fromkeys(english), *words, *bags]
    inputs = np.array(local.in_parallel(built_in.encoder_features, texts), np.float64)
    targets = _unit(model.embed(texts))
    centred = inputs - inputs.mean(axis=0)
    gram = centred.T @ centred
    gram += RIDGE * np.trace(gram) / len(gram) * np.eye(len(gram))
    matrix = np.linalg.solve(gram, centred.T @ targets)
    bias = targets.mean(axis=0) - inputs.mean(axis=0) @ matrix
    save("projection", matrix=matrix, bias=bias)
    fit = np.vecdot(_unit(inputs @ matrix + bias), targets).mean()
    print(f"{len(texts):,} texts projected, with a mean cosine of {fit:.2f}")
