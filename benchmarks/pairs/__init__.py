"""Model-labelled pairs of statements, and what the built-in detector makes of them."""

import csv
from collections import Counter
from importlib.resources import files

HALVES = ("tuning", "held_out")


def pairs_of(half: str) -> list[dict[str, str]]:
    lines = files(__package__).joinpath(f"{half}.tsv").read_text("utf-8").splitlines()
    return list(csv.DictReader(lines, delimiter="\t"))


def outcomes(actor, half: str) -> Counter[tuple[str, str]]:
    """Write each pair for a subject of its own, ten days apart, and count (label, outcome).

    Nothing is protected, so no guard hides a wrong decision.
    """
    from datetime import timedelta

    from django.utils import timezone

    from memgov.ingest.write import write_memories
    from memgov.knowledge.models import Conflict
    from tenants.scope import tenant_scope

    pairs = pairs_of(half)

    def write(side: str, days: int) -> list:
        shared = {"created_at": timezone.now() - timedelta(days), "protected": False}
        drafts = [
            {"content": pair[side], "subject": f"{half}-{number}", **shared}
            for number, pair in enumerate(pairs)
        ]
        return [each.memory_id for each in write_memories(actor=actor, drafts=drafts)]

    earlier, later = write("earlier", 10), write("later", 0)
    with tenant_scope(actor.tenant):
        found = {c.older_id: "superseded" if c.outcome else "asked" for c in Conflict.objects.all()}
    return Counter(
        (pair["label"], "merged" if first == second else found.get(first, "kept"))
        for pair, first, second in zip(pairs, earlier, later, strict=True)
    )
