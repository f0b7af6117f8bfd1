"""Works out a subject's interests and their daily snapshots.

Both come from the memories that the reader may see, each time that they are read. So an imported
history has snapshots at once, and an erased memory leaves no trace in any.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any
from uuid import UUID

import numpy as np
from django.db.models import BinaryField, Exists, Func, OuterRef, Q, QuerySet
from django.utils import timezone

from memgov.knowledge.profiles import drift
from memgov.knowledge.profiles.clusters import MIN_SIZE, cluster
from memgov.knowledge.profiles.labels import labels_for
from memgov.knowledge.topics import Topic, find_topics
from memgov.memories.models import SEARCHED, Memory, Mention, Subject
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import accessible_to
from memgov.search.embedding import Vectors
from memgov.search.embedding.vectors import serving_model
from memgov.search.index import nearest
from memgov.search.index.arrays import Array, Rows
from memgov.search.index.cache import load_indexes
from memgov.search.models import Tier
from memgov.text.analysis import Analysis
from tenants.actors import Actor

MAX_MEMORIES = 20_000
MAX_INTERESTS = 12
# A label comes from this many of an interest's memories.
SAMPLED = 12
NEAR_COPY_FROM = 0.75
HALF_LIFE_DAYS = 7
HISTORY_DAYS = 365
# An interest is special if this share of its memories is, since the rest then tell the same.
SPECIAL_SHARE = 0.35
# An interest rises or fades when its share of the memories moves by this much.
MIN_SHARE_CHANGE = 0.2

_KEY = Func("id", function="uuid_send", output_field=BinaryField())


@dataclass(frozen=True)
class Interest:
    label: str = field(repr=False)
    # The weights of a profile's interests sum to 1.
    weight: float
    # The most typical first.
    memories: Sequence[UUID]
    # Those from which the label comes.
    sources: Sequence[UUID]
    # The day of each memory, as an ordinal.
    days: Array

    def document(self) -> dict[str, Any]:
        memories = list(map(str, self.memories))
        return {"label": self.label, "weight": round(self.weight, 4), "memories": memories}


@dataclass(frozen=True)
class Snapshot:
    day: date
    similarity: float | None
    drifted: bool
    rising: Sequence[str] = field(repr=False)
    fading: Sequence[str] = field(repr=False)


@dataclass(frozen=True)
class Profile:
    # The strongest first.
    interests: Sequence[Interest] = ()
    # Of each memory that counts.
    vectors: Vectors = field(default_factory=lambda: np.empty((0, 0), np.float32), repr=False)
    days: Array = field(default_factory=lambda: np.empty(0, int))
    latest: UUID | None = None

    def history(self, length: int = HISTORY_DAYS) -> list[Snapshot]:
        """Return a snapshot for each of the last days, from the first memory's on."""
        if not len(self.days):
            return []
        today = local_day(timezone.now()).toordinal()
        first = max(int(self.days.min()), today - length + 1)
        return list(map(self._snapshot, drift.readings(self.vectors, self.days, first, today)))

    @cached_property
    def _sorted_days(self) -> list[Array]:
        return [np.sort(days) for days in (self.days, *(each.days for each in self.interests))]

    def _snapshot(self, reading: drift.Reading) -> Snapshot:
        edges = drift.windows(reading.day)
        total, *counts = (np.diff(d.searchsorted(edges, side="right")) for d in self._sorted_days)
        changes = {
            interest.label: float(np.diff(count / total)[0])
            for interest, count in zip(self.interests, counts, strict=True)
            if total.min() >= MIN_SIZE
        }
        moved = sorted(changes, key=lambda label: -abs(changes[label]))
        return Snapshot(
            date.fromordinal(reading.day),
            reading.similarity,
            reading.drifted,
            rising=[label for label in moved if changes[label] >= MIN_SHARE_CHANGE],
            fading=[label for label in moved if changes[label] <= -MIN_SHARE_CHANGE],
        )


def local_day(at: datetime) -> date:
    return at.astimezone(current_policy().zone).date()


def is_profiled(subject: Subject) -> bool:
    return current_policy().profiling and subject.profiling and not subject.restricted


def _own_interests(actor: Actor, subject: Subject) -> QuerySet[Memory]:
    """Query the memories that can tell of an interest: none about others, doubted or secret."""
    return accessible_to(actor).filter(
        ~Exists(Mention.objects.filter(memory=OuterRef("pk")).exclude(subject=subject)),
        ~Q(topics__overlap=[Topic.CONFIDENTIAL.label, Topic.SMALL_TALK.label]),
        subject=subject,
        state__in=SEARCHED,
        restricted=False,
        confidence__gte=current_policy().verify_below,
    )


def _sample(rows: Rows, vectors: Vectors) -> Rows:
    """Pick typical rows, and near-copies of another only if there are too few."""
    spread = rows[:: max(1, len(rows) // (6 * SAMPLED))]
    is_copy = np.triu(vectors[spread] @ vectors[spread].T, 1).max(axis=0) >= NEAR_COPY_FROM
    picked: Rows = spread[is_copy.argsort(kind="stable")]
    return picked[: min(SAMPLED, max(MIN_SIZE, int(np.sum(~is_copy))))]


def _read_samples(ids: Sequence[UUID]) -> dict[UUID, tuple[str, list[int]]]:
    """Return each memory's text and topics. One that the worker has yet to read is read here."""
    fields = ("pk", "content", "attribute", "external_id", "topics")
    rows = Memory.objects.filter(pk__in=ids).values_list(*fields)
    return {
        pk: (
            content,
            topics or find_topics(Analysis(content), attribute or "", external_id or "").topics,
        )
        for pk, content, attribute, external_id, topics in rows
    }


def profile_of(actor: Actor, subject: Subject, without: Sequence[UUID] = ()) -> Profile:
    """Infer the interests of a subject from what the actor may see, apart from some memories."""
    if not (is_profiled(subject) and (model := serving_model())):
        return Profile()
    index = next(iter(load_indexes([subject.pk], model, [Tier.FULL]).values()), None)
    if index is None:
        return Profile()
    memories = _own_interests(actor, subject).exclude(pk__in=without)
    is_special = Q(topics__contains=[Topic.SPECIAL.label])
    found = memories.annotate(is_special=is_special, key=_KEY)
    known = {key: rest for key, *rest in found.values_list("key", "reference_count", "is_special")}
    keys = index.key.tolist()
    by_time = np.lexsort((index.key.view("S16"), index.stated_at)).tolist()
    rows = np.array([row for row in by_time if keys[row] in known][-MAX_MEMORIES:], np.intp)
    if not len(rows):
        return Profile()
    uses, special = np.array([known[keys[row]] for row in rows.tolist()]).T
    times = index.stated_at[rows]
    strength = 0.5 ** ((times.max() - times) / 86_400 / HALF_LIFE_DAYS) * (1 + np.log1p(uses))
    ids = [UUID(bytes=keys[row]) for row in rows.tolist()]
    return _infer(ids, nearest.vectors_of(index, rows), _ordinals(times), strength, special > 0)


def _ordinals(times: Array) -> Array:
    """Return the local day of each timestamp. All offsets are multiples of a quarter of an hour."""
    quarters, inverse = np.unique_inverse(times // 900)
    zone = current_policy().zone
    days = [datetime.fromtimestamp(900 * each, zone).toordinal() for each in quarters.tolist()]
    ordinals: Array = np.array(days)[inverse]
    return ordinals


def _infer(
    ids: Sequence[UUID], vectors: Vectors, days: Array, strength: Array, is_special: Array
) -> Profile:
    unwanted = {Topic.CONFIDENTIAL.label, Topic.SMALL_TALK.label}
    left_out = np.zeros(len(ids), bool)
    if not current_policy().profile_special_categories:
        unwanted.add(Topic.SPECIAL.label)
        left_out = is_special.copy()

    clusters = cluster(vectors)
    for rows in clusters:
        left_out[rows] |= left_out[rows].mean() >= SPECIAL_SHARE
    clusters = [kept for rows in clusters if len(kept := rows[~left_out[rows]]) >= MIN_SIZE]
    # By lasting size as well, so that the history can name what has faded.
    clusters.sort(key=lambda rows: -strength[rows].sum() / strength.sum() - len(rows) / len(ids))
    clusters = clusters[:MAX_INTERESTS]

    samples = [[ids[row] for row in _sample(rows, vectors)] for rows in clusters]
    read = _read_samples([pk for sample in samples for pk in sample])
    for rows, sample in zip(clusters, samples, strict=True):
        fit = [pk for pk in sample if pk in read and unwanted.isdisjoint(read[pk][1])]
        left_out[rows] |= len(fit) <= (1 - SPECIAL_SHARE) * len(sample)
        sample[:] = [] if left_out[rows].all() else fit
    labels = labels_for([[read[pk][0] for pk in sample] for sample in samples])

    named: dict[str, tuple[Rows, list[UUID]]] = {}
    for label, rows, sample in zip(labels, clusters, samples, strict=True):
        if label:
            earlier, sources = named.get(label, (rows[:0], []))
            named[label] = np.concatenate([earlier, rows]), [*sources, *sample]
    total = math.fsum(strength[rows].sum() for rows, _ in named.values()) or 1.0
    interests = [
        Interest(label, strength[rows].sum() / total, [ids[r] for r in rows], sources, days[rows])
        for label, (rows, sources) in named.items()
    ]
    interests.sort(key=lambda interest: -interest.weight)
    return Profile(interests, vectors[~left_out], days[~left_out], ids[-1])
