"""Finds files by a picture, by words, or by both."""

from base64 import b64decode
from collections import defaultdict
from dataclasses import dataclass, replace
from uuid import UUID

import numpy as np
from django.conf import settings
from django.utils import timezone

from memgov.media import sandbox
from memgov.media.files import files_of
from memgov.media.models import Kind, MediaFile, MediaLink, Preview
from memgov.memories.models import SEARCHED, Memory
from memgov.memories.policy.models import current_policy
from memgov.memories.usage import record_recall
from memgov.memories.visibility import check_subject, load_memories
from memgov.search.filters import Filter, Owners
from memgov.search.pipeline import search
from memgov.search.query import MAX_LIMIT, SearchQuery
from memgov.search.videos import video_score
from memgov.text.bert import Floats
from tenants.actors import Actor
from tenants.scope import tenant_scope

# Below this cosine, DINOv2's vectors of two pictures have nothing in common.
MIN_SIMILARITY = 0.25
# CLIP's cosines of words and a picture lie in a narrow band. These count as 0 and as 1.
CLIP_UNRELATED, CLIP_CERTAIN = 0.22, 0.35


@dataclass(frozen=True)
class FileHit:
    file: MediaFile
    # Its memory that matched the words best, or else its first.
    memory: Memory
    score: float
    visual: float
    words: float


def _vector(encoded: str) -> Floats:
    return np.frombuffer(b64decode(encoded), "<f2").astype(np.float32)


def _similarities(files: list[UUID], wanted: Floats) -> dict[UUID, float]:
    """Compare in this process: the vectors are encrypted, so the database learns nothing."""
    best: dict[UUID, float] = defaultdict(float)
    previews = Preview.objects.filter(file__in=files, vector__isnull=False)
    for file, vector in previews.values_list("file", "vector"):
        best[file] = min(1.0, max(best[file], float(_vector(str(vector)) @ wanted)))
    return {file: cosine for file, cosine in best.items() if cosine >= MIN_SIMILARITY}


def _likeness_to_words(files: list[UUID], wanted: Floats) -> dict[UUID, float]:
    """Score the files that the present CLIP model has seen, each by its closest picture."""
    best: dict[UUID, float] = {}
    previews = Preview.objects.filter(file__in=files, clip_vector__isnull=False)
    for file, stored in previews.values_list("file", "clip_vector"):
        model, _, vector = str(stored).rpartition(" ")
        cosine = float(_vector(vector) @ wanted) if model == settings.MEMGOV_CLIP_MODEL else 0
        if (score := (cosine - CLIP_UNRELATED) / (CLIP_CERTAIN - CLIP_UNRELATED)) > 0:
            best[file] = min(1.0, max(best.get(file, 0), score))
    return best


def search_files(
    *, actor: Actor, query: SearchQuery, picture: bytes | None
) -> tuple[UUID, list[FileHit]]:
    """Return the recall's id and the best files. The picture is not kept."""
    check_subject(actor, query.subject)
    wanted = described = None
    if picture is not None:
        sandbox.require_extra()
        wanted = _vector(sandbox.vector_of(picture))
    elif settings.MEMGOV_CLIP_MODEL and query.text:
        sandbox.require_extra()
        described = _vector(sandbox.vector_of_words(query.text))
    with tenant_scope(actor.tenant):
        wide = replace(query, limit=MAX_LIMIT, states=SEARCHED)
        hits = search(actor=actor, query=wide, expand=None, record=False).hits if query.text else []
        owners = Owners.named_in(query)
        allowed = Filter.of(actor, query, owners, SEARCHED).all()
        links = MediaLink.objects.filter(memory__in=allowed, file__in=files_of(actor))
        file_of = dict(links.order_by("-number").values_list("memory", "file"))
        shown, words = {file: memory for memory, file in file_of.items()}, dict[UUID, float]()
        for hit in hits:
            if (file := file_of.get(hit.memory.pk)) and file not in words:
                shown[file], words[file] = hit.memory.pk, hit.relevance
        visual = {} if wanted is None else _similarities(list(shown), wanted)
        if described is not None:
            visual = _likeness_to_words(list(shown), described)
        files = MediaFile.objects.in_bulk([*words, *visual])
        weight = current_policy().visual_weight

        def score(pk: UUID) -> float:
            seen, said = visual.get(pk, 0), words.get(pk, 0)
            if wanted is not None and (query.text or files[pk].kind == Kind.VIDEO):
                return video_score(weight, seen, said)
            # A video's memories have been weighed already.
            return max(said, seen * (weight if files[pk].kind == Kind.VIDEO else 1))

        best = sorted(files, key=score, reverse=True)[: query.limit]
        memories = load_memories(actor, [shown[pk] for pk in best])
        found = [
            FileHit(files[pk], memories[shown[pk]], score(pk), visual.get(pk, 0), words.get(pk, 0))
            for pk in best
            if shown[pk] in memories
        ]
        ids, now = [hit.memory.pk for hit in found], timezone.now()
        return record_recall(
            actor=actor, subject_id=owners.subject_id, memory_ids=ids, at=now
        ), found
