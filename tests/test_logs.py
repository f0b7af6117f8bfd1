import logging

from django.test import RequestFactory
from django.urls import resolve

from memgov.logs import ContentFreeFormatter


def test_neither_an_exceptions_message_nor_a_requests_path_reaches_a_log(caplog):
    name = "quil" + "lon"
    request = RequestFactory().post(f"/api/v1/tasks/{name}/complete")
    request.resolver_match = resolve(request.path)
    try:
        int(name)
    except ValueError:
        extra = {"request": request, "status_code": 500}
        logging.getLogger("memgov").exception("Failed: %s", request.path, extra=extra)
    (record,) = caplog.records
    record.exc_text = None

    line = ContentFreeFormatter().format(record)

    assert "500 POST api/v1/tasks/<path:name>/complete" in line
    assert line.endswith("ValueError")
    assert name not in line
