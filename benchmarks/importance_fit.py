"""Fits the rater's weights: `python -m benchmarks.importance_fit` rewrites weights.json."""

import json
from pathlib import Path

import numpy as np

from benchmarks.importance_sets import read_set
from memgov.text import rating
from memgov.text.rating.rater import MODEL_CEILING, extract

RIDGE = 0.15
FOLDS = 10
NEWTON_STEPS = 25


def training_table() -> tuple[list[str], np.ndarray, np.ndarray]:
    """The features' names, their values for each text, and each text's label."""
    rows = read_set("training")
    examples = [
        {"bias": 1.0}
        | extract(
            row["text"],
            previous=row["previous"],
            novelty=float(row["novelty"]) if row["novelty"] else None,
        )
        for row in rows
    ]
    names = sorted(set().union(*examples))
    values = np.array([[example.get(name, 0) for name in names] for example in examples])
    return names, values, np.array([float(row["importance"]) for row in rows])


def predict(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return MODEL_CEILING / (1 + np.exp(-values @ weights))


def fit(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Ridge logistic regression on graded labels."""
    weights = np.zeros(values.shape[1])
    for _ in range(NEWTON_STEPS):
        share = predict(values, weights) / MODEL_CEILING
        slope = values.T @ (share - labels / MODEL_CEILING) + RIDGE * weights
        curvature = (values.T * share * (1 - share)) @ values + RIDGE * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, slope)
    return weights


def fitted_weights() -> dict[str, float]:
    names, values, labels = training_table()
    return dict(zip(names, fit(values, labels).round(3).tolist(), strict=True))


def cross_validated_errors() -> tuple[float, float]:
    """The mean absolute error on unseen texts: the model's, and that of guessing the median."""
    _, values, labels = training_table()
    predicted = np.zeros(len(labels))
    for fold in range(FOLDS):
        unseen = np.arange(len(labels)) % FOLDS == fold
        predicted[unseen] = predict(values[unseen], fit(values[~unseen], labels[~unseen]))
    return np.abs(predicted - labels).mean(), np.abs(np.median(labels) - labels).mean()


if __name__ == "__main__":
    path = Path(rating.__file__).with_name("weights.json")
    path.write_text(json.dumps(fitted_weights(), indent=2) + "\n")
    print(f"Wrote {path}")
