"""How many repeats and conflicts the built-in path finds, and what it gets wrong.

python -m benchmarks.pairs
"""

from benchmarks.instance import django_on_fresh_servers
from benchmarks.pairs import HALVES, outcomes

with django_on_fresh_servers():
    from memgov.accounts.tenants import create_tenant
    from tenants.actors import Actor

    actor = Actor.system(create_tenant(slug="pairs"), "benchmark")
    for half in HALVES:
        counts = outcomes(actor, half)
        for label in ("repeat", "conflict", "related"):
            ends = ("merged", "superseded", "asked", "kept")
            print(f"{half}, {label}:", ", ".join(f"{counts[label, end]} {end}" for end in ends))
