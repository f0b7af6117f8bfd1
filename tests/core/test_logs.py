import json
import logging
import uuid

import pytest
from django.test import Client

from memgov.api.v1 import memories
from memgov.core.logs import ContentFreeFormatter

# Concatenated, because a traceback quotes the lines of this file.
NAME = "quil" + "lon"


@pytest.fixture
def lines():
    written, handler = [], logging.Handler()
    handler.emit = lambda record: written.append(json.loads(ContentFreeFormatter().format(record)))
    logging.root.addHandler(handler)
    yield written
    logging.root.removeHandler(handler)


def test_a_request_is_logged_by_its_route_under_the_id_that_it_answers_with(acme, lines):
    response = acme.request("POST", f"/tasks/{NAME}/complete")
    [line] = lines
    assert line["request_id"] == response["X-Request-ID"]
    assert (line["method"], line["route"]) == ("POST", "api/v1/tasks/<path:name>/complete")
    assert (line["status"], line["tenant_id"]) == (200, acme.tenant.pk)
    assert NAME not in str(line)


def test_a_failure_shares_its_requests_id_and_leaves_out_its_message(acme, lines, monkeypatch):
    monkeypatch.setattr(memories, "complete_task", lambda name, **_: int(name))
    response = acme.request("POST", f"/tasks/{NAME}/complete")
    assert response.status_code == 500
    assert {line["request_id"] for line in lines} == {response["X-Request-ID"]}
    assert lines[0]["error"] == "ValueError"
    assert "test_logs.py" in lines[0]["trace"]
    assert NAME not in str(lines)


def test_a_given_id_is_kept_unless_it_could_be_a_name(lines):
    opaque = str(uuid.uuid4())
    for given, kept in ((opaque, True), (f"{NAME}-{opaque}", False)):
        response = Client().get(f"/api/v1/{NAME}?subject={NAME}", headers={"X-Request-ID": given})
        assert (response["X-Request-ID"] == given) is kept
    assert len(lines) == 2
    assert NAME not in str(lines)


def test_what_libraries_quote_is_left_out(lines):
    error = ValueError(NAME)
    logging.getLogger("celery.app.trace").error(
        "Task raised %(exc)s", {"exc": repr(error)}, exc_info=error, extra={"data": NAME}
    )
    logging.getLogger("gunicorn.error").warning(f"Invalid request from ip=::1: 'GET /{NAME}'")
    logging.getLogger("django.security.DisallowedHost").error(f"Invalid host {NAME}")
    assert len(lines) == 3
    assert NAME not in str(lines)
