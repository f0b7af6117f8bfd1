"""Extracts facts from chat messages and writes them as memories."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, cast
from uuid import UUID

from django.db import transaction

from memgov.compliance.subjects import restricted_speakers
from memgov.core.errors import TooLargeError
from memgov.ingest.classify import analyze
from memgov.ingest.drafts import MAX_BATCH, Draft, Written
from memgov.ingest.forget import Unwanted, find_forgotten, forget_memories
from memgov.ingest.write import read_and_embed, write_memories
from memgov.memories.models import STATED_CONFIDENCE, TtlClass
from memgov.memories.policy.models import current_policy, llm_enabled
from memgov.memories.visibility import check_subject, may_link_others
from memgov.text import llm
from memgov.text.extraction.dialogue import ASSISTANT, USER, Dialogue, Message
from memgov.text.extraction.sensitive import is_left_out
from memgov.text.extraction.turns import Fact
from memgov.text.secrets import mask_credentials
from tenants.actors import Actor
from tenants.scope import brief_read, tenant_scope

INFERRED_CONFIDENCE = 0.6
UNSURE_IMPORTANCE = 0.2
# A share of the policy's `verify_below`.
UNSURE_CONFIDENCE = 0.8
# For the answer to a question such as "Any allergies?", by whether it must be kept.
_ANSWERS: dict[bool | None, dict[str, Any]] = {
    True: {"importance": 0.95, "ttl_class": TtlClass.PREFERENCE},
    False: {"importance": 0.5},
    None: {},
}


class Extracted(NamedTuple):
    written: list[Written]
    forgotten: list[UUID]
    # A request to forget may mean these.
    flagged: list[UUID]


def _facts(dialogue: Dialogue, instructions: str) -> tuple[str, list[Fact]]:
    messages = dialogue.for_a_model() if llm_enabled() else {}
    with suppress(llm.ModelUnavailableError):
        found = llm.extract_facts(messages, instructions=instructions) if messages else None
        if found is not None:
            return "language_model", [dialogue.from_a_model(*fact) for fact in found]
    return "rules", dialogue.facts()


def _without_credentials(messages: Mapping[int, Message]) -> dict[int, Message]:
    """Mask each message whole, since a label and its value may be in different sentences."""
    masked: dict[int, Message] = {}
    previous = ""
    for number, message in messages.items():
        masked[number] = {**message, "content": mask_credentials(message["content"], previous)}
        previous = message["content"] if message["role"] == ASSISTANT else ""
    return masked


def _fields(fact: Fact) -> dict[str, Any]:
    fields = {
        # A model may join a label and a value that stood apart.
        "content": mask_credentials(fact.content),
        "confidence": INFERRED_CONFIDENCE if fact.inferred else STATED_CONFIDENCE,
    }
    if fact.speaker:
        fields["speaker"] = fact.speaker
    if not fact.may_supersede:
        fields["may_supersede"] = False
    if not fact.unsure:
        return fields | _ANSWERS[fact.must_keep]
    # What may be somebody else's words can open a question, and nothing more.
    return fields | {
        "protected": False,
        "importance": UNSURE_IMPORTANCE,
        "importance_trusted": False,
        "confidence": round(UNSURE_CONFIDENCE * current_policy().verify_below, 4),
    }


def extract_drafts(
    messages: Sequence[Message], shared: Mapping[str, Any], instructions: str = ""
) -> tuple[Dialogue, dict[tuple[str, str], Draft]]:
    """Read some messages. Return their dialogue, and a draft for each speaker and fact."""
    policy = current_policy()
    # Ignore tool results and system prompts: the user did not say them.
    said = {n: m for n, m in enumerate(messages) if m["role"] in (USER, ASSISTANT)}
    if shared.get("link_speaker", True):
        # Leave out a restricted speaker, so that the others' facts are not refused with theirs.
        with brief_read():
            silenced = restricted_speakers(message.get("name", "") for message in said.values())
        said = {n: m for n, m in said.items() if m.get("name") not in silenced}
    dialogue = Dialogue(_without_credentials(said))
    extractor, facts = _facts(dialogue, instructions or policy.instructions)
    if len(facts) > MAX_BATCH:
        raise TooLargeError(f"These messages hold more than {MAX_BATCH:,} facts: send fewer.")
    drafts: dict[tuple[str, str], Draft] = {}
    # Of two equal facts, keep the one that the user surely stated.
    for fact in sorted(facts, key=lambda f: (f.unsure, said[f.message]["role"] != USER)):
        if not is_left_out(dialogue.read, fact, policy.never_store):
            role = said[fact.message]["role"]
            source = {"message": fact.message, "role": role, "extractor": extractor}
            draft = {"metadata": {"source": source}, **shared, **_fields(fact)}
            drafts.setdefault((fact.speaker, fact.content), cast(Draft, draft))
    return dialogue, drafts


def extract_memories(
    *,
    actor: Actor,
    messages: Sequence[Message],
    shared: Mapping[str, Any],
    instructions: str = "",
) -> Extracted:
    """Write the facts in some messages, and delete those that they ask to have forgotten.

    The messages are not stored. `shared` holds fields to set on every memory.
    """
    with tenant_scope(actor.tenant):
        check_subject(actor, shared.get("subject"))
        shared = shared if may_link_others(actor) else {**shared, "link_speaker": False}
        dialogue, drafts = extract_drafts(messages, shared, instructions)
        new = list(drafts.values())
        embedded = read_and_embed(analyses := analyze(new))
        unwanted = find_forgotten(actor, dialogue, shared, restated=drafts.keys())
        doubted = dialogue.requests.doubted
        with transaction.atomic(savepoint=any(unwanted) or bool(doubted)):
            if any(unwanted):
                unwanted = forget_memories(actor=actor, unwanted=unwanted)
            given: dict[str, Any] = {"analyses": analyses, "embedded": embedded}
            written = write_memories(actor=actor, drafts=new, **given) if new else []
            pairs = zip(drafts, written, strict=True)
            if ids := [each.memory_id for key, each in pairs if key in doubted]:
                flagged = forget_memories(actor=actor, unwanted=Unwanted([], ids)).unsure
                unwanted = Unwanted(unwanted.sure, sorted({*unwanted.unsure, *flagged}))
        return Extracted(list({each.memory_id: each for each in written}.values()), *unwanted)
