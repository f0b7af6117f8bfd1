"""Connections are safe as configured, or the start is refused."""

import json
import os
import re
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
import redis
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.core.management import call_command
from django.test import Client
from kombu import Connection

from memgov.home import SetupError, celery_broker_url
from memgov.operations.local.servers import program
from tests.operations.local.support import eventually

ROOT = Path(__file__).parents[2]


def load_settings(**environment):
    script = "import memgov.settings as s; print([int(s.EMAIL_USE_TLS), int(s.EMAIL_USE_SSL)])"
    command = [sys.executable, "-c", script]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("value", "expected"),
    [("STARTTLS", [True, False]), ("", [True, False]), (" TLS", [False, True])],
)
def test_mail_is_encrypted_however_the_setting_is_spelled(value, expected):
    assert json.loads(load_settings(MEMGOV_EMAIL_SECURITY=value).stdout) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MEMGOV_EMAIL_SECURITY", "ssl"),
        ("MEMGOV_EMAIL_SECURITY", "none"),
        ("MEMGOV_PREPARED_STATEMENTS", "false"),
        ("MEMGOV_REQUEST_LOG", "0"),
        ("MEMGOV_LLM_TIMEOUT", "soon"),
        ("MEMGOV_WEB_WORKERS", "0"),
        ("MEMGOV_URL", "memgov.example.com"),
        ("MEMGOV_LLM_URL", "ftp://models.example.com"),
        ("MEMGOV_OIDC_ISSUER", "HTTP://login.example.com"),
    ],
)
def test_an_unknown_or_unsafe_value_is_refused_by_name(name, value):
    mail = {"MEMGOV_EMAIL_HOST": "mail.example.com", "MEMGOV_EMAIL_PASSWORD": "secret"}
    assert f"SetupError: {name}" in load_settings(**mail, **{name: value}).stderr


@pytest.mark.parametrize("path", ["/api/v1/usage", "/mem0/v1/ping/", "/mcp", "/accounts/login/"])
def test_another_host_is_refused(acme, path):
    headers = {"Authorization": f"Bearer {acme.secret}", "Host": "elsewhere.example"}
    response = Client().get(path, headers=headers)
    assert (response.status_code, response.json()["code"]) == (400, "invalid_host")


def test_a_load_balancer_may_ask_for_health_by_any_address(servers):
    assert Client().get("/healthz", headers={"Host": "10.0.0.7"}).status_code == 200


def write_certificate(path):
    key, now = Ed25519PrivateKey.generate(), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
        )
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, None)
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(certificate.public_bytes(pem) + private)


@pytest.fixture
def redis_with_tls(tmp_path):
    """The port and the self-signed certificate of a Redis server on loopback."""
    write_certificate(certificate := tmp_path / "redis.pem")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no".split()
    files = ["--tls-cert-file", certificate, "--tls-key-file", certificate]
    with (tmp_path / "log").open("w") as log:
        server = subprocess.Popen(
            [program("redis-server"), *options, *files], stdout=log, cwd=tmp_path
        )
    try:
        eventually(lambda: "Ready to accept" in (tmp_path / "log").read_text(), 30)
        yield port, certificate
    finally:
        server.terminate()
        server.wait()


def test_celery_checks_the_certificate_and_the_name_of_redis(redis_with_tls):
    def connect(url):
        with Connection(celery_broker_url(url)) as broker:
            return broker.transport.create_channel(broker.transport).client.ping()

    port, certificate = redis_with_tls
    assert connect(f"rediss://127.0.0.1:{port}/0?ssl_ca_certs={certificate}")
    with pytest.raises(redis.ConnectionError, match=r"self.signed"):
        connect(f"rediss://127.0.0.1:{port}/0")
    with pytest.raises(redis.ConnectionError, match="mismatch"):
        connect(f"rediss://localhost:{port}/0?ssl_ca_certs={certificate}")
    with pytest.raises(SetupError, match="ssl_cert_reqs"):
        celery_broker_url(f"rediss://127.0.0.1:{port}/0?ssl_cert_reqs=yes")


def test_migrating_closes_the_tables_to_every_other_role(acme, superuser_connection):
    run = superuser_connection.execute
    granted = "SELECT relname FROM pg_class, aclexplode(relacl) WHERE grantee = 'anon'::regrole"
    run(
        "CREATE ROLE anon; CREATE TABLE not_memgovs ();"
        " ALTER TABLE not_memgovs OWNER TO memgov_owner"
    )
    try:
        run("GRANT ALL ON ALL TABLES IN SCHEMA public TO anon")
        run(
            "GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO anon;"
            " GRANT ALL ON django_session TO PUBLIC"
        )
        call_command("migrate", verbosity=0)
        assert set(run(granted)) == {("not_memgovs",)}
        assert run("SELECT has_table_privilege('anon', 'django_session', 'SELECT')").fetchone() == (
            False,
        )
        assert acme.remember("Still works")["state"] == "active"
    finally:
        run("DROP TABLE not_memgovs; DROP OWNED BY anon; DROP ROLE anon")


def test_mem0s_telemetry_is_turned_off_as_both_of_its_clients_read_it():
    """The TypeScript client compares the value with "false", in lower case."""
    texts = [path.read_text() for path in [ROOT / "docs/mem0.md", *ROOT.glob("examples/mem0_*.py")]]
    assert {value for text in texts for value in re.findall(r"MEM0_TELEMETRY\W+(\w+)", text)} == {
        "false"
    }
