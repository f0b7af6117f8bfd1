from django.utils import timezone

from memgov.memories.lookups import find_subject
from tests.customer import run_jobs


def number_of(customer, name):
    with customer.scope():
        return find_subject(name).pk


def record_request(officer, subject, **fields):
    """Record a request, and return its id."""
    defaults = {"regime": "gdpr", "received_at": timezone.localdate()}
    page = officer.post("request-new", subject=subject, **{**defaults, **fields})
    return page.context["erasure"].pk


def erase(officer, subject, **fields):
    request = record_request(officer, subject, **fields)
    officer.post("request-erase", request, confirmation="ERASE")
    run_jobs()
    return request
