"""What a replay saved and what it cost."""

from datetime import datetime
from typing import Any

import numpy as np
from django.db.models import IntegerField, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from memgov.insights.baselines import replay_baselines
from memgov.insights.replay import (
    History,
    Rows,
    Times,
    TooLittleHistoryError,
    moment,
    recorded_history,
)
from memgov.insights.sweeping import replay
from memgov.memories.models import DORMANT, Memory
from memgov.memories.policy.models import SETTINGS, Policy
from memgov.retention.models import Sweep
from memgov.retention.sweep.planner import Room

MOST_SWEEPS = 60


def kept_counts(history: History, gone_at: Times) -> list[int]:
    gone = np.searchsorted(np.sort(gone_at), history.sweeps, "right")
    return [written - int(count) for written, count in zip(history.written, gone, strict=True)]


def unmet(needs: Rows, gone_at: Times) -> Rows:
    """The needs that came after their memory had gone."""
    return np.compress(needs["at"] > gone_at[needs["place"]], needs)


def _outcome(name: str, history: History, gone_at: Times, needed: int) -> dict[str, Any]:
    missed, sizes = unmet(history.needs, gone_at), history.memories["bytes"]
    first_missed_at = missed["at"][np.unique(missed["place"], return_index=True)[1]]
    freed, kept = int(sizes[gone_at < np.inf].sum()), kept_counts(history, gone_at)
    return {
        "name": name,
        "kept": kept[-1],
        "bytes_saved": freed,
        "storage_saved": round(1 - kept[-1] / len(sizes), 4),
        "lost": len(first_missed_at),
        "regret": round(len(first_missed_at) / needed, 4),
        "missed_accesses": len(missed),
        "kept_by_sweep": kept,
        "lost_by_sweep": np.searchsorted(
            np.sort(first_missed_at), history.sweeps, "right"
        ).tolist(),
    }


def _unseen() -> dict[str, int]:
    purged = Sweep.objects.filter(dry_run=False).aggregate(
        count=Sum(Cast(KT("counts__purged"), IntegerField()), default=0)
    )
    return {"purged": purged["count"], "removed": Memory.objects.filter(state__in=DORMANT).count()}


def compare(candidate: Policy, current: Policy, room: Room, until: datetime) -> dict[str, Any]:
    """The candidate beside the current policy and the baselines, or why there is no telling."""
    try:
        with recorded_history(until, most_sweeps=MOST_SWEEPS) as history:
            fates = {"candidate": replay(history, candidate, room)}
            same = all(getattr(candidate, name) == getattr(current, name) for name in SETTINGS)
            fates["current"] = fates["candidate"] if same else replay(history, current, room)
    except TooLittleHistoryError as error:
        return error.report
    fates["keep_everything"] = np.full(len(history.memories), np.inf)
    fates |= replay_baselines(history, candidate, kept_counts(history, fates["candidate"]))
    needed = len(np.unique(history.needs["place"]))
    return {
        "enough_history": True,
        "basis": history.basis.value,
        "memories": len(history.memories),
        "needed": needed,
        "max_memories": room.max_memories,
        "sweeps": [moment(at).isoformat(timespec="seconds") for at in history.sweeps],
        "policies": [_outcome(name, history, fate, needed) for name, fate in fates.items()],
        "unseen": _unseen(),
    }
