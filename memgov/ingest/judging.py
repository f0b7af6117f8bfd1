"""What memgov decides about a draft by itself: its importance, its class and its claims."""

from collections.abc import Sequence
from typing import NamedTuple

from memgov.ingest.drafts import Draft
from memgov.knowledge.reading import Reading, read
from memgov.memories.lookups import name_digest
from memgov.rating.classes import infer_ttl_class
from memgov.rating.importance import rate
from tenants.scope import current_keyring
from tenants.sql import fetch

_LAST_TURNS = """
SELECT c.name, m.content FROM memories_conversation c
JOIN memories_memory m ON m.conversation_id = c.id AND m.turn = c.turns
WHERE c.tenant_id = %(tenant)s AND c.digest = ANY(%(digests)s)
"""


class Judgement(NamedTuple):
    importance: float
    reasons: list[str]
    ttl_class: str
    reading: Reading


def _last_turns(drafts: Sequence[Draft]) -> dict[str | None, str]:
    names = {d["conversation"] for d in drafts if "conversation" in d and "importance" not in d}
    rows = fetch(_LAST_TURNS, {"digests": list(map(name_digest, names))}) if names else []
    decrypt = current_keyring().decrypt
    return {decrypt(name).decode(): decrypt(content).decode() for name, content in rows}


def judge(drafts: Sequence[Draft]) -> list[Judgement]:
    """What the caller gave stands. An answer is rated in the light of the turn before it."""
    previous, judgements = _last_turns(drafts), []
    for draft in drafts:
        text, conversation = draft["content"], draft.get("conversation")
        ttl_class = draft.get("ttl_class") or infer_ttl_class(text, has_task="task" in draft)
        if "importance" in draft:
            judgements.append(Judgement(draft["importance"], [], ttl_class, read(text)))
        else:
            rating = rate(text, previous=previous.get(conversation))
            judgements.append(
                Judgement(rating.importance, list(rating.reasons), ttl_class, read(text))
            )
        if conversation:
            previous[conversation] = text
    return judgements
