from django.urls import path
from django.utils.translation import gettext_lazy as _

from memgov.console.administration import (
    agents,
    closing,
    general,
    inviting,
    keys,
    members,
    webhooks,
)
from memgov.console.frame.navigation import Entry, Section, register
from tenants.roles import Permission

ADMINS = Permission.MANAGE_ACCESS

register(
    Section(
        40,
        _("Settings"),
        [
            Entry(_("General"), "settings", icon="settings", permission=ADMINS),
            Entry(_("Members"), "members", icon="users", permission=ADMINS),
            Entry(_("API keys"), "keys", icon="key", permission=ADMINS),
            Entry(_("Agents"), "agents", icon="robot", permission=ADMINS),
            Entry(_("Webhooks"), "webhooks", icon="link", permission=ADMINS),
        ],
    )
)

urlpatterns = [
    path("settings/", general.General.as_view(), name="settings"),
    path("settings/close/", closing.CloseTenant.as_view(), name="tenant-close"),
    path("settings/export/", closing.ExportTenant.as_view(), name="tenant-export"),
    path("members/", members.Members.as_view(), name="members"),
    path("members/<int:pk>/", members.ChangeRole.as_view(), name="member"),
    path("members/<int:pk>/remove/", members.RemoveMember.as_view(), name="member-remove"),
    path("invitations/new/", inviting.Invite.as_view(), name="invite"),
    path(
        "invitations/<uuid:pk>/withdraw/", inviting.Withdraw.as_view(), name="invitation-withdraw"
    ),
    path("keys/", keys.Keys.as_view(), name="keys"),
    path("keys/new/", keys.NewKey.as_view(), name="key-new"),
    path("agents/", agents.Agents.as_view(), name="agents"),
    path("agents/<int:pk>/", agents.AgentDetail.as_view(), name="agent"),
    path("webhooks/", webhooks.Webhooks.as_view(), name="webhooks"),
    path("webhooks/new/", webhooks.NewWebhook.as_view(), name="webhook-new"),
    path("webhooks/<uuid:pk>/", webhooks.WebhookLog.as_view(), name="webhook"),
    path("webhooks/<uuid:pk>/edit/", webhooks.EditWebhook.as_view(), name="webhook-edit"),
    path("webhooks/<uuid:pk>/test/", webhooks.SendTest.as_view(), name="webhook-test"),
    path("webhooks/<uuid:pk>/secret/", webhooks.RotateSecret.as_view(), name="webhook-rotate"),
    path("webhooks/<uuid:pk>/delete/", webhooks.DeleteWebhook.as_view(), name="webhook-delete"),
]
