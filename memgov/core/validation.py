from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError

from memgov.core.errors import InvalidError


@contextmanager
def as_invalid_input() -> Iterator[None]:
    """Turn a model's validation errors into a service's refusal."""
    try:
        yield
    except ValidationError as error:
        errors = error.message_dict
        causes = "; ".join(f"{name}: {' '.join(messages)}" for name, messages in errors.items())
        raise InvalidError(causes, errors=errors) from None
