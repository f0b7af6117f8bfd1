import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import StringIO
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.core.management import call_command
from django.test import Client

from tenants.models import User

EMAIL = "ada@example.com"


@pytest.fixture
def password(clean_database):
    printed = StringIO()
    call_command("create_tenant", "acme", "--admin", EMAIL, "--json", stdout=printed)
    return json.loads(printed.getvalue())["password"]


def sign_in(password, client=None, email=EMAIL):
    form = {"login": email, "password": password}
    return (client or Client()).post("/accounts/login/", form, follow=True)


def is_signed_in(response):
    return response.request["PATH_INFO"] == "/t/acme/"


def test_the_admin_of_a_new_tenant_signs_in_at_once_in_any_letter_case(password):
    assert is_signed_in(sign_in(password, email="Ada@Example.com"))
    assert not is_signed_in(sign_in("wrong"))


def test_nobody_signs_up_or_takes_another_address(password):
    form = {"email": "eve@example.com", "password1": password, "password2": password}
    assert "You need an invitation" in Client().post("/accounts/signup/", form).text
    client = sign_in(password).client
    client.post("/accounts/email/", {"email": "eve@example.com", "action_add": ""})
    assert not User.objects.get().emailaddress_set.filter(email="eve@example.com").exists()


def test_repeated_wrong_passwords_lock_the_account_for_a_while(password):
    for _ in range(5):
        sign_in("wrong")
    assert "Too many failed login attempts" in sign_in(password).text


def test_a_password_is_reset_by_mail(password, settings, mailoutbox):
    settings.EMAIL_HOST = "127.0.0.1"
    client, new = Client(), "a long new passphrase"
    client.post("/accounts/password/reset/", {"email": EMAIL})
    form = client.get(re.search(r"/accounts/password/reset/key/\S+", mailoutbox[0].body)[0]).url
    client.post(form, {"password1": new, "password2": new})
    assert is_signed_in(sign_in(new))


def test_without_mail_the_reset_page_says_what_to_do(password):
    assert "memgov changepassword" in Client().get("/accounts/password/reset/").text


def code(secret, steps_ahead=0):
    return format_hotp_value(hotp_value(secret, int(time.time()) // 30 + steps_ahead))


def test_a_second_factor_is_asked_for_and_its_secret_is_encrypted(password):
    client = sign_in(password).client
    client.get("/accounts/2fa/totp/activate/")
    client.post("/accounts/reauthenticate/", {"password": password})
    secret = client.get("/accounts/2fa/totp/activate/").context["form"].secret
    client.post("/accounts/2fa/totp/activate/", {"code": code(secret)})
    assert secret not in str(Authenticator.objects.get(type="totp").data)

    halfway = sign_in(password)
    assert halfway.client.get("/t/acme/").url.startswith("/accounts/login/")
    answer = {"code": code(secret, 1)}
    assert is_signed_in(halfway.client.post("/accounts/2fa/authenticate/", answer, follow=True))


class Provider(BaseHTTPRequestHandler):
    """An OpenID provider that vouches for `server.claims`."""

    def answer(self):
        base = f"http://127.0.0.1:{self.server.server_port}"
        claims = {"sub": "1", "iss": base, "aud": "memgov", "exp": time.time() + 60}
        claims |= self.server.claims
        answers = {
            "/.well-known/openid-configuration": {
                "issuer": base,
                "jwks_uri": f"{base}/keys",
                **{f"{n}_endpoint": f"{base}/{n}" for n in ("authorization", "token", "userinfo")},
            },
            "/token": {"access_token": "t", "id_token": jwt.encode(claims, "k" * 32)},
            "/userinfo": claims,
        }
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answers[self.path]).encode())

    do_GET = do_POST = answer  # noqa: N815


@pytest.fixture
def provider(settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        app = {"provider_id": "sso", "name": "Example ID", "client_id": "memgov", "secret": "s"}
        app["settings"] = {"server_url": f"http://127.0.0.1:{server.server_port}"}
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [app]}}
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("email", "verified", "admitted"),
    [(EMAIL, True, True), (EMAIL, False, False), ("eve@example.com", True, False)],
)
def test_single_sign_on_admits_only_a_known_and_verified_address(
    password, provider, email, verified, admitted
):
    provider.claims, client = {"email": email, "email_verified": verified}, Client()
    assert "Sign in with Example ID" in client.get("/accounts/login/").text
    state = parse_qs(urlsplit(client.post("/accounts/oidc/sso/login/").url).query)["state"]
    back = {"code": "c", "state": state}
    landed = client.get("/accounts/oidc/sso/login/callback/", back, follow=True)
    assert is_signed_in(landed) == admitted
    assert User.objects.count() == 1
    assert is_signed_in(sign_in(password))


ENTRA = "https://login.microsoftonline.com/72f988bf-86f1-41af-91ab-2d7cd011db47/v2.0"


@pytest.mark.parametrize(
    ("issuer", "claims", "admitted"),
    [
        (ENTRA, {"xms_edov": True}, True),
        (ENTRA, {"xms_edov": False}, False),
        (ENTRA, {"preferred_username": EMAIL}, False),
        ("https://login.microsoftonline.com.example/v2.0", {"xms_edov": True}, False),
    ],
)
def test_only_entra_id_may_verify_an_address_by_its_own_claim(
    password, provider, settings, issuer, claims, admitted
):
    # Only the check reads this. The sign-in itself goes to the provider on loopback.
    settings.MEMGOV_OIDC_ISSUER = issuer
    provider.claims, client = {"email": EMAIL, **claims}, Client()
    state = parse_qs(urlsplit(client.post("/accounts/oidc/sso/login/").url).query)["state"]
    back = {"code": "c", "state": state}
    landed = client.get("/accounts/oidc/sso/login/callback/", back, follow=True)
    assert is_signed_in(landed) == admitted
