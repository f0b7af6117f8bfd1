from collections.abc import Sequence
from dataclasses import dataclass

from memgov.memories.models import Memory
from memgov.search import indexing
from tenants.scope import current_tenant


@dataclass(frozen=True)
class Embedded:
    """Texts made ready for the index before the lock is taken."""

    by_text: dict[str, indexing.Prepared]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Embedded":
        distinct = list(dict.fromkeys(texts))
        prepared = indexing.prepare(tenant=current_tenant(), texts=distinct) if distinct else []
        return cls(dict(zip(distinct, prepared, strict=True)))

    def for_memories(self, memories: Sequence[Memory]) -> list[indexing.Prepared]:
        """What changed while the lock was awaited is embedded now, which is rare."""
        late = Embedded.of([m.content for m in memories if m.content not in self.by_text])
        return [self.by_text.get(m.content) or late.by_text[m.content] for m in memories]
