from memgov.audit.models import Event, Note
from memgov.memories.models import (
    Access,
    Concealment,
    Derivation,
    Memory,
    Mention,
    TaskUse,
    Version,
)
from memgov.memories.registry import Store, register, register_rows

register_rows("versions", Version)
register_rows("mentions", Mention)
register_rows("derivations", Derivation)
register_rows("task_uses", TaskUse)
register_rows("accesses", Access)
register_rows("concealments", Concealment)
register(
    Store(
        "notes",
        Note,
        lambda ids: Note.objects.filter(pk__in=Event.objects.filter(memory__in=ids).values("note")),
        # One note can speak for a whole batch, of which this memory may be the first to go.
        purged=False,
    )
)
register(Store("memories", Memory, lambda ids: Memory.objects.filter(pk__in=ids), order=100))
