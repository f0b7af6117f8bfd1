"""Pages that manage webhooks and list their deliveries."""

from datetime import datetime
from functools import cached_property
from typing import Any

import django_tables2 as tables
from django import forms
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from memgov.console.frame.components import (
    LinkColumn,
    NumberColumn,
    StatusColumn,
    Table,
    TimeColumn,
    label_with_hint,
    moment,
)
from memgov.console.frame.forms import FormPage, LabelledFilterSet
from memgov.console.frame.lists import Action, EmptyState, ListPage
from memgov.console.frame.submissions import is_repeat
from memgov.console.frame.views import TenantPage
from memgov.notifications.webhooks import endpoints
from memgov.notifications.webhooks.addresses import MAX_URL
from memgov.notifications.webhooks.endpoints import DeliveryFilter
from memgov.notifications.webhooks.models import Delivery, DeliveryState, Endpoint, EventType
from tenants.roles import Permission

_TONES = {"pending": "yellow", "delivered": "green", "failed": "red"}


def _status(endpoint: Endpoint) -> tuple[StrOrPromise, str]:
    return (_("Switched on"), "green") if endpoint.enabled else (_("Switched off"), "")


def _count(state: DeliveryState) -> Subquery:
    deliveries = Delivery.objects.filter(endpoint=OuterRef("pk"), state=state)
    return Subquery(deliveries.values("endpoint").annotate(count=Count("pk")).values("count"))


class WebhookPage(TenantPage):
    permission = Permission.MANAGE_ACCESS
    changes_while_inactive = True
    nav = "webhooks"

    @cached_property
    def endpoint(self) -> Endpoint:
        return endpoints.get_endpoint(self.kwargs["pk"])

    def show_secret(self, endpoint: Endpoint) -> HttpResponse:
        context = self.get_context_data(endpoint=endpoint, secret=endpoint.secret)
        return TemplateResponse(self.request, "console/administration/webhook_secret.html", context)


class WebhookTable(Table):
    url = LinkColumn(_("Address"), "webhook", orderable=False)
    status = StatusColumn(_("Status"), _status)
    events = tables.Column(_("Events"), orderable=False, empty_values=())
    pending = NumberColumn(_("Pending"), orderable=False)
    failed = NumberColumn(_("Failed"), orderable=False)
    created_at = TimeColumn(_("Created"))

    def render_events(self, value: list[str]) -> str:
        return ", ".join(value) or str(_("All events"))


class Webhooks(WebhookPage, ListPage):
    template_name = "console/administration/webhooks.html"
    title = _("Webhooks")
    subtitle = _("Tell your programs what was erased or decided. No message holds content.")
    table_class = WebhookTable
    ordering = "-created_at"
    exportable = False
    empty = EmptyState(
        _("No webhooks yet"), _("Add one, so that an agent can drop its own copies."), icon="link"
    )

    def rows(self) -> QuerySet[Endpoint]:
        return Endpoint.objects.annotate(
            pending=_count(DeliveryState.PENDING), failed=_count(DeliveryState.FAILED)
        )


class WebhookForm(forms.Form):
    url = forms.CharField(
        label=_("Address"),
        max_length=MAX_URL,
        widget=forms.URLInput,
        help_text=_("Public and HTTPS, unless the operator has allowed its network."),
    )
    events = forms.MultipleChoiceField(
        label=_("Events"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        choices=lambda: [
            (event.value, label_with_hint(event.value, event.label)) for event in EventType
        ],
        help_text=_("Tick none to get them all."),
    )
    enabled = forms.BooleanField(
        label=_("Switched on"),
        required=False,
        initial=True,
        help_text=_("What happens while it is off is never sent."),
    )


class NewWebhook(WebhookPage, FormPage):
    title = submit_label = _("Add a webhook")
    form_class = WebhookForm
    repeat_warning = _("You have already added this webhook.")

    def save(self, form: WebhookForm) -> HttpResponse:
        return self.show_secret(endpoints.create_endpoint(actor=self.actor, **form.cleaned_data))


class EditWebhook(WebhookPage, FormPage):
    title = _("Edit the webhook")
    form_class = WebhookForm
    edits = True

    def form_options(self) -> dict[str, Any]:
        return {"initial": {name: getattr(self.endpoint, name) for name in WebhookForm.base_fields}}

    def cancel_url(self) -> str:
        return self.url("webhook", self.endpoint.pk)

    def save(self, form: WebhookForm) -> HttpResponse:
        endpoints.change_endpoint(
            actor=self.actor, endpoint_id=self.endpoint.pk, **form.cleaned_data
        )
        return self.redirect("webhook", self.endpoint.pk)


class DeliveryTable(Table):
    created_at = TimeColumn(_("Created"))
    id = tables.Column("webhook-id", visible=False, orderable=False)
    type = tables.Column(_("Event"))
    memories = NumberColumn(_("Memories"), accessor="data__memories", orderable=False)
    state = StatusColumn(_("State"), lambda row: (row.get_state_display(), _TONES[row.state]))
    attempts = NumberColumn(_("Attempts"))
    answer = tables.Column(_("Latest answer"), orderable=False, empty_values=())
    next_attempt_at = TimeColumn(_("Next attempt"))

    def render_next_attempt_at(self, value: datetime) -> str:
        return moment(value) if self.view.endpoint.enabled else "—"

    def value_next_attempt_at(self, value: datetime, column: TimeColumn) -> str:
        return column.value(value) if self.view.endpoint.enabled else ""

    def render_memories(self, value: list[str]) -> int:
        return len(value)

    def value_memories(self, value: list[str]) -> str:
        return " ".join(value)

    def render_answer(self, record: Delivery) -> str:
        parts = (record.status, record.get_failure_display())
        return " · ".join(str(part) for part in parts if part) or "—"


class Filters(LabelledFilterSet, DeliveryFilter):
    labels = {"state": _("State"), "type": _("Event")}


class WebhookLog(WebhookPage, ListPage):
    template_name = "console/administration/webhook.html"
    title = _("Webhook")
    table_class = DeliveryTable
    filterset_class = Filters
    ordering = "-created_at"
    arrival_field = "created_at"
    max_selection = 10_000
    actions = (Action("again", _("Send again"), icon="arrow-forward"),)
    empty = EmptyState(
        _("Nothing was sent yet"), _("Deliveries are listed for 30 days."), icon="link"
    )

    def rows(self) -> QuerySet[Delivery]:
        return Delivery.objects.filter(endpoint=self.endpoint)

    def act(self, action: str, ids: list[Any], fields: dict[str, Any]) -> None:
        count = endpoints.send_again(
            actor=self.actor, endpoint_id=self.endpoint.pk, delivery_ids=ids
        )
        self.success(_("Deliveries that will be sent again: %(count)s.") % {"count": count})


class WebhookButton(WebhookPage):
    http_method_names = ["post"]


class SendTest(WebhookButton):
    def post(self, request: HttpRequest) -> HttpResponse:
        endpoints.send_test(actor=self.actor, endpoint_id=self.endpoint.pk)
        self.success(_("A test event is on its way."))
        return self.redirect("webhook", self.endpoint.pk)


class RotateSecret(WebhookButton):
    def post(self, request: HttpRequest) -> HttpResponse:
        if is_repeat(request, by_values=False):
            self.warn(_("The secret was already replaced, and cannot be shown again."))
            return self.redirect("webhook", self.endpoint.pk)
        return self.show_secret(
            endpoints.rotate_secret(actor=self.actor, endpoint_id=self.endpoint.pk)
        )


class DeleteWebhook(WebhookButton):
    def post(self, request: HttpRequest) -> HttpResponse:
        endpoints.delete_endpoint(actor=self.actor, endpoint_id=self.endpoint.pk)
        self.success(_("The webhook was deleted."))
        return self.redirect("webhooks")
