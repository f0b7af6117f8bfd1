from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.support import Site
from tests.instances import Instance


@pytest.fixture(scope="package")
def _site():
    with Instance(environment={"MEMGOV_WEB_WORKERS": "2"}) as instance:
        yield Site(instance)


@pytest.fixture
def site(_site):
    """One instance serves nearly all of these tests, so it has to recover from every fault."""
    _site.wait_until_healthy()
    return _site


@pytest.fixture
def in_background():
    """Return a function that starts a call in another thread and returns its future."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit
