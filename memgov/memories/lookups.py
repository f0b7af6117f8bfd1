"""Computes the keyed hashes that index encrypted fields, and finds or creates rows by name."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from memgov.core import binary_sql
from memgov.memories.models import Agent, Conversation, Memory, Subject, Task, TtlClass
from tenants.keyring import subject_digest
from tenants.names import canonical_name
from tenants.scope import current_keyring, current_tenant, locked_tenant

Named = TypeVar("Named", Conversation, Task)

_SUBJECTS = f"""
SELECT {binary_sql.columns(Subject)} FROM memories_subject
WHERE tenant_id = %(tenant)s AND digest = ANY(%(digests)s::text[]) AND erased_at IS NULL
"""


def tag_label(tag: str) -> int:
    return current_keyring().token("tag", tag)


def event_label(event: str) -> int:
    return current_keyring().token("event", event)


def metadata_label(path: str, value: Any) -> int:
    """Hash a metadata value with its path, which joins nested keys with dots."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return current_keyring().token("metadata", json.dumps([path, value]))


def metadata_pairs(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield (path, value) for each scalar in the metadata, including each item of a list."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from metadata_pairs(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for inner in value:
            yield from metadata_pairs(inner, path)
    else:
        yield path, value


def labels(tags: Iterable[str], metadata: Mapping[str, Any]) -> list[int]:
    pairs = metadata_pairs(metadata)
    return sorted({*map(tag_label, tags), *(metadata_label(*pair) for pair in pairs)})


def speaker_label(digest: str) -> int:
    """Hash a subject's digest into the label of the memories whose speaker has that name."""
    return current_keyring().token("speaker", digest)


def speaker_names(speaker: str | None) -> set[str]:
    """Return the subjects' names that a speaker's may stand for: it is typed in any letter case."""
    name = canonical_name(speaker or "")
    return {name, name.lower(), name.title()} if name else set()


def speaker_digests(speaker: str | None) -> set[str]:
    return {subject_digest(current_tenant(), name) for name in speaker_names(speaker)}


def external_digest(external_id: str) -> bytes:
    return current_keyring().digest("external_id", external_id)


def name_digest(name: str) -> bytes:
    return current_keyring().digest("name", canonical_name(name))


def with_speaker(scope: str, speaker: str | None) -> str:
    """Narrow the scope of a hash to a speaker. Without one it stays as earlier releases had it."""
    return f"{speaker!r}/{scope}" if speaker else scope


def fingerprint(memory: Memory) -> bytes:
    """Hash a memory's text, owner, speaker, agent and task, so that duplicates get one value.

    Spacing is ignored. Letter case is kept, since it can be the whole difference between two codes
    or units.
    """
    words = " ".join(unicodedata.normalize("NFC", memory.content).split()).rstrip(".。!！")
    buffer = memory.conversation_id if memory.ttl_class == TtlClass.EPHEMERAL else None
    scope = f"{memory.owner}/{memory.agent_id}/{memory.task_id}/{buffer}"
    return current_keyring().digest("repeat", f"{with_speaker(scope, memory.speaker)}/{words}")


def refresh_lookups(memory: Memory, *, link_speaker: bool = False) -> None:
    """Recompute the memory's keyed hashes. The caller saves it.

    With `link_speaker`, it is linked to the subjects who have its speaker's name. Otherwise that
    link stays as it was.
    """
    namesakes = sorted(map(speaker_label, speaker_digests(memory.speaker)))
    spoken_by = [label for label in namesakes if link_speaker or label in memory.labels]
    memory.labels = [*labels(memory.tags, memory.metadata), *spoken_by]
    memory.external_digest = external_digest(memory.external_id) if memory.external_id else None
    memory.event_label = event_label(memory.event) if memory.event else None
    memory.fingerprint = fingerprint(memory) if memory.is_mergeable else None


def find_subject(name: str) -> Subject | None:
    digest = subject_digest(current_tenant(), name)
    return Subject.objects.filter(digest=digest, erased_at=None).first()


def find_named(model: type[Named], name: str) -> Named | None:
    return model.objects.filter(digest=name_digest(name)).first()


def ensure_subjects(names: Iterable[str]) -> dict[str, Subject]:
    digests = {name: subject_digest(locked_tenant(), name) for name in names}
    if not digests:
        return {}
    wanted = {digest: canonical_name(name) for name, digest in digests.items()}
    rows = binary_sql.fetch_instances(_SUBJECTS, {"digests": list(wanted)}, Subject)
    found: dict[str, Subject] = {subject.digest: subject for (subject,) in rows}
    for digest, subject in found.items():
        if subject.name != wanted[digest]:  # made by `ensure_subject_of`
            subject.name = wanted[digest]
            subject.save(update_fields=["name"])
    new = [Subject(name=name, digest=d) for d, name in wanted.items() if d not in found]
    found |= {subject.digest: subject for subject in Subject.objects.bulk_create(new)}
    return {name: found[digest] for name, digest in digests.items()}


def ensure_subject_of(digest: str) -> Subject:
    """Get or create the subject with this keyed hash. A new one gets its name when it is used."""
    locked_tenant()
    unknown = {"name": f"unknown-{digest[:12]}"}
    subject: Subject = Subject.objects.get_or_create(
        digest=digest, erased_at=None, defaults=unknown
    )[0]
    return subject


def ensure_agents(names: Iterable[str]) -> dict[str, Agent]:
    locked_tenant()
    if not (wanted := {name: canonical_name(name) for name in names}):
        return {}
    found = {agent.name: agent for agent in Agent.objects.filter(name__in=wanted.values())}
    new = [Agent(name=name) for name in set(wanted.values()).difference(found)]
    found |= {agent.name: agent for agent in Agent.objects.bulk_create(new)}
    return {name: found[stored] for name, stored in wanted.items()}


def ensure_named(model: type[Named], names: Iterable[str]) -> dict[str, Named]:
    locked_tenant()
    if not (wanted := {name: canonical_name(name) for name in names}):
        return {}
    digests = {name_digest(name): name for name in wanted.values()}
    found = {row.name: row for row in model.objects.filter(digest__in=digests)}
    new = [model(name=name, digest=digest) for digest, name in digests.items() if name not in found]
    found |= {row.name: row for row in model.objects.bulk_create(new)}
    return {name: found[stored] for name, stored in wanted.items()}
