"""One owner's entries in one table of the index, as arrays that a search scans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memgov.search.models import Tier

Array = NDArray[Any]
Rows = NDArray[np.intp]

# So that a large shelf is not copied for each new memory.
ROWS_PER_SPARE_ROW = 50


class CacheKey(NamedTuple):
    owner: int
    tier: Tier
    model_id: int
    dimensions: int


@dataclass(frozen=True, eq=False, repr=False)
class Index:
    """Never changed, so that threads can share it. Each array has a row for each memory."""

    version: Array
    key: Array
    place: Array
    stated_at: Array
    is_question: Array
    script_coverage: Array
    speaker: Array
    length: Array
    # In column order, since a scan compares one word of every row at a time.
    bits: Array
    # One byte for each component, in units of `step`. It has no columns if they were left out.
    vector: Array
    step: Array
    # Not by row: the signatures, one after the other.
    terms: Array
    # By name, the longer array that each of these is the start of, if there is one.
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
        """Where each row's terms end."""
        return self.length.cumsum()

    @cached_property
    def row_of_term(self) -> Array:
        return np.arange(len(self), dtype=np.min_scalar_type(len(self))).repeat(self.length)

    @cached_property
    def _turns(self) -> tuple[Array, Rows]:
        rows = self.place.argsort()
        return self.place[rows], rows

    def terms_of(self, row: int) -> Array:
        end = self.ends[row]
        return self.terms[end - self.length[row] : end]

    def at_places(self, places: Array) -> Rows:
        ordered, rows = self._turns
        found = ordered.searchsorted(places).clip(max=len(rows) - 1)
        near: Rows = rows[found[ordered[found] == places]]
        return near


def _columns(index: Index) -> dict[str, Array]:
    return {f.name: getattr(index, f.name) for f in fields(index) if f.name != "buffers"}


def only(index: Index, kept: Array) -> Index:
    if kept.all():
        return index
    by_row = {name: array[kept] for name, array in _columns(index).items() if name != "terms"}
    return Index(**by_row, terms=index.terms[kept.repeat(index.length)], buffers={})


def concatenate(parts: Sequence[Index]) -> Index:
    """In the room that the first has left, so it must be the latest shelf of its owner."""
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
