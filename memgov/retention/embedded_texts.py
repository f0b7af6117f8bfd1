from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from memgov.memories.models import Memory
from memgov.search import indexing
from tenants.models import Tenant
from tenants.scope import current_tenant

CHUNKS_AHEAD = 2

Chunk = TypeVar("Chunk")


@dataclass(frozen=True)
class Embedded:
    """Texts made ready for the index before the lock is taken."""

    by_text: dict[str, indexing.Prepared]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Embedded":
        distinct = list(dict.fromkeys(texts))
        prepared = indexing.prepare(tenant=current_tenant(), texts=distinct) if distinct else []
        return cls(dict(zip(distinct, prepared, strict=True)))

    def including(self, texts: Sequence[str]) -> "Embedded":
        late = Embedded.of([text for text in texts if text not in self.by_text])
        return Embedded(self.by_text | late.by_text) if late.by_text else self

    def for_memories(self, memories: Sequence[Memory]) -> list[indexing.Prepared]:
        """What changed while the lock was awaited is embedded now, which is rare."""
        texts = [memory.content for memory in memories]
        return list(map(self.including(texts).by_text.__getitem__, texts))


def embedded_ahead(
    tenant: Tenant, chunks: Iterable[Chunk], texts_of: Callable[[Chunk], Sequence[str]]
) -> Iterator[tuple[Chunk, Embedded]]:
    """Chunks are embedded while the caller works on an earlier one.

    Two are under way at once, so that no core idles while one is tokenised or handed over.
    """
    coming: deque[tuple[Chunk, Future[list[indexing.Prepared]]]] = deque()

    def earliest() -> tuple[Chunk, Embedded]:
        chunk, prepared = coming.popleft()
        return chunk, Embedded({item.text: item for item in prepared.result()})

    with ThreadPoolExecutor(CHUNKS_AHEAD) as pool:
        for chunk in chunks:
            space = indexing.space_for(tenant)
            coming.append((chunk, pool.submit(indexing.prepare_for, space, texts_of(chunk))))
            if len(coming) > CHUNKS_AHEAD:
                yield earliest()
        while coming:
            yield earliest()
