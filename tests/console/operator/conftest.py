import pytest
from django.test import Client
from django.urls import reverse

from memgov.accounts.members import ensure_user
from memgov.accounts.tenants import set_operator
from tests.console.support import Member


class Operator(Member):
    def __init__(self):
        self.user, _ = ensure_user("operator@example.com")
        set_operator(user=self.user, operator=True)
        self.client = Client()
        self.client.force_login(self.user)

    def url(self, route, *args):
        return reverse(f"console:operator-{'tenants' if route == 'overview' else route}", args=args)


@pytest.fixture
def operator(clean_database):
    return Operator()
