"""A query's embedding, which takes a core of its own while the rest of the search goes on."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from memgov.search import dates
from memgov.search.embedding import REMOTE_PREFIX, Vectors
from memgov.search.models import Space
from memgov.search.spaces import encode

MOST_QUERIES_AT_ONCE = 16
MOST_CALLERS = 4096

# The space of each caller's last search.
_spaces: dict[str, Space] = {}


@cache
def _embedders() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_QUERIES_AT_ONCE, "embedder")


os.register_at_fork(after_in_child=_embedders.cache_clear)


def start_embedding(text: str, space: Space) -> Future[Vectors]:
    return _embedders().submit(encode, space, [dates.without_relative_dates(text)])


class HeadStart:
    """Lets the embedding start before the caller is admitted.

    Each admitted search earns its caller one, so a key that is refused can waste one at most. A
    remote model gets none, since nothing may leave the process for a caller who is then refused.
    """

    def __init__(self, caller: str) -> None:
        self._caller = caller
        self._space = _spaces.pop(caller, None)
        self._started: dict[tuple[str, int], Future[Vectors]] = {}

    @property
    def is_earned(self) -> bool:
        return self._space is not None

    def start(self, text: str) -> None:
        if self._space:
            self._started[text, self._space.pk] = start_embedding(text, self._space)

    def embedding(self, text: str, space: Space) -> Future[Vectors]:
        """For a caller who has been admitted. The tenant may have moved to another model."""
        if not space.model.startswith(REMOTE_PREFIX):
            if len(_spaces) >= MOST_CALLERS:
                _spaces.clear()
            _spaces[self._caller] = space
        return self._started.get((text, space.pk)) or start_embedding(text, space)
