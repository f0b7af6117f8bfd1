"""One owner's entries in one table of the index, as arrays that a search scans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memgov.search.tiers import Tier

Array = NDArray[Any]
Rows = NDArray[np.intp]

# So that a large shelf is not copied for each new memory.
SPARE_ROW_FOR_EACH = 50


class Label(NamedTuple):
    owner: int
    tier: Tier
    space: int
    dimensions: int


@dataclass(frozen=True, eq=False, repr=False)
class Shelf:
    """Never changed, so that threads can share it. Each array has a row for each memory."""

    stamp: Array
    key: Array
    place: Array
    stated_at: Array
    asks: Array
    familiarity: Array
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
    rooms: Mapping[str, Array]

    def __len__(self) -> int:
        return len(self.stamp)

    @property
    def has_vectors(self) -> bool:
        return bool(self.vector.shape[1])

    @cached_property
    def bytes(self) -> int:
        arrays = {**_columns(self), **self.rooms}.values()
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


def _columns(shelf: Shelf) -> dict[str, Array]:
    return {f.name: getattr(shelf, f.name) for f in fields(shelf) if f.name != "rooms"}


def only(shelf: Shelf, kept: Array) -> Shelf:
    if kept.all():
        return shelf
    by_row = {name: array[kept] for name, array in _columns(shelf).items() if name != "terms"}
    return Shelf(**by_row, terms=shelf.terms[kept.repeat(shelf.length)], rooms={})


def joined(parts: Sequence[Shelf]) -> Shelf:
    """In the room that the first has left, so it must be the latest shelf of its owner."""
    columns, rooms = {}, {}
    for name, first in _columns(parts[0]).items():
        rest = [getattr(part, name) for part in parts[1:]]
        size, room = len(first) + sum(map(len, rest)), parts[0].rooms.get(name)
        if room is None or len(room) < size:
            shape = (size + size // SPARE_ROW_FOR_EACH, *first.shape[1:])
            room = np.empty(shape, first.dtype, "F" if name == "bits" else "C")
            room[: len(first)] = first
        if rest:
            np.concatenate(rest, out=room[len(first) : size])
        columns[name], rooms[name] = room[:size], room
    return Shelf(**columns, rooms=rooms)
