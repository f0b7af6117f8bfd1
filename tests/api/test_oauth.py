"""OAuth for MCP hosts: a grant is a key in all but its secret."""

import json
from datetime import timedelta
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from django.test import Client

from memgov.operations.recovery.models import PendingRestore
from memgov.operations.recovery.restore import record_restores
from tests.api.support import Mcp
from tests.customer import Customer, run_jobs

CALLBACK = "https://chatgpt.example/callback"
# From RFC 7636.
VERIFIER = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
CHALLENGE = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"


def register(*uris, **metadata):
    body = json.dumps({"client_name": "<b>Chat</b>", "redirect_uris": uris, **metadata})
    return Client().post("/oauth/register", body, content_type="application/json")


class Host:
    def __init__(self, customer, role="admin", uri=CALLBACK):
        self.browser, self.id = Client(), register(uri).json()["client_id"]
        self.browser.force_login(customer.member(f"{role}@example.com", role))

    def url(self, **changes):
        query = {"client_id": self.id, "response_type": "code", "redirect_uri": CALLBACK}
        query |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256", "state": "a b"}
        query |= {"resource": "http://testserver/mcp", "scope": "read offline_access", **changes}
        return f"/oauth/authorize?{urlencode({k: v for k, v in query.items() if v})}"

    def consent(self, **changes):
        form = {"tenant": "acme", "scopes": ["read", "write"], "subject": "ann", **changes}
        response = self.browser.post(self.url(), form)
        return dict(parse_qsl(urlsplit(response.get("Location", "")).query))

    def post(self, path, **form):
        return Client(enforce_csrf_checks=True).post(path, {"client_id": self.id, **form})

    def exchange(self, code, **changes):
        form = {"code": code, "code_verifier": VERIFIER, "redirect_uri": CALLBACK, **changes}
        return self.post("/oauth/token", grant_type="authorization_code", **form).json()

    def connect(self):
        return self.exchange(self.consent()["code"])

    def refresh(self, tokens, **more):
        form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"], **more}
        return self.post("/oauth/token", **form).json()


def model(tokens):
    return Mcp(Customer("acme", tokens["access_token"]))


def works(tokens):
    return model(tokens).ask("tools/list", {}).status_code == 200


@pytest.fixture
def host(clock, acme):
    return Host(acme)


def test_a_401_leads_a_host_to_every_endpoint(acme):
    client = Client(headers={"Host": "localhost:8000"})
    address = client.post("/mcp")["WWW-Authenticate"].split('"')[1]
    assert address == "http://localhost:8000/.well-known/oauth-protected-resource/mcp"
    resource = client.get(address).json()
    assert resource["resource"] == "http://localhost:8000/mcp"
    server = client.get("/.well-known/oauth-authorization-server").json()
    assert [server["issuer"]] == resource["authorization_servers"]
    assert server["token_endpoint"] == "http://localhost:8000/oauth/token"


def test_a_grant_is_bound_audited_listed_and_revoked_as_a_key(acme, outsider, host):
    acme.remember("Ben's locker is 12", subject="ben")
    outsider.remember("Another tenant's locker is 9", subject="ann")
    page = host.browser.get(host.url())
    assert "&lt;b&gt;Chat" in page.text
    assert "form-action" not in page["Content-Security-Policy"]
    answer = host.consent()
    assert (answer["state"], answer["iss"]) == ("a b", "http://testserver")
    tokens = host.exchange(answer["code"])
    assert tokens["scope"] == "read write"

    kept = model(tokens).call("remember", content="My locker is 7", conversation="", subject="")
    found = model(tokens).call("recall", query="locker")["results"]
    assert [(hit["id"], hit["subject"]) for hit in found] == [(kept["id"], "ann")]
    assert "another subject" in model(tokens).error("recall", query="locker", subject="ben")
    assert "missing_scope" in model(tokens).error("forget", memory_id=kept["id"], erase=True)
    model(tokens).customer.get("/memories", 401)

    [key] = [key for key in acme.all("/keys") if key["prefix"] == "oauth"]
    assert acme.events(memory=kept["id"])[0].actor == f"key:{key['id']}"
    acme.post(f"/keys/{key['id']}/revoke")
    assert not works(tokens)
    assert host.refresh(tokens)["error"] == "invalid_grant"


def test_tokens_expire_and_rotate_and_a_late_replay_revokes_the_grant(clock, host):
    first = host.connect()
    clock.shift(timedelta(hours=2))
    assert not works(first)
    second = host.refresh(first, scope="read write erase")
    assert second["scope"] == "read write"
    assert host.refresh(first)["error"] == "invalid_grant"
    assert works(second)
    clock.shift(timedelta(minutes=2))
    assert host.refresh(first)["error"] == "invalid_grant"
    assert not works(second)


def test_a_code_needs_its_verifier_client_and_address_and_works_once(clock, host):
    code, other = host.consent()["code"], register(CALLBACK).json()["client_id"]
    for wrong in (
        {"code_verifier": "x" * 43},
        {"code_verifier": ""},
        {"client_id": other},
        {"client_id": ""},
        {"redirect_uri": f"{CALLBACK}2"},
        {"resource": "https://other.example/mcp"},
    ):
        assert "access_token" not in host.exchange(code, **wrong), wrong
    assert works(tokens := host.exchange(code))
    assert host.exchange(code)["error"] == "invalid_grant"
    assert not works(tokens)
    late = host.consent()["code"]
    clock.shift(timedelta(minutes=6))
    assert host.exchange(late)["error"] == "invalid_grant"
    for kind in ("password", "client_credentials", ""):
        assert host.post("/oauth/token", grant_type=kind).status_code == 400


@pytest.mark.parametrize("end", ["host", "restore", "erasure"])
def test_a_grant_also_ends_by(acme, host, end):
    assert works(tokens := host.connect())
    if end == "host":
        assert host.post("/oauth/revoke", token=tokens["refresh_token"]).status_code == 200
    elif end == "restore":
        PendingRestore.objects.create(backup="b", backup_made_at="2027-03-01T00:00:00Z", heads={})
        record_restores()
    else:
        acme.post("/erasures", subject="ann")
        run_jobs()
    assert not works(tokens)
    assert host.refresh(tokens)["error"] == "invalid_grant"


def test_only_who_may_make_a_key_may_consent_and_only_to_what_the_page_offers(acme, host):
    assert Client().get(host.url()).url.startswith("/accounts/login/")
    for role in ("reviewer", "compliance_officer", "auditor"):
        assert Host(acme, role).consent() == {}
    for wrong in ({"tenant": "outsider"}, {"scopes": ["admin"]}, {"subject": ""}):
        assert host.consent(**wrong) == {}
    assert host.consent(deny="1")["error"] == "access_denied"
    assert len(acme.all("/keys")) == 1
    tokens = host.exchange(host.consent(subject="", every_subject="on")["code"])
    assert "subject" in model(tokens).tools()["recall"]
    assert "subject" in model(tokens).error("remember", content="For nobody", subject="")


def test_a_bad_request_is_shown_and_never_redirected(host):
    for wrong in (
        {"client_id": host.id[:-2]},
        {"client_id": "\0é"},
        {"redirect_uri": "https://other.example/callback"},
        {"redirect_uri": "http://["},
        {"code_challenge": ""},
        {"code_challenge_method": "plain"},
        {"response_type": "token"},
        {"resource": "https://other.example/mcp"},
    ):
        assert host.browser.get(host.url(**wrong)).status_code == 400, wrong


def test_a_redirect_is_https_or_on_this_machine_with_any_port(acme):
    for uri in ("http://a.example/", "javascript://a/%0aalert(1)", "https://a@b.example/", "x"):
        assert register(uri).json()["error"] == "invalid_redirect_uri"
    host = Host(acme, uri="http://127.0.0.1:1234/cb")
    assert host.browser.get(host.url(redirect_uri="http://127.0.0.1:99/cb")).status_code == 200
    assert host.browser.get(host.url(redirect_uri="http://127.0.0.1:99/x")).status_code == 400


@pytest.mark.parametrize(
    ("origin", "allowed"),
    [
        ("http://localhost:6274", True),
        ("https://chat.example", True),
        ("http://localhost.other.example", False),
        ("null", False),
    ],
)
def test_a_browser_may_call_from_this_machine_or_a_listed_origin(acme, settings, origin, allowed):
    settings.MEMGOV_MCP_ORIGINS = ["https://chat.example"]
    answer = Mcp(acme).ask("tools/list", {}, Origin=origin)
    assert answer.status_code == (200 if allowed else 403)
    preflight = Client().options("/mcp", headers={"Origin": origin})
    for response in (answer, preflight):
        assert response.get("Access-Control-Allow-Origin") == (origin if allowed else None)
