"""What must hold on every route. Each test runs over the table in `routes.py`."""

import pytest
from django.db import connection, transaction
from django.http import QueryDict
from django.test import Client
from django.test.utils import CaptureQueriesContext

from memgov.accounts.members import ensure_user, set_role
from memgov.accounts.tenants import set_operator
from memgov.console import urls
from memgov.console.demo.content import SUBJECTS, SUPPORT, TRAVEL
from memgov.console.demo.load import load_demo
from memgov.memories.models import Memory
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.roles import Role
from tenants.scope import tenant_scope
from tests.console.routes import ANYONE, ROLES, ROUTES, address, patterns

each_route = pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.name)
each_page = pytest.mark.parametrize("route", [r for r in ROUTES if r.get], ids=lambda r: r.name)


def visitor(name):
    client = Client()
    if name != "stranger":
        user, is_new = ensure_user(f"{name}@roles.example.com")
        if is_new and name == "operator":
            set_operator(user=user, operator=True)
        elif is_new:
            slug, role = (TRAVEL.slug, name) if name in ROLES else (SUPPORT.slug, Role.OWNER)
            set_role(
                actor=Actor.system(Tenant.objects.get(slug=slug), "test"), user=user, role=role
            )
        client.force_login(user)
    return client


@pytest.fixture
def tenant(servers, request):
    """The demo is loaded once for as long as these tests follow each other."""
    if not Tenant.objects.filter(slug=TRAVEL.slug).exists():
        request.getfixturevalue("clean_database")
        load_demo()
    return Tenant.objects.get(slug=TRAVEL.slug)


def without_effect(send):
    with transaction.atomic():
        response = send()
        response.getvalue()
        transaction.set_rollback(True)
    return response


def verdict(response):
    if response.status_code == 302 and response.url.startswith("/accounts/login/"):
        return "sign in"
    return "allowed" if response.status_code in (200, 302) else response.status_code


def expected(route, name, allowed):
    if name in allowed:
        return "allowed"
    if name == "stranger":
        return "sign in"
    return 403 if name in ROLES and (route.get | route.post) & ROLES else 404


def secrets_on(url, query, tenant, name):
    """Return the subjects and the beginnings of memories that this visitor sees."""
    with tenant_scope(tenant):
        texts = Memory.objects.values_list("content", flat=True)
        secrets = {text[:24] for text in texts} | set(SUBJECTS)
    page = visitor(name).get(url, query).getvalue().decode()
    return {secret for secret in secrets if secret in page}


def test_every_route_is_in_the_table():
    assert sorted(name for name, _ in patterns(urls.urlpatterns)) == sorted(r.name for r in ROUTES)


@each_route
def test_each_role_an_outsider_and_a_stranger_get_what_the_table_says(tenant, route):
    url = address(route, tenant)
    for name in sorted(ANYONE):
        client = visitor(name)
        for method, allowed in {"get": route.get, "post": route.post}.items():
            data = route.data if method == "post" else None
            got = verdict(without_effect(lambda: getattr(client, method)(url, data)))  # noqa: B023
            if allowed:
                assert got == expected(route, name, allowed), (name, method)
            else:
                assert got != "allowed", (name, method)


@each_page
def test_a_page_takes_as_many_queries_for_many_rows_as_for_few(tenant, route):
    client, url = visitor("owner" if "owner" in route.get else "operator"), address(route, tenant)
    counts = []
    for rows in (25, 25, 250):
        with CaptureQueriesContext(connection) as queries:
            client.get(url, {"per_page": rows})
        counts.append(len(queries))
    # The first request also fills the session and the policy's cache.
    # An erasure's preview counts each store, and a memory's page plans up to four sweeps.
    assert counts[1] == counts[2] <= (110 if route.name in ("memory", "request-erase") else 70)


@each_page
def test_auditors_analysts_and_operators_see_no_content_and_no_subject(tenant, route):
    for name in ("auditor", "analyst", "operator"):
        for query in ({"per_page": 250}, {"export": "csv"}):
            assert not secrets_on(address(route, tenant), query, tenant, name)


@pytest.mark.parametrize("query", [{"per_page": 250}, {"export": "csv"}])
def test_the_same_check_finds_content_and_subjects_on_an_owners_page(tenant, query):
    [route] = [route for route in ROUTES if route.name == "memories"]
    found = secrets_on(address(route, tenant), query, tenant, "owner")
    assert found & set(SUBJECTS)
    assert found - set(SUBJECTS)


@each_page
def test_nonsense_in_the_query_is_no_server_error(tenant, route, monkeypatch):
    client = visitor("owner" if "owner" in route.get else "operator")
    url, read = address(route, tenant), set()
    lookup = QueryDict.__getitem__
    with monkeypatch.context() as patch:
        patch.setattr(QueryDict, "__getitem__", lambda q, name: read.add(name) or lookup(q, name))
        patch.setattr(QueryDict, "__contains__", lambda q, name: read.add(name), raising=False)
        patch.setattr(QueryDict, "getlist", lambda q, name, default=None: read.add(name) or [])
        client.get(url, {"unknown": "1"})
    # One at a time, since the first bad parameter may keep the page from reading the others.
    for name in read:
        for value in ("\0<b>", "-1", "9" * 30):
            assert client.get(url, {name: value}).status_code < 500, (name, value)


@each_page
def test_a_list_sorts_by_each_of_its_columns_and_exports_no_markup(tenant, route):
    client, url = visitor("owner" if "owner" in route.get else "operator"), address(route, tenant)
    page = client.get(url)
    assert page.status_code in (200, 302)
    table = getattr(page, "context_data", {}).get("table")
    for column in (c for c in getattr(table, "columns", ()) if c.orderable):
        assert client.get(url, {"sort": f"-{column.name}"}).status_code == 200
    if table and getattr(page.context_data["view"], "exportable", False):
        assert b"</" not in client.get(url, {"export": "csv"}).getvalue()


def test_loading_the_demo_again_changes_nothing_and_returns_the_same_sign_in(tenant):
    sign_in = load_demo()
    assert Tenant.objects.get(pk=tenant.pk).audit_sequence == tenant.audit_sequence
    client = Client()
    form = {"login": sign_in["email"], "password": sign_in["password"]}
    page = client.post("/accounts/login/", form, follow=True).text
    assert TRAVEL.name in page
    assert SUPPORT.name in page
    assert "/operator/" in page
    key = {"Authorization": f"Bearer {sign_in['api_key']}"}
    assert client.get("/api/v1/queue", headers=key).json()["results"]
