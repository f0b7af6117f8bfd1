from django.utils.translation import gettext_lazy as _
from django_filters import ChoiceFilter, FilterSet

from memgov.notifications.webhooks.models import DeliveryState, EventType


class DeliveryFilter(FilterSet):
    state = ChoiceFilter(choices=DeliveryState.choices, label=_("State"))
    type = ChoiceFilter(choices=[(name, name) for name in EventType.values], label=_("Event"))
