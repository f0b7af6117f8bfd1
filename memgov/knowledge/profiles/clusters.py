"""Groups vectors by topic, without being told how many topics there are."""

import numpy as np

from memgov.search.embedding import Vectors
from memgov.search.index.arrays import Rows

# More vectors than this are first reduced to this many groups, so that the time stays linear.
MAX_GROUPS = 128
K_MEANS_ROUNDS = 3
# Two groups are one topic if a memory of each is this similar on average.
SAME_TOPIC_FROM = 0.2
MIN_SIZE = 3


def _k_means(vectors: Vectors) -> Rows:
    """Return each vector's group, after a few rounds of spherical k-means."""
    centres = vectors[np.linspace(0, len(vectors) - 1, MAX_GROUPS).astype(int)]
    for _ in range(K_MEANS_ROUNDS):
        groups: Rows = (vectors @ centres.T).argmax(axis=1)
        sums = _sums(vectors, groups, MAX_GROUPS)
        centres = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-9)
    return np.unique_inverse(groups).inverse_indices


def _sums(vectors: Vectors, groups: Rows, count: int) -> Vectors:
    sums: Vectors = (groups == np.arange(count)[:, None]).astype(np.float32) @ vectors
    return sums


def cluster(vectors: Vectors) -> list[Rows]:
    """Return the rows of each topic, the most typical first. It merges by average linkage."""
    groups = _k_means(vectors) if len(vectors) > MAX_GROUPS else np.arange(len(vectors))
    sizes = np.bincount(groups)
    means = _sums(vectors, groups, len(sizes)) / sizes[:, None]
    # The product of two groups' means is the average similarity of their members.
    similarity = means @ means.T
    np.fill_diagonal(similarity, -np.inf)
    while similarity.max(initial=0) >= SAME_TOPIC_FROM:
        kept, gone = divmod(int(similarity.argmax()), len(sizes))
        merged = np.average(similarity[[kept, gone]], axis=0, weights=sizes[[kept, gone]])
        similarity[kept] = similarity[:, kept] = merged
        similarity[gone] = similarity[:, gone] = -np.inf
        sizes[kept], groups[groups == gone] = sizes[kept] + sizes[gone], kept
    topics = [(groups == group).nonzero()[0] for group in np.unique(groups)]
    return [
        rows[np.argsort(-vectors[rows] @ vectors[rows].mean(axis=0), kind="stable")]
        for rows in topics
        if len(rows) >= MIN_SIZE
    ]
