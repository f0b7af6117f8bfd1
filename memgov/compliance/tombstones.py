"""Finds the subjects, ids and external ids that were erased and may not be written again."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from memgov.audit.trail import record, save_note
from memgov.compliance import ledger
from memgov.compliance.identity import require_unbound
from memgov.core.errors import ConflictError, GoneError, NotFoundError
from memgov.core.personal_data import among
from memgov.memories.lookups import external_digest
from memgov.memories.models import Concealment, Memory
from tenants.actors import Actor
from tenants.keyring import digests_of_spellings
from tenants.scope import current_tenant, locked


def erased_subjects(names: Collection[str]) -> dict[str, datetime]:
    """Return when each of these names was last erased."""
    digests = {name: digests_of_spellings(current_tenant(), name) for name in set(names)}
    erased = ledger.erasure_times({digest for each in digests.values() for digest in each})
    return {
        name: max(erased[digest] for digest in found)
        for name, each in digests.items()
        if (found := each & erased.keys())
    }


def erased_memories(ids: Collection[UUID]) -> set[UUID]:
    """Return the ids that are erased, or hidden and awaiting erasure."""
    if not ids:
        return set()
    digests = dict(zip(ledger.memory_digests(ids), ids, strict=True))
    hidden = Concealment.objects.filter(memory__in=among(list(ids)))
    return {
        *hidden.values_list("memory", flat=True),
        *map(digests.__getitem__, ledger.erasure_times(digests)),
    }


def _hidden_external_ids(external_ids: Collection[str]) -> set[str]:
    digests = [external_digest(external_id) for external_id in external_ids]
    hidden = Memory.objects.filter(external_digest__in=digests, concealment__isnull=False)
    return set(filter(None, hidden.values_list("external_id", flat=True)))


def erased_external_ids(external_ids: Collection[str]) -> set[str]:
    if not external_ids:
        return set()
    digests = {ledger.external_id_digest(each): each for each in external_ids}
    return _hidden_external_ids(external_ids) | {digests[d] for d in ledger.erasure_times(digests)}


def check_no_erased_mentions(memory: Memory, names: Collection[str]) -> None:
    """Reject a mention of a subject who was erased after the memory was created."""
    if any(memory.created_at < at for at in erased_subjects(names).values()):
        raise GoneError("mentions: One of these subjects was erased after this memory was stated.")


def lift_external_id(*, actor: Actor, external_id: str, note: str = "") -> None:
    """Allow an erased external id to be written again. The erased memory does not come back."""
    require_unbound(actor)
    with locked(actor.tenant):
        digest = ledger.external_id_digest(external_id)
        if _hidden_external_ids([external_id]):
            raise ConflictError("The memory with this external_id is still awaiting erasure.")
        if not ledger.erasure_times([digest]):
            raise NotFoundError("No erasure bars this external_id.")
        ledger.append(ledger.Entry(at=timezone.now().isoformat(), lifted=[digest]))
        record(actor, "external_id.lifted", note=save_note(note), external_id=digest)
