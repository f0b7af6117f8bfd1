import pytest


@pytest.fixture
def roomy(outsider):
    return type(outsider).create("roomy", max_memories=5000)
