import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from memgov.memories.models import Memory
from memgov.search.embedding import embedder
from memgov.search.index import indexing
from tenants.models import Tenant
from tenants.scope import current_tenant

CHUNKS_AHEAD = 2
NICENESS_AHEAD = 5

Chunk = TypeVar("Chunk")


@dataclass(frozen=True)
class Embedded:
    """Texts made ready for the index before the lock is taken."""

    by_text: dict[str, indexing.Prepared]
    # More of them, which are waited for only when they are needed.
    coming: Future[list[indexing.Prepared]] | None = None

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Embedded":
        distinct = list(dict.fromkeys(texts))
        prepared = indexing.prepare(tenant=current_tenant(), texts=distinct) if distinct else []
        return cls(dict(zip(distinct, prepared, strict=True)))

    def including(self, texts: Sequence[str]) -> "Embedded":
        if self.coming:
            arrived = {item.text: item for item in self.coming.result()}
            return Embedded(self.by_text | arrived).including(texts)
        late = Embedded.of([text for text in texts if text not in self.by_text])
        return Embedded(self.by_text | late.by_text) if late.by_text else self

    def for_memories(self, memories: Sequence[Memory]) -> list[indexing.Prepared]:
        """What changed while the lock was awaited is embedded now, which is rare."""
        texts = [memory.content for memory in memories]
        return list(map(self.including(texts).by_text.__getitem__, texts))


def _give_way() -> None:
    """The caller's work needs one thread: if it fell behind, the other cores would end up idle."""
    if sys.platform == "linux":  # elsewhere, niceness is the whole process's
        os.nice(NICENESS_AHEAD)


def embedded_ahead(
    tenant: Tenant, chunks: Iterable[Chunk], texts_of: Callable[[Chunk], Sequence[str]]
) -> Iterator[tuple[Chunk, Embedded]]:
    """Chunks are embedded while the caller works on them and on earlier ones.

    Two are under way at once, so that no core idles while one is tokenised or handed over.
    """
    coming: deque[tuple[Chunk, Embedded]] = deque()
    with ThreadPoolExecutor(CHUNKS_AHEAD, initializer=_give_way) as pool:
        for chunk in chunks:
            model = indexing.model_for(tenant)
            embedder(model.name)  # a thread would load it far more slowly, for want of the GIL
            prepared = pool.submit(indexing.prepare_for, model, texts_of(chunk))
            coming.append((chunk, Embedded({}, prepared)))
            if len(coming) > CHUNKS_AHEAD:
                yield coming.popleft()
        while coming:
            yield coming.popleft()
