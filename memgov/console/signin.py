"""Adapters for django-allauth.

There is no sign-up: an account comes from an invitation or from the operator.
"""

import logging
from base64 import b64decode, b64encode
from typing import Any
from urllib.parse import urlsplit

from allauth.account.adapter import DefaultAccountAdapter
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.http import HttpRequest

from tenants.keyring import LEDGER, Keyring, instance_key
from tenants.models import User

logger = logging.getLogger(__name__)

ENTRA_HOSTS = (
    "login.microsoftonline.com",
    "login.microsoftonline.us",
    "login.partner.microsoftonline.cn",
)


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        """Send the mail, and only log a failure.

        An error page would reveal that the address has an account.
        """
        if settings.EMAIL_HOST:
            try:
                super().send_mail(template_prefix, email, context)
            except OSError:
                logger.exception("The mail %s could not be sent.", template_prefix)

    def add_message(self, request: HttpRequest, level: int, *args: Any, **kwargs: Any) -> None:
        if args[:1] != ("account/messages/logged_in.txt",):
            super().add_message(request, level, *args, **kwargs)


class SecondFactorAdapter(DefaultMFAAdapter):
    """Encrypts authenticator secrets, so that a copy of the database does not reveal them."""

    def encrypt(self, text: str) -> str:
        return b64encode(Keyring(instance_key(LEDGER)).encrypt(text.encode())).decode()

    def decrypt(self, encrypted_text: str) -> str:
        return Keyring(instance_key(LEDGER)).decrypt(b64decode(encrypted_text)).decode()


def _verified_by_entra(claims: dict[str, Any]) -> list[str]:
    """Return the address in an Entra ID token, if its domain's owner has verified it.

    Entra never sends `email_verified`, and a directory's admin can give a user any `email`.
    """
    is_entra = urlsplit(settings.MEMGOV_OIDC_ISSUER).hostname in ENTRA_HOSTS
    is_verified = str(claims.get("xms_edov")).lower() in ("true", "1")
    return [str(claims["email"]).lower()] if is_entra and is_verified and "email" in claims else []


class SingleSignOnAdapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """On the first sign-in, find the account by an address that the provider has verified."""
        if not sociallogin.is_existing:
            verified = [a.email.lower() for a in sociallogin.email_addresses if a.verified]
            verified += _verified_by_entra(sociallogin.account.extra_data.get("id_token") or {})
            if user := User.objects.filter(email__in=verified).first():
                sociallogin.connect(request, user)
