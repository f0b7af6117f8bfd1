"""Says which facts a policy's `never_store` leaves out. It errs toward leaving out."""

from collections.abc import Collection

from memgov.text.extraction.reader import Reader
from memgov.text.extraction.segments import clauses_of
from memgov.text.extraction.turns import Fact
from memgov.text.masking import sensitive_spans
from memgov.text.secrets import MASK

LEAVE_OUT_FROM = 0.2

# For each choice, the head's categories and the exact detectors' kinds.
_COVERED = {
    "health": ({"allergy", "health", "medication"}, set()),
    "finance": ({"finance", "account_number"}, {"iban", "card"}),
    "identity_numbers": ({"identity_number"}, {"national_id"}),
    "credentials": ({"credential"}, {"secret"}),
}


def is_left_out(read: Reader, fact: Fact, never_store: Collection[str]) -> bool:
    if not never_store:
        return False
    categories = {name for choice in never_store for name in _COVERED[choice][0]}
    kinds = {kind for choice in never_store for kind in _COVERED[choice][1]}
    detected = {span.kind for span in sensitive_spans(fact.content)}
    if (
        fact.category in categories
        or kinds & detected
        or ("secret" in kinds and MASK in fact.content)
    ):
        return True
    return any(
        read(text).share(*categories) >= LEAVE_OUT_FROM
        for text in (fact.content, *clauses_of(fact.content))
    )
