"""The exact number of SQL statements on the busiest paths.

When a change adds or saves a statement on purpose, change the number here.
BEGIN and COMMIT are not counted, and an `executemany` counts once.
"""

import re
from contextlib import contextmanager

import pytest
from django.db import connection

from tests.search.support import EVERYDAY, store


@contextmanager
def exactly(budget):
    """Fail, listing the statements, unless the block runs exactly this many."""
    statements = []

    def note(execute, sql, *arguments):
        statements.append(re.sub(r'^SELECT ".*? FROM "', 'SELECT … FROM "', " ".join(sql.split())))
        return execute(sql, *arguments)

    with connection.execute_wrapper(note):
        yield
    listing = "\n".join(f"{n:3}. {sql[:240]}" for n, sql in enumerate(statements, 1))
    assert len(statements) == budget, f"{len(statements)} statements, not {budget}:\n{listing}"


@pytest.fixture
def warm(clock, acme):
    """A tenant whose policy and index are cached, and whose key's last use is already recorded."""
    store(acme, EVERYDAY, conversation="chat")
    acme.search("cello", subject="ada")
    return acme


@pytest.mark.parametrize("limit", [1, 10])
def test_a_warm_search(warm, limit):
    with exactly(8):
        results = warm.search("cello, cats and cars", subject="ada", limit=limit)["results"]
    assert (len(results) > 1) == (limit > 1)
    assert results


def test_a_write(warm):
    with exactly(20):
        warm.remember("I live in Tartu", 201, subject="ada")


def test_a_warm_context(warm):
    with exactly(16):
        context = warm.post("/context", query="cello", subject="ada", conversation="chat")
    assert "Plays the cello on Sundays" in context["text"]
