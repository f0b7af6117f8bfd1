"""Runs the clause head for one request: once for each text, in threads, and within a limit."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from memgov.capacity import cores
from memgov.core.errors import TooLargeError
from memgov.text.bert import Floats
from memgov.text.heads import MUST_KEEP, Kind, Postscript, Probabilities, predict
from memgov.text.secrets import MASK

MAX_CLAUSES = 4000
MAX_THREADS = 8

LASTING = (*MUST_KEEP, Kind.USEFUL)


@dataclass(frozen=True)
class Reading(Probabilities):
    """A prediction without its tokens' vectors, which would take 200 KB for each clause."""

    vector: Floats
    postscripts: Mapping[Postscript, float]


def _read(text: str) -> Reading:
    # The words of a mask are not the user's, and "secret" reads as a request to keep one.
    found = predict(text.replace(MASK, "k7f3a9"))
    chances = found.kinds, found.categories, found.attributes
    return Reading(*chances, found.encoding.vector, found.postscripts)


class Reader:
    def __init__(self) -> None:
        self._readings: dict[str, Reading] = {}

    def __call__(self, text: str) -> Reading:
        if text not in self._readings:
            self._check_room(1)
            self._readings[text] = _read(text)
        return self._readings[text]

    def read_all(self, texts: Iterable[str]) -> None:
        """Read many texts ahead of their use. The encoder releases the GIL."""
        new = list(set(texts) - self._readings.keys())
        self._check_room(len(new))
        if len(new) > 1:
            with ThreadPoolExecutor(min(cores(), MAX_THREADS)) as pool:
                self._readings.update(zip(new, pool.map(_read, new), strict=True))

    def similarity(self, text: str, *others: str) -> float:
        """Return how close a text is in meaning to the closest of the others, in any language."""
        return max((float(self(text).vector @ self(other).vector) for other in others), default=0)

    def _check_room(self, count: int) -> None:
        if len(self._readings) + count > MAX_CLAUSES:
            raise TooLargeError(
                f"These messages hold more than {MAX_CLAUSES:,} sentences and clauses: send fewer."
            )
