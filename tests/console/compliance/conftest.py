import pytest

from tests.console.support import Member


@pytest.fixture
def officer(acme):
    return Member(acme, "compliance_officer")


@pytest.fixture
def auditor(acme):
    return Member(acme, "auditor")
