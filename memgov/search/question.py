"""A query's text, read for its terms, its meaning and its date."""

import math
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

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

_SERIAL = re.compile(r"\W*[a-z]+[-_]\d{3,}\W*")
_RECOUNTING = frozenset(tokens.terms(RECOUNTING))


@dataclass(frozen=True)
class Question:
    terms: list[str] = field(repr=False)
    space: Space
    vector: Vectors = field(repr=False)
    period: Period | None
    # Such as "what happened yesterday?", which every memory of the period answers.
    only_names_period: bool
    # Such as "zq-4471", which to a model is much the same as any other of its series.
    only_names_serial: bool = False

    @cached_property
    def familiarity(self) -> float:
        return math.sqrt(self.vector @ self.vector)


def read_question(text: str, space: Space, now: datetime) -> Question:
    [vector] = encode(space, [dates.without_relative_dates(text)])
    zone, folded = current_policy().zone, tokens.fold(text)
    period = dates.named_period(folded, today=now.astimezone(zone).date(), zone=zone)
    only_period = bool(period) and _RECOUNTING.issuperset(
        tokens.content_terms(dates.without_dates(folded))
    )
    if period and not only_period:
        period = Period(period.start, period.end + TOLD_WITHIN)
    terms = sorted(dict.fromkeys(tokens.terms(text)), key=tokens.is_identifier, reverse=True)
    only_serial = not period and bool(_SERIAL.fullmatch(folded))
    return Question(terms[:MAX_TERMS], space, vector, period, only_period, only_serial)
