"""Fits the two maps of the built-in embedding model."""

import random
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from memgov.search import embedding
from memgov.search.embedding import built_in, local

PROJECTION_RIDGE = 0.3
WORDS = 14_000
BAGS_OF_WORDS = 3000
MEAN_REMOVED = 0.5
PENALTY = 0.3
REQUEST_CLUSTERS = 1024
REQUEST_RIDGE = 2
REQUEST_WEIGHT = 16


def save(name: str, **arrays: np.ndarray) -> None:
    halves = {key: array.astype(np.float16) for key, array in arrays.items()}
    np.savez_compressed(Path(built_in.__file__).with_name(f"{name}.npz"), **halves)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def _ridge(inputs: np.ndarray, targets: np.ndarray, strength: float) -> np.ndarray:
    gram = inputs.T @ inputs
    penalty = strength * np.trace(gram) / len(gram) * np.eye(len(gram))
    return np.linalg.solve(gram + penalty, inputs.T @ targets)


def fit_projection(english: list[str], foreign: list[str]) -> None:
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
    matrix = _ridge(inputs - inputs.mean(axis=0), targets, PROJECTION_RIDGE)
    bias = targets.mean(axis=0) - inputs.mean(axis=0) @ matrix
    fit = np.vecdot(_unit(inputs @ matrix + bias), targets).mean()
    print(f"{len(texts):,} texts projected, with a mean cosine of {fit:.2f}")
    # A regression shrinks toward the mean, which would make all projected texts look alike.
    others = np.array(local.in_parallel(built_in.encoder_features, chance.sample(foreign, 1000)))
    save("projection", matrix=matrix, bias=bias - MEAN_REMOVED * (others.mean(0) @ matrix + bias))


def _logistic_regression(inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Fit by Newton's method, with both classes weighing the same. The last weight is the bias."""
    inputs = np.column_stack([inputs, np.ones(len(inputs))])
    balance, weights = np.where(labels, 1, labels.sum() / (~labels).sum()), np.zeros(len(inputs.T))
    for _ in range(10):
        chances = 1 / (1 + np.exp(-inputs @ weights))
        curvature = (inputs.T * (balance * chances * (1 - chances))) @ inputs
        gradient = inputs.T @ (balance * (chances - labels)) + PENALTY * weights
        weights -= np.linalg.solve(curvature + PENALTY * np.eye(len(weights)), gradient)
    return weights


def _cluster_centres(rows: np.ndarray, count: int) -> np.ndarray:
    """Run a few rounds of spherical k-means."""
    centres = np.random.default_rng(0).permutation(rows)[:count]
    for _ in range(5):
        # The small start keeps a centre that has no rows.
        sums = 1e-3 * centres
        np.add.at(sums, (rows @ centres.T).argmax(axis=1), rows)
        centres = _unit(sums)
    return centres


def _kernel_ridge(inputs: np.ndarray, targets: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Fit a kernel ridge regression, with the centres standing in for the inputs (Nyström)."""
    features, among = (built_in.kernel(each, centres).astype(float) for each in (inputs, centres))
    penalty = REQUEST_RIDGE * among + 1e-6 * np.eye(len(centres))
    return np.linalg.solve(features.T @ features + penalty, features.T @ targets)


def fit_requests(rows: list[dict[str, str]]) -> None:
    """Learn to tell requests from other queries, and where the memories that they need lie."""
    model = embedding.embedder(embedding.BUILT_IN)
    is_request = np.array([row["memory"] != "-" for row in rows])
    queries = _unit(model.embed([row["request"] for row in rows]))
    memories = _unit(model.embed([row["memory"] for row in rows if row["memory"] != "-"]))
    weights = _logistic_regression(queries, is_request)
    centres = _cluster_centres(queries[is_request], REQUEST_CLUSTERS)
    needs = _kernel_ridge(queries[is_request], memories - memories.mean(axis=0), centres)
    save(
        "requests",
        classifier=weights[:-1],
        bias=weights[-1],
        centres=centres,
        needs=REQUEST_WEIGHT * needs,
    )
    print(f"{is_request.sum():,} requests and {(~is_request).sum():,} other queries")
