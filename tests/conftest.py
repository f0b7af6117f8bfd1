from datetime import UTC, datetime

import pytest
import time_machine
from django.utils import translation

from tests.customer import Customer

pytest_plugins = ["tests.servers"]


@pytest.fixture(autouse=True)
def _default_language():
    """A request's language stays active in its thread, where the next test would get it."""
    yield
    translation.deactivate()


@pytest.fixture
def outsider(clean_database):
    return Customer.create("outsider")


@pytest.fixture
def acme(outsider):
    """A tenant with a key of every scope. There is always another tenant beside it."""
    return Customer.create("acme", max_memories=100)


@pytest.fixture
def clock():
    """Time stands still at noon, until `clock.shift(timedelta(...))`. Ask for it before `acme`."""
    with time_machine.travel(datetime(2027, 3, 1, 12, tzinfo=UTC), tick=False) as traveller:
        yield traveller
