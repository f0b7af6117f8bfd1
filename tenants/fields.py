"""Columns that hold personal data. They encrypt under the key of the tenant in scope."""

import json
from typing import TYPE_CHECKING, Any

from django.core.exceptions import FieldError
from django.db import models

from tenants.scope import current_keyring

if TYPE_CHECKING:
    # NULL reads as "", so the value is a text even where the column is nullable.
    TextBase = models.Field[str, Any]
    JsonBase = models.Field[Any, Any]
else:
    TextBase = JsonBase = models.Field


class Encrypted:
    """A mixin for encrypted fields.

    It stores an empty value as NULL, and reads NULL back as the empty default.
    """

    sensitive = True
    empty_strings_allowed = False

    def encode(self, value: Any) -> bytes:
        raise NotImplementedError

    def decode(self, plain: bytes) -> Any:
        raise NotImplementedError

    def get_default(self) -> Any:
        raise NotImplementedError

    def db_type(self, connection: Any) -> str:
        return "bytea"

    def get_lookup(self, lookup_name: str) -> Any:
        if lookup_name != "isnull":
            raise FieldError("An encrypted column is looked up through a keyed hash.")
        return super().get_lookup(lookup_name)  # type: ignore[misc]

    def get_prep_value(self, value: Any) -> bytes | None:
        return current_keyring().encrypt(self.encode(value)) if value else None

    def from_db_value(self, value: bytes | None, expression: Any, connection: Any) -> Any:
        if value is None:
            return self.get_default()
        return self.decode(current_keyring().decrypt(value))


class EncryptedTextField(Encrypted, TextBase):
    def get_default(self) -> str:
        return ""

    def encode(self, value: str) -> bytes:
        return value.encode()

    def decode(self, plain: bytes) -> str:
        return plain.decode()


class EncryptedJSONField(Encrypted, JsonBase):
    def get_default(self) -> Any:
        return JsonBase.get_default(self)

    def encode(self, value: Any) -> bytes:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()

    def decode(self, plain: bytes) -> Any:
        return json.loads(plain)


class DigestField(models.BinaryField):  # type: ignore[type-arg]
    """A keyed hash from `Keyring.digest`."""

    sensitive = True
