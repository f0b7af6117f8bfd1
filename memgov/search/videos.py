"""Scores a video's memories by both what it shows and what is said in it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from memgov.memories.policy.models import current_policy
from memgov.search.query import Hit


def video_score(visual_weight: float, visual: float, speech: float) -> float:
    return visual_weight * visual + (1 - visual_weight) * speech


def _track(hit: Hit) -> tuple[str, bool] | None:
    """Return the video that a hit was read from, if any, and whether from its speech."""
    about = hit.memory.metadata.get("media") if hit.memory.is_from_file else None
    if isinstance(about, dict) and about.get("kind") == "video":
        return str(about.get("id")), about.get("source") == "speech"
    return None


def weigh_videos(hits: list[Hit]) -> list[Hit]:
    """Combine each hit in a video with the best hit in that video's other track."""
    tracks: Sequence[tuple[str, bool] | None] = list(map(_track, hits))
    if not any(tracks):
        return hits
    best: dict[tuple[str, bool] | None, float] = defaultdict(float)
    for hit, track in zip(hits, tracks, strict=True):
        best[track] = max(best[track], hit.relevance)

    def weighed(hit: Hit, track: tuple[str, bool] | None) -> Hit:
        if track is None or not hit.relevance:
            return hit
        video, is_speech = track
        own, other = hit.relevance, best[video, not is_speech]
        visual, speech = (other, own) if is_speech else (own, other)
        relevance = video_score(current_policy().visual_weight, visual, speech)
        old, factor = hit.explanation, relevance / own
        explanation = replace(
            old, factors={**old.factors, "video": factor}, score=old.score * factor
        )
        return replace(hit, relevance=relevance, explanation=explanation)

    return sorted(map(weighed, hits, tracks), key=lambda hit: -hit.explanation.score)
