"""The numbers by which a process tells what has changed in an owner's entries.

Each new entry moves its owner's stamp on by a random step, and keeps that stamp as its own. Any
other change draws the owner's stamp anew. So a stamp a little past a known one means that entries
were only added, and which. The steps are random because a rollback or a restore frees stamps, and
other entries must not take the same ones.
"""

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence

from tenants import binary

LONGEST_STEP = 2**22
# A stamp that is drawn anew falls this near to the last once in 2²⁸ times.
NEAR = 2**34

_DRAWN = "(random() * 2 ^ 62)::bigint"
_ADD = f"""
WITH added (owner, growth, span) AS (
    SELECT * FROM unnest(%(owners)b::bigint[], %(growths)b::bigint[], %(spans)b::bigint[])
)
INSERT INTO search_corpus AS corpus (tenant_id, owner, size, stamp)
SELECT %(tenant)s, owner, growth, {_DRAWN} FROM added
ON CONFLICT (owner, tenant_id) DO UPDATE SET size = corpus.size + excluded.size,
    stamp = corpus.stamp + (SELECT span FROM added WHERE added.owner = excluded.owner)
RETURNING owner, stamp
"""
_REDRAW = f"""
MERGE INTO search_corpus corpus
USING unnest(%(owners)b::bigint[], %(growths)b::bigint[]) changed (owner, growth)
ON corpus.owner = changed.owner AND corpus.tenant_id = %(tenant)s
WHEN MATCHED AND size + growth = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET size = size + growth, stamp = {_DRAWN}
"""


def _by_owner(growths: Mapping[int, int]) -> dict[str, list[int]]:
    return {
        "owners": list(growths),
        "growths": list(growths.values()),
    }


def for_new_entries(owners: Sequence[int]) -> list[int]:
    """A stamp for each entry, given its owner."""
    growths, spans, offsets = Counter(owners), Counter[int](), []
    for owner in owners:
        spans[owner] += 1 + secrets.randbelow(LONGEST_STEP)
        offsets.append(spans[owner])
    params = {**_by_owner(growths), "spans": [spans[owner] for owner in growths]}
    last = dict(binary.fetch(_ADD, params, prepare=False))
    return [last[o] - spans[o] + offset for o, offset in zip(owners, offsets, strict=True)]


def note_departures(growths: Mapping[int, int]) -> None:
    """For each owner that had entries moved or removed, by how many they grew: 0 or less."""
    if growths:
        binary.execute(_REDRAW, _by_owner(growths))
