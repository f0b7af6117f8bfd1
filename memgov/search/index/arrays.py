"""One owner's entries from one table, held as numpy arrays for a search to scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memgov.search.models import Tier

Array = NDArray[Any]
Rows = NDArray[np.intp]

# Spare capacity, so that a large index is not copied for each new memory.
ROWS_PER_SPARE_ROW = 50


class CacheKey(NamedTuple):
    """Identifies an index within a tenant."""

    owner: int
    tier: Tier
    model_id: int
    dimensions: int


@dataclass(frozen=True, eq=False, repr=False)
class Index:
    """One array for each column of `IndexEntry`, with a row for each memory.

    It is immutable, so threads can share it.
    """

    version: Array
    key: Array
    place: Array
    stated_at: Array
    is_question: Array
    reliability: Array
    speaker: Array
    length: Array
    # In column order, since a scan compares one word of every row at a time.
    bits: Array
    # Rotated as they are stored. One byte for each component, in units of `step`. It has no columns
    # if they were left out.
    vector: Array
    step: Array
    # The term hashes of all rows, one row after the other.
    terms: Array
    # The sign bits of the passages of all rows, likewise.
    passage_count: Array
    passages: Array
    # For each array that has spare capacity, the longer array of which it is a prefix.
    buffers: Mapping[str, Array]

    def __len__(self) -> int:
        return len(self.version)

    @property
    def has_vectors(self) -> bool:
        return bool(self.vector.shape[1])

    @cached_property
    def bytes(self) -> int:
        arrays = {**_columns(self), **self.buffers}.values()
        return sum(int(array.nbytes) for array in (*arrays, self.row_of_term))

    @cached_property
    def ends(self) -> Array:
        """The offset in `terms` at which each row's terms end."""
        return self.length.cumsum()

    @cached_property
    def row_of_term(self) -> Array:
        return np.arange(len(self), dtype=np.min_scalar_type(len(self))).repeat(self.length)

    @cached_property
    def row_of_passage(self) -> Rows:
        return np.arange(len(self)).repeat(self.passage_count)

    def passages_of(self, row: int) -> Array:
        start = self.row_of_passage.searchsorted(row)
        return self.passages[start : start + self.passage_count[row]]

    @cached_property
    def _turns(self) -> tuple[Array, Rows]:
        rows = self.place.argsort()
        return self.place[rows], rows

    def terms_of(self, row: int) -> Array:
        end = self.ends[row]
        return self.terms[end - self.length[row] : end]

    def at_places(self, places: Array) -> Rows:
        """Return the rows at these places in conversations."""
        ordered, rows = self._turns
        found = ordered.searchsorted(places).clip(max=len(rows) - 1)
        near: Rows = rows[found[ordered[found] == places]]
        return near


def _columns(index: Index) -> dict[str, Array]:
    return {f.name: getattr(index, f.name) for f in fields(index) if f.name != "buffers"}


def only(index: Index, kept: Array) -> Index:
    """Return the index with only the rows that the mask selects."""
    if kept.all():
        return index
    masks = {"terms": kept.repeat(index.length), "passages": kept.repeat(index.passage_count)}
    columns = {name: array[masks.get(name, kept)] for name, array in _columns(index).items()}
    return Index(**columns, buffers={})


def concatenate(parts: Sequence[Index]) -> Index:
    """Join indexes by appending to the first one's spare capacity, so that little is copied.

    The first must be its owner's latest index, or this would overwrite a later one's rows.
    """
    columns, buffers = {}, {}
    for name, first in _columns(parts[0]).items():
        rest = [getattr(part, name) for part in parts[1:]]
        size, buffer = len(first) + sum(map(len, rest)), parts[0].buffers.get(name)
        if buffer is None or len(buffer) < size:
            shape = (size + size // ROWS_PER_SPARE_ROW, *first.shape[1:])
            buffer = np.empty(shape, first.dtype, "F" if name == "bits" else "C")
            buffer[: len(first)] = first
        if rest:
            np.concatenate(rest, out=buffer[len(first) : size])
        columns[name], buffers[name] = buffer[:size], buffer
    return Index(**columns, buffers=buffers)
