"""Fits a `Network` with AdamW and dropout, and calibrates it by temperature scaling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from memgov.search.embedding.local import in_parallel
from memgov.text.heads import Network, softmax

BATCH = 64
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.05
POOLED_DROPOUT = 0.3


@dataclass(frozen=True)
class Example:
    rows: np.ndarray
    # For each output, which of its classes are right. An unknown label allows them all.
    allowed: Sequence[np.ndarray]
    # Examples that were made from the same text share it, and so fall on one side of a split.
    group: int


def _probabilities(logits: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    return [softmax(part) for part in np.split(logits, np.cumsum(sizes)[:-1], axis=1)]


def fit(
    examples: Sequence[Example], *, width: int, epochs: int, dropout, seed: int, emphasis=1.0
) -> Network:
    """`dropout` and `emphasis`, which scales an input, are numbers or have one for each input."""
    random = np.random.default_rng(seed)
    sample = np.concatenate([example.rows for example in examples[::5]], dtype=np.float32)
    mean, scale = sample.mean(axis=0), np.float32(emphasis) / (sample.std(axis=0) + 1e-2)
    sizes, dropout = [len(allowed) for allowed in examples[0].allowed], np.float32(dropout)
    weights = [
        random.standard_normal((len(mean), width), np.float32) / np.float32(len(mean) ** 0.5),
        np.zeros(width, np.float32),
        np.zeros((2 * width, sum(sizes)), np.float32),
        np.zeros(sum(sizes), np.float32),
    ]
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in weights]
    batches = len(examples) // BATCH + 1
    for step in range(1, epochs * batches + 1):
        if (step - 1) % batches == 0:
            order = iter(np.array_split(random.permutation(len(examples)), batches))
        batch = [examples[index] for index in next(order)]
        kept = random.random((len(batch), len(mean)), np.float32) > dropout
        scales = kept * scale / (1 - dropout)
        inputs = [(e.rows - mean) * s for e, s in zip(batch, scales, strict=True)]
        gradients = _gradients(weights, inputs, batch, sizes, random)
        rate = np.float32(LEARNING_RATE * min(step / 20, 1 - step / (epochs * batches)))
        for each, gradient, (first, second) in zip(weights, gradients, moments, strict=True):
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient * gradient - second)
            size = np.sqrt(second / np.float32(1 - 0.99**step)) + 1e-8
            each -= rate * (first / size + WEIGHT_DECAY * each)
    hidden = weights[0] * scale[:, None]
    return Network(hidden, weights[1] - mean @ hidden, *weights[2:])


def _gradients(weights, inputs, batch, sizes, random) -> list[np.ndarray]:
    lengths = np.array([len(rows) for rows in inputs])
    owner, rows = np.repeat(np.arange(len(batch)), lengths), np.concatenate(inputs)
    hidden = np.maximum(rows @ weights[0] + weights[1], 0)
    parts = np.split(hidden, np.cumsum(lengths)[:-1])
    means, peaks = (np.stack([pool(part, axis=0) for part in parts]) for pool in (np.mean, np.max))
    kept = random.random((len(batch), 2 * hidden.shape[1]), np.float32) > POOLED_DROPOUT
    kept = kept / np.float32(1 - POOLED_DROPOUT)
    pooled = np.hstack([means, peaks]) * kept

    errors = []
    for output, chances in enumerate(_probabilities(pooled @ weights[2] + weights[3], sizes)):
        right = (chances + 1e-12) * np.stack([example.allowed[output] for example in batch])
        errors.append(chances - right / right.sum(axis=1, keepdims=True))
    error = np.hstack(errors) / len(batch)
    by_mean, by_peak = np.hsplit(error @ weights[2].T * kept, 2)
    by_mean /= lengths[:, None]
    by_hidden = (by_mean[owner] + (hidden == peaks[owner]) * by_peak[owner]) * (hidden > 0)
    return [rows.T @ by_hidden, by_hidden.sum(axis=0), pooled.T @ error, error.sum(axis=0)]


def average(networks: Sequence[Network]) -> Network:
    """Return one wider network whose logits are the mean of theirs."""
    halves = [np.vsplit(network.output, 2) for network in networks]
    return Network(
        np.hstack([network.hidden for network in networks]),
        np.hstack([network.hidden_bias for network in networks]),
        np.vstack([half[side] for side in (0, 1) for half in halves]) / len(networks),
        np.mean([network.output_bias for network in networks], axis=0),
    )


def temperatures(logits: np.ndarray, examples: Sequence[Example]) -> np.ndarray:
    """Return, for each logit, the divisor that makes held-out examples likeliest."""
    sizes, best = [len(allowed) for allowed in examples[0].allowed], []
    for output, part in enumerate(np.split(logits, np.cumsum(sizes)[:-1], axis=1)):
        allowed = np.stack([example.allowed[output] for example in examples])
        likelihood = {
            t: np.log((softmax(part / t) * allowed).sum(axis=1) + 1e-12).mean()
            for t in np.arange(0.5, 4, 0.05)
        }
        best.append(max(likelihood, key=likelihood.__getitem__))
    return np.repeat(best, sizes).astype(np.float32)


def fit_folds(examples: Sequence[Example], *, folds: int, **options) -> tuple[Network, np.ndarray]:
    """Fit a network without each fold, and average them.

    Also return each example's logits from the network that did not see it.
    """
    fold = np.array([example.group % folds for example in examples])

    def fit_without(number: int) -> Network:
        seen = [example for example, its in zip(examples, fold, strict=True) if its != number]
        return fit(seen, seed=number, **options)

    networks = in_parallel(fit_without, list(range(folds)))
    logits = [networks[its].logits(each.rows) for each, its in zip(examples, fold, strict=True)]
    return average(networks), np.array(logits)


def left_out_of(examples: Sequence[Example]) -> list[Example]:
    """Return the fifth of the examples by which `fit_whole` is calibrated."""
    return [example for example in examples if not example.group % 5]


def fit_whole(examples: Sequence[Example], **options) -> tuple[Network, np.ndarray]:
    """Fit a network to all examples. This suits a head that must know each of their words.

    A second network lacks those `left_out_of` them. Return the average of both, and the second's
    logits for those.
    """
    seen = [example for example in examples if example.group % 5]
    whole, partial = in_parallel(lambda n: fit((examples, seen)[n], seed=n, **options), [0, 1])
    logits = [partial.logits(example.rows) for example in left_out_of(examples)]
    return average([whole, partial]), np.array(logits)


def figures_first(examples: Sequence[Example], figures: int) -> dict[str, np.ndarray]:
    """Return the options that favour an input's first figures over the vectors after them."""
    is_state = np.arange(examples[0].rows.shape[1]) >= figures
    return {"dropout": np.where(is_state, 0.15, 0.02), "emphasis": np.where(is_state, 0.7, 4)}


def calibrate(
    fitted: Sequence[tuple[Network, np.ndarray]], examples: Sequence[Example]
) -> tuple[list[Network], np.ndarray]:
    """Scale the networks so that the sum of their logits is calibrated. Return that sum too."""
    logits = np.mean([each for _, each in fitted], axis=0)
    divisors = temperatures(logits, examples)
    scale = 1 / divisors / len(fitted)
    scaled = [
        replace(each, output=each.output * scale, output_bias=each.output_bias * scale)
        for each, _ in fitted
    ]
    return scaled, logits / divisors
