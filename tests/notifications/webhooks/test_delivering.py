import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from standardwebhooks import WebhookVerificationError

from memgov.notifications.webhooks import delivery
from memgov.notifications.webhooks.delivery import RETRY_DELAYS, deliver, trim_log
from tests.instances import Instance
from tests.notifications.webhooks.receiver import Receiver
from tests.operations.local.support import call, eventually, new_key


def log(acme, hook):
    return acme.all(f"/webhooks/{hook['id']}/deliveries")


def send_test(acme, hook):
    acme.post(f"/webhooks/{hook['id']}/test")
    deliver(acme.tenant)
    return log(acme, hook)[0]


def test_a_failure_is_retried_with_growing_delays_under_one_id_and_then_fails(
    clock, acme, hook, receiver
):
    receiver.status = 500
    delivery = send_test(acme, hook)
    for attempts, pause in enumerate(RETRY_DELAYS, 1):
        clock.shift(pause * 0.85)
        deliver(acme.tenant)
        assert len(receiver.requests) == attempts
        clock.shift(pause * 0.15)
        deliver(acme.tenant)
    (ended,) = log(acme, hook)
    assert (ended["state"], ended["attempts"], ended["status"]) == ("failed", 10, 500)

    receiver.status = 200
    acme.post(f"/webhooks/{hook['id']}/deliveries/{delivery['id']}/retry")
    deliver(acme.tenant)
    assert log(acme, hook)[0]["state"] == "delivered"
    assert {headers["webhook-id"] for headers, _ in receiver.requests} == {delivery["id"]}


@pytest.mark.parametrize(
    ("header", "hours"),
    [("7200", 2), ("Mon, 01 Mar 2027 15:00:00 GMT", 3), ("9" * 400, 24)],
    ids=["seconds", "date", "huge"],
)
def test_retry_after_is_obeyed_for_up_to_a_day(clock, acme, hook, receiver, header, hours):
    receiver.status, receiver.retry_after = 429, header
    send_test(acme, hook)
    receiver.status = 204
    clock.shift(timedelta(hours=hours, seconds=-1))
    send_test(acme, hook)
    assert len(receiver.requests) == 1
    clock.shift(1)
    deliver(acme.tenant)
    assert len(receiver.requests) == 3


def test_a_redirect_is_not_followed(acme, hook, receiver):
    receiver.status = 307
    assert send_test(acme, hook)["failure"] == "redirect"
    assert receiver.connections == 1


def test_a_receiver_that_is_gone_switches_its_webhook_off(acme, hook, receiver):
    receiver.status = 410
    send_test(acme, hook)
    assert not acme.get(f"/webhooks/{hook['id']}")["enabled"]


def test_a_slow_response_times_out_and_its_webhook_cools_down(acme, hook, receiver, monkeypatch):
    monkeypatch.setattr(delivery, "TIMEOUT_SECONDS", 0.3)
    receiver.trickles = True
    assert send_test(acme, hook)["failure"] == "timeout"
    assert send_test(acme, hook)["attempts"] == 0


def test_loopback_is_refused_unless_allowed_even_behind_a_name(acme, receiver, settings):
    hook = acme.post("/webhooks", url=receiver.url.replace("127.0.0.1", "localhost"))
    assert send_test(acme, hook)["state"] == "delivered"
    assert receiver.requests[0][0]["host"] == f"localhost:{receiver.server_port}"

    settings.MEMGOV_WEBHOOK_NETWORKS = []
    assert send_test(acme, hook)["failure"] == "forbidden_address"
    assert receiver.connections == 1
    acme.post("/webhooks", 400, url=receiver.url)


def certificate_for_localhost(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    signed = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


def test_a_certificate_is_checked_against_the_name_in_the_address(
    acme, receiver, tmp_path, monkeypatch
):
    path = certificate_for_localhost(tmp_path / "localhost.pem")
    monkeypatch.setattr(delivery, "_ssl_context", lambda: ssl.create_default_context(cafile=path))
    context, secure = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Receiver()
    context.load_cert_chain(path)
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    with secure:
        for host, failure in {"localhost": "", "127.0.0.1": "unreachable"}.items():
            hook = acme.post("/webhooks", url=f"https://{host}:{secure.server_port}/")
            assert send_test(acme, hook)["failure"] == failure


def test_the_earlier_secret_signs_for_one_more_day(clock, acme, hook, receiver):
    secret = acme.post(f"/webhooks/{hook['id']}/rotate")["secret"]
    send_test(acme, hook)
    assert receiver.events(secret) == receiver.events(hook["secret"]) != []

    receiver.requests.clear()
    clock.shift(timedelta(hours=25))
    send_test(acme, hook)
    assert len(receiver.events(secret)) == 1
    with pytest.raises(WebhookVerificationError):
        receiver.events(hook["secret"])


def test_the_log_is_bounded_in_length_and_in_age(clock, acme, hook, monkeypatch):
    monkeypatch.setattr(delivery, "MAX_LOG_LENGTH", 2)
    sent = [send_test(acme, hook)["id"] for _ in range(3)]
    waiting = acme.post(f"/webhooks/{hook['id']}/test")["id"]
    trim_log(acme.tenant)
    assert [delivery["id"] for delivery in log(acme, hook)] == [waiting, sent[2], sent[1]]
    clock.shift(timedelta(days=6))
    trim_log(acme.tenant)
    assert [delivery["failure"] for delivery in log(acme, hook)] == ["expired", ""]
    clock.shift(timedelta(days=25))
    trim_log(acme.tenant)
    assert log(acme, hook) == []


@pytest.mark.slow
def test_a_running_memgov_delivers_an_erasure_event(receiver):
    with Instance(environment={"MEMGOV_WEBHOOK_NETWORKS": "127.0.0.1"}) as instance:
        key = new_key(instance)
        hook = call(instance, key, "webhooks", {"url": receiver.url, "events": ["memory.erased"]})
        memory = call(instance, key, "memories", {"content": "Likes tea", "subject": "ada"})
        call(instance, key, "erasures", {"subject": "ada"})
        (event,) = eventually(lambda: receiver.events(hook["secret"]))
    assert event["data"]["memories"] == [memory["id"]]
