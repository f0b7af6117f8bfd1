"""A query's text, read for its terms, its meaning and its date."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np

from memgov.policy.current import current_policy
from memgov.search import dates, tokens
from memgov.search.dates import Period
from memgov.search.embedding import Vectors
from memgov.search.models import Space
from memgov.search.spaces import encode
from memgov.search.words import RECOUNTING

# Each has one bit of a bigint.
MAX_TERMS = 63
# People tell of things a little after they happen.
TOLD_WITHIN = timedelta(days=3)

_RECOUNTING = frozenset(tokens.terms(RECOUNTING))


@dataclass(frozen=True)
class Question:
    terms: list[str] = field(repr=False)
    space: Space
    vector: Vectors = field(repr=False)
    familiarity: float
    period: Period | None
    # Such as "what happened yesterday?", which every memory of the period answers.
    only_names_period: bool


def read_question(text: str, space: Space, now: datetime) -> Question:
    zone, folded = current_policy().zone, tokens.fold(text)
    period = dates.named_period(folded, today=now.astimezone(zone).date(), zone=zone)
    only_period = bool(period) and _RECOUNTING.issuperset(
        tokens.content_terms(dates.without_dates(folded))
    )
    if period and not only_period:
        period = Period(period.start, period.end + TOLD_WITHIN)
    terms = sorted(dict.fromkeys(tokens.terms(text)), key=tokens.is_identifier, reverse=True)
    [vector] = encode(space, [text])
    familiarity = float(np.linalg.norm(vector))
    return Question(terms[:MAX_TERMS], space, vector, familiarity, period, only_period)
