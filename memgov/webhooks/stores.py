from memgov.memories.registry import declare_impersonal
from memgov.webhooks.models import Delivery, Endpoint

declare_impersonal(Endpoint, Delivery)
