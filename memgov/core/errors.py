"""The errors that services raise. Their messages never quote memory content."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError


class ServiceError(Exception):
    """The base of service errors, with an HTTP status and a machine-readable code."""

    status = 400
    code = "invalid"
    # For a batch: the index of the failed item, and the errors of all failed items.
    index: int | None = None
    by_index: Mapping[int, "ServiceError"] = {}

    def __init__(
        self, detail: str, *, code: str | None = None, errors: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.errors = dict(errors or {})


class InvalidError(ServiceError):
    @classmethod
    def of(cls, field: str, message: str) -> "InvalidError":
        return cls(f"{field}: {message}", errors={field: [message]})


class ForbiddenError(ServiceError):
    status = 403
    code = "forbidden"


class NotFoundError(ServiceError):
    status = 404
    code = "not_found"


class ConflictError(ServiceError):
    status = 409
    code = "conflict"


class QuotaExceededError(ConflictError):
    code = "quota_exceeded"


class GoneError(ServiceError):
    status = 410
    code = "erased"


class TooLargeError(ServiceError):
    status = 413
    code = "too_large"


class UnavailableError(ServiceError):
    status = 503
    code = "unavailable"


class BusyError(UnavailableError):
    code = "busy"


@contextmanager
def as_invalid_input() -> Iterator[None]:
    """Convert a model's ValidationError into an InvalidError."""
    try:
        yield
    except ValidationError as error:
        errors = error.message_dict
        causes = "; ".join(f"{name}: {' '.join(messages)}" for name, messages in errors.items())
        raise InvalidError(causes, errors=errors) from None
