"""A real `memgov up`, with its scheduler and worker, a mail server and an OpenID provider."""

import hashlib
import json
import re
import secrets
import socket
import threading
import time
from base64 import b64decode, urlsafe_b64encode
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
from aiosmtpd.controller import Controller
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect

from tests.instances import Instance
from tests.operations.local.support import call, eventually

pytestmark = pytest.mark.slow

OWNER, PASSWORD = "owner@example.com", "an owner's passphrase"
# One transaction, so that the scheduler finds the tenant whole, with last night's sweep still due.
CREATE_TENANT = f"""
from datetime import timedelta
from django.db import transaction
from django.utils import timezone
from memgov.ingest.write import write_memories
from memgov.retention.disposal import discard_memories
from memgov.retention.policies import change_policy
from tenants.models import Tenant
from tests.customer import Customer
with transaction.atomic():
    acme = Customer.create("acme")
    user = acme.member("{OWNER}", "owner")
    user.set_password("{PASSWORD}")
    user.save()
    change_policy(actor=acme.actor, changes=dict(observe_days=0, backup_days=0))
    old = dict(ttl_class="task", importance=0.1, created_at=timezone.now() - timedelta(40))
    drafts = [dict(content=text, **old) for text in ("Book the ferry", "Buy stamps")]
    written = write_memories(actor=acme.actor, drafts=drafts)
    discard_memories(actor=acme.actor, ids=[written[0].memory_id])
    Tenant.objects.update(created_at=timezone.now() - timedelta(3))
print(acme.secret)
"""


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def wait_for(self, address, words):
        def matching():
            return [
                m for m in self if m["To"] == address and words in m["Subject"] + m.get_content()
            ]

        return eventually(matching)[-1].get_content()


class Provider(BaseHTTPRequestHandler):
    """An OpenID provider that signs in the owner, and checks the client's secret and PKCE proof."""

    key = rsa.generate_private_key(65537, 2048)
    challenges = {}

    def reply(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    @property
    def claims(self):
        issuer = f"http://127.0.0.1:{self.server.server_port}"
        person = {"sub": "1", "email": OWNER, "email_verified": True}
        return {"iss": issuer, "aud": "memgov", "exp": int(time.time()) + 60, **person}

    def do_GET(self):
        url, issuer = urlsplit(self.path), self.claims["iss"]
        if url.path == "/authorization":
            query, code = dict(parse_qsl(url.query)), secrets.token_hex()
            self.challenges[code] = query["code_challenge"]
            back = urlencode({"code": code, "state": query["state"]})
            return self.reply(302, Location=f"{query['redirect_uri']}?{back}")
        endpoints = {
            f"{n}_endpoint": f"{issuer}/{n}" for n in ("authorization", "token", "userinfo")
        }
        public = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        answers = {"/userinfo": self.claims, "/keys": {"keys": [{**public, "kid": "1"}]}}
        discovery = {"issuer": issuer, "jwks_uri": f"{issuer}/keys", **endpoints}
        return self.reply(200, answers.get(url.path, discovery))

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        basic = b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        proof = urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        is_client = form.get("client_secret", basic.partition(":")[2]) == "s3cret"
        if not is_client or self.challenges.pop(form["code"], "") != proof.decode().rstrip("="):
            return self.reply(400, {"error": "invalid_grant"})
        token = jwt.encode(self.claims, self.key, "RS256", {"kid": "1"})
        return self.reply(200, {"access_token": "t", "token_type": "Bearer", "id_token": token})


@pytest.fixture(scope="module")
def demo(pytestconfig):
    """Takes the place of the shared instance, so that `visitor` browses this one."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    mail = Controller(inbox := Inbox(), hostname="127.0.0.1", port=port)
    mail.start()
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        environment = {
            "MEMGOV_EMAIL_HOST": "127.0.0.1",
            "MEMGOV_EMAIL_PORT": str(port),
            "MEMGOV_EMAIL_SECURITY": "none",
            "MEMGOV_OIDC_ISSUER": f"http://127.0.0.1:{provider.server_port}",
            "MEMGOV_OIDC_CLIENT_ID": "memgov",
            "MEMGOV_OIDC_CLIENT_SECRET": "s3cret",
        }
        with Instance(environment=environment) as instance:
            shell = ("shell", "-v0", "--pythonpath", pytestconfig.rootpath, "-c", CREATE_TENANT)
            instance.key, instance.inbox = instance.run(*shell).stdout.strip(), inbox
            yield instance
        provider.shutdown()
    mail.stop()


def follow_mail(visitor, demo, address, path):
    link = re.search(rf"http\S+{path}\S+", demo.inbox.wait_for(address, path))[0]
    visitor.page.context.clear_cookies()
    visitor.page.goto(link)


def choose_password(visitor, password):
    for field in visitor.page.locator("input[type=password]").all():
        field.fill(password)
    with visitor.page.expect_navigation():
        visitor.page.keyboard.press("Enter")


def test_an_invited_member_joins_and_resets_their_password_by_mail(visitor, demo):
    page, address = visitor.page, "new@example.com"
    visitor.sign_in(OWNER, PASSWORD)
    page.goto("/t/acme/invitations/new/")
    page.get_by_label("E-mail address").fill(address)
    with page.expect_navigation():
        visitor.press("Invite")
    follow_mail(visitor, demo, address, "/join/")
    choose_password(visitor, "a first long passphrase")

    page.context.clear_cookies()
    page.goto("/accounts/password/reset/")
    page.get_by_label("Email").fill(address)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    follow_mail(visitor, demo, address, "/password/reset/key/")
    choose_password(visitor, "a second long passphrase")
    page.context.clear_cookies()
    visitor.sign_in(address, "a second long passphrase")
    expect(page).to_have_url(re.compile("/t/acme/$"))


def test_a_member_signs_in_through_the_provider(visitor):
    visitor.page.goto("/")
    visitor.page.get_by_text("Sign in with SSO").click()
    expect(visitor.page.locator("#account-menu")).to_contain_text(OWNER, timeout=60_000)


def test_the_scheduler_sweeps_purges_a_backup_and_mails_the_notice(demo):
    body = demo.inbox.wait_for(OWNER, "A sweep deleted memories")
    assert "Memories deleted: 1." in body
    assert "stamps" not in body
    (sweep,) = call(demo, demo.key, "sweeps")["results"]
    assert (sweep["trigger"], sweep["counts"]["deleted"], sweep["counts"]["purged"]) == (
        "schedule",
        1,
        1,
    )
    assert len(call(demo, demo.key, "backups")["results"]) == 1
