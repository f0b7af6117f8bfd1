"""A tenant as its own programs see it: through the HTTP API."""

import json
from dataclasses import dataclass
from datetime import timedelta

from django.test import Client
from django.utils import timezone

from memgov.accounts.keys import create_key
from memgov.accounts.members import ensure_user, set_role
from memgov.accounts.tenants import create_tenant
from memgov.audit.models import Event
from memgov.core.jobs.models import UNFINISHED, Job
from memgov.core.jobs.runner import run_job
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.roles import Scope
from tenants.scope import tenant_scope


def ago(**span):
    return (timezone.now() - timedelta(**span)).isoformat()


def ahead(**span):
    return (timezone.now() + timedelta(**span)).isoformat()


def run_jobs():
    """Do here what a worker would, until every job has finished."""
    for _ in range(200):
        waiting = list(Job.objects.filter(state__in=UNFINISHED).order_by("created_at", "id"))
        if not waiting:
            return
        for job in waiting:
            run_job(job.pk)
    raise AssertionError(f"Jobs never finished: {[(job.kind, job.error) for job in waiting]}")


@dataclass
class Customer:
    slug: str
    secret: str

    @classmethod
    def create(cls, slug, **options):
        actor = Actor.system(create_tenant(slug=slug, **options), "test")
        return cls(slug, create_key(actor=actor, name="test", scopes=Scope.values)[1])

    @property
    def tenant(self):
        return Tenant.objects.select_related("plan").get(slug=self.slug)

    @property
    def actor(self):
        return Actor.system(self.tenant, "test")

    def scope(self):
        return tenant_scope(self.tenant)

    def with_key(self, scopes=("read", "write"), **options):
        """The same tenant through another key, such as one with `agent=` or `subject=`."""
        secret = create_key(actor=self.actor, name="another", scopes=scopes, **options)[1]
        return Customer(self.slug, secret)

    def member(self, email, role):
        user, _ = ensure_user(email)
        set_role(actor=self.actor, user=user, role=role)
        return user

    def request(self, method, path, body=None, *, query=None, headers=None):
        return Client().generic(
            method,
            path if path.startswith("http") else f"/api/v1{path}",
            body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body),
            content_type="application/json",
            query_params=query,
            headers={"Authorization": f"Bearer {self.secret}", **(headers or {})},
        )

    def call(self, method, path, body=None, *, status=None, **options):
        """The answer's JSON, after checking that it has this status, or else any success."""
        response = self.request(method, path, body, **options)
        expected = [status] if status else [200, 201, 202]
        assert response.status_code in expected, (response.status_code, response.content)
        return response.json()

    def get(self, path, status=None, **query):
        return self.call("GET", path, query=query or None, status=status)

    def post(self, path, status=None, **body):
        return self.call("POST", path, body, status=status)

    def patch(self, path, status=None, **body):
        return self.call("PATCH", path, body, status=status)

    def all(self, path, **query):
        page = self.get(path, **{"limit": 500, **query})
        results = page["results"]
        while page["next"]:
            page = self.get(page["next"])
            results += page["results"]
        return results

    def remember(self, content, status=None, **fields):
        return self.post("/memories", status, content=content, **fields)

    def remember_many(self, count, prefix="note", **fields):
        memories = [{"content": f"{prefix} {number}", **fields} for number in range(count)]
        return self.post("/memories/batch", memories=memories)["results"]

    def read(self, memory, status=None):
        return self.get(f"/memories/{memory['id']}", status)

    def act(self, memory, action, status=None, **body):
        return self.post(f"/memories/{memory['id']}/{action}", status, **body)

    def search(self, query, **options):
        return self.post("/search", query=query, **options)

    def found(self, query, **options):
        return [result["id"] for result in self.search(query, **options)["results"]]

    def set_policy(self, **changes):
        return self.patch("/policy", **changes)

    def sweep(self, **options):
        started = self.post("/sweeps", 202, **options)
        run_jobs()
        sweep = self.get(f"/sweeps/{started['id']}")
        assert sweep["state"] == "done", sweep
        return sweep

    def events(self, **filters):
        with self.scope():
            return list(Event.objects.filter(**filters).order_by("sequence"))
