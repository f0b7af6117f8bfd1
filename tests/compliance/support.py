import json

from tests.customer import run_jobs


def follow(customer, erasure):
    run_jobs()
    erasure = customer.get(f"/erasures/{erasure['id']}")
    assert erasure["state"] == "done", erasure
    return erasure


def erase(customer, **request):
    return follow(customer, customer.post("/erasures", 202, **request))


def receipt(customer, erasure):
    return customer.get(f"/erasures/{erasure['id']}/receipt")["receipt"]


def contents(customer, **query):
    return sorted(memory["content"] for memory in customer.all("/memories", **query))


def exported(customer, subject):
    response = customer.request("GET", f"/subjects/{subject}/export")
    assert response.status_code == 200, response.content
    return [json.loads(line) for line in b"".join(response.streaming_content).splitlines()]
