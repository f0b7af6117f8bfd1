from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from memgov.memories.models import Memory
from memgov.search import indexing
from tenants.models import Tenant
from tenants.scope import current_tenant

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
    """Each chunk is embedded while the caller works on the one before."""
    ready: list[tuple[Chunk, Embedded]] = []
    with ThreadPoolExecutor(1) as pool:
        for chunk in chunks:
            coming = pool.submit(indexing.prepare_for, indexing.space_for(tenant), texts_of(chunk))
            yield from ready
            ready = [(chunk, Embedded({item.text: item for item in coming.result()}))]
    yield from ready
