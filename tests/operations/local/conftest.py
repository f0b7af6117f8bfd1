import pytest

from tests.instances import Instance


@pytest.fixture
def make_instance():
    """Makes instances that have not started yet, and removes them afterwards."""
    made = []

    def make(*arguments, **options):
        made.append(Instance(*arguments, **options))
        return made[-1]

    yield make
    for instance in reversed(made):
        instance.remove()
