"""Extracts facts from chat messages and writes them as memories."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import cast

from memgov.core.errors import TooLargeError
from memgov.ingest.drafts import MAX_BATCH, Draft, Written
from memgov.ingest.write import write_memories
from memgov.memories.models import STATED_CONFIDENCE
from memgov.memories.policy.models import llm_enabled
from memgov.memories.visibility import check_subject
from memgov.text import llm
from memgov.text.extraction import drop_opted_out, facts_in, inferences_in
from memgov.text.secrets import mask_credentials
from tenants.actors import Actor
from tenants.scope import tenant_scope

INFERRED_CONFIDENCE = 0.6
USER, ASSISTANT = "user", "assistant"

Message = Mapping[str, str]


def _facts(dialogue: Mapping[int, Message]) -> tuple[str, list[tuple[int, str, bool]]]:
    with suppress(llm.ModelUnavailableError):
        if dialogue and llm_enabled() and (found := llm.extract_facts(dialogue)) is not None:
            return "language_model", found
    return "rules", [
        (number, fact, False)
        for number, message in dialogue.items()
        for fact in (facts_in if message["role"] == USER else inferences_in)(message["content"])
    ]


def _without_credentials(dialogue: Mapping[int, Message]) -> dict[int, Message]:
    """Mask each message whole, since a label and its value may be in different sentences."""
    masked: dict[int, Message] = {}
    previous = ""
    for number, message in dialogue.items():
        masked[number] = {**message, "content": mask_credentials(message["content"], previous)}
        previous = message["content"] if message["role"] == ASSISTANT else ""
    return masked


def extract_memories(
    *, actor: Actor, messages: Sequence[Message], shared: Mapping[str, object]
) -> list[Written]:
    """Extract the facts in some messages and write them. The messages are not stored.

    `shared` holds fields to set on every memory.
    """
    with tenant_scope(actor.tenant):
        check_subject(actor, str(shared.get("subject", "")))
        # Ignore tool results and system prompts: the user did not say them.
        dialogue = {n: m for n, m in enumerate(messages) if m["role"] in (USER, ASSISTANT)}
        extractor, facts = _facts(drop_opted_out(_without_credentials(dialogue)))
        if len(facts) > MAX_BATCH:
            raise TooLargeError(f"These messages hold more than {MAX_BATCH:,} facts: send fewer.")
        drafts: dict[str, Draft] = {}
        # Of two equal facts, keep the one that the user stated.
        for number, content, inferred in sorted(
            facts, key=lambda f: dialogue[f[0]]["role"] != USER
        ):
            role = dialogue[number]["role"]
            draft = {
                "metadata": {"source": {"message": number, "role": role, "extractor": extractor}},
                **shared,
                # A model may join a label and a value that stood apart.
                "content": mask_credentials(content),
                "confidence": INFERRED_CONFIDENCE
                if inferred or role != USER
                else STATED_CONFIDENCE,
            }
            drafts.setdefault(content, cast(Draft, draft))
        written = write_memories(actor=actor, drafts=list(drafts.values())) if drafts else []
        return list({each.memory_id: each for each in written}.values())
