"""Declares that the webhook tables hold no personal data."""

from memgov.core.personal_data import declare_impersonal
from memgov.notifications.webhooks.models import Delivery, Endpoint

declare_impersonal(Endpoint, Delivery)
