"""Embeds texts for the index before the tenant's lock is taken."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from memgov.capacity import lower_priority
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
    """Texts embedded for the index before the tenant's lock is taken."""

    by_text: dict[str, indexing.Prepared]
    # More texts, being embedded in the background. They are awaited only when needed.
    pending: Future[list[indexing.Prepared]] | None = None

    @classmethod
    def of(cls, texts: Sequence[str], *, defer_passages: bool = False) -> "Embedded":
        distinct = list(dict.fromkeys(texts))
        prepared = indexing.prepare(
            tenant=current_tenant(), texts=distinct, defer_passages=defer_passages
        )
        return cls(dict(zip(distinct, prepared, strict=True)))

    def including(self, texts: Sequence[str]) -> "Embedded":
        """Return these embeddings together with those of any of `texts` that are missing."""
        if self.pending:
            arrived = {item.text: item for item in self.pending.result()}
            return Embedded(self.by_text | arrived).including(texts)
        late = Embedded.of([text for text in texts if text not in self.by_text])
        return Embedded(self.by_text | late.by_text) if late.by_text else self

    def for_memories(self, memories: Sequence[Memory]) -> list[indexing.Prepared]:
        """Return each memory's embedding. A text that changed before the lock is embedded now."""
        texts = [memory.content for memory in memories]
        return list(map(self.including(texts).by_text.__getitem__, texts))


def embedded_ahead(
    tenant: Tenant, chunks: Iterable[Chunk], texts_of: Callable[[Chunk], Sequence[str]]
) -> Iterator[tuple[Chunk, Embedded]]:
    """Yield each chunk with its embeddings, which are computed ahead in background threads.

    Two chunks run at once, so that no core idles while one is tokenised or handed over.
    """
    pending: deque[tuple[Chunk, Embedded]] = deque()
    # At a lower priority, so that the caller's single thread is not the bottleneck.
    with ThreadPoolExecutor(
        CHUNKS_AHEAD, initializer=lambda: lower_priority(NICENESS_AHEAD)
    ) as pool:
        for chunk in chunks:
            model = indexing.model_for(tenant)
            embedder(model.name)  # load it here: a thread would compete for the GIL
            prepared = pool.submit(indexing.prepare_for, model, texts_of(chunk))
            pending.append((chunk, Embedded({}, prepared)))
            if len(pending) > CHUNKS_AHEAD:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
