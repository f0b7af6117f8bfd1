import pytest

from tests.ingest.extraction.support import Chat


@pytest.fixture(params=["extract", "mem0"])
def chat(request, acme):
    return Chat(acme, request.param)
