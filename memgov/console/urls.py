"""Every route of the console. `frame.navigation` has the sidebar."""

from django.urls import URLPattern, URLResolver, include, path

from memgov.console.pages import (
    audit,
    entities,
    erasure,
    holds,
    imports,
    keys,
    knowledge,
    lab,
    media,
    members,
    memories,
    memory,
    operator,
    overview,
    patterns,
    playground,
    policy,
    requests,
    retention,
    review,
    settings,
    statistics,
    subjects,
    upcoming,
    webhooks,
)
from memgov.console.pages.members import Join

memories_pages = [
    path("memories/", memories.Memories.as_view(), name="memories"),
    path("memories/export/", memories.ExportMemories.as_view(), name="memory-export"),
    path("memories/add/", memory.AddMemory.as_view(), name="memory-add"),
    path("memories/<uuid:pk>/", memory.MemoryPage.as_view(), name="memory"),
    path("memories/<uuid:pk>/edit/", memory.EditMemory.as_view(), name="memory-edit"),
    path(
        "memories/<uuid:pk>/versions/<int:version>/",
        memory.RollBackMemory.as_view(),
        name="memory-rollback",
    ),
    path("files/", media.Files.as_view(), name="files"),
    path("files/add/", media.AddFile.as_view(), name="file-add"),
    path("files/<uuid:pk>/", media.FilePage.as_view(), name="file"),
    path("files/<uuid:pk>/original/", media.Original.as_view(), name="file-original"),
    path("imports/", imports.Imports.as_view(), name="imports"),
    path("imports/<uuid:pk>/", imports.ImportReport.as_view(), name="import"),
    path("imports/checks/<uuid:pk>/", imports.ImportCheck.as_view(), name="import-check"),
    path("verification/", memories.Verification.as_view(), name="verification"),
    path("playground/", playground.Playground.as_view(), name="playground"),
]

knowledge_pages = [
    path("conflicts/", knowledge.Conflicts.as_view(), name="conflicts"),
    path("entities/", entities.Entities.as_view(), name="entities"),
    path("entities/<uuid:pk>/", entities.EntityCard.as_view(), name="entity"),
    path("entities/<uuid:pk>/graph/", entities.Graph.as_view(), name="graph"),
    path("knowledge/", knowledge.Proposals.as_view(), name="proposals"),
    path("knowledge/approved/", knowledge.Approved.as_view(), name="knowledge"),
    path("patterns/", patterns.Patterns.as_view(), name="patterns"),
    path("patterns/run/", patterns.StartRun.as_view(), name="pattern-run"),
    path("patterns/<uuid:pk>/", patterns.ApprovePattern.as_view(), name="pattern"),
    path("repair/", knowledge.Flags.as_view(), name="repair"),
    path("repair/displaced/", knowledge.Displaced.as_view(), name="displaced"),
    path("repair/undo/", knowledge.Undo.as_view(), name="repair-undo"),
]

retention_pages = [
    path("coming-up/", upcoming.ComingUp.as_view(), name="upcoming"),
    path("coming-up/memories/", upcoming.UpcomingList.as_view(), name="upcoming-list"),
    path("review/", review.Review.as_view(), name="review"),
    path("review/decided/", review.Decided.as_view(), name="review-decided"),
    path("review/undo/", review.Undo.as_view(), name="review-undo"),
    path("backups/", retention.Backups.as_view(), name="backups"),
    path("sweeps/", retention.Sweeps.as_view(), name="sweeps"),
    path("sweeps/<uuid:pk>/", retention.SweepReport.as_view(), name="sweep"),
    path("policy/", policy.EditPolicy.as_view(), name="policy"),
    path("policy/history/", policy.History.as_view(), name="policy-history"),
    path(
        "policy/history/<int:version>/",
        policy.RollBack.as_view(),
        name="policy-rollback",
    ),
]

lab_pages = [
    path("lab/", lab.Lab.as_view(), name="lab"),
    path("lab/simulate/", lab.Simulate.as_view(), name="simulate"),
    path("lab/simulations/<uuid:pk>/", lab.SimulationReport.as_view(), name="simulation"),
    path("lab/tune/", lab.Tune.as_view(), name="tune"),
    path("lab/tunings/<uuid:pk>/", lab.TuningReport.as_view(), name="tuning"),
    path("lab/experiment/", lab.StartExperiment.as_view(), name="experiment-start"),
    path("lab/experiments/<uuid:pk>/", lab.ExperimentReport.as_view(), name="experiment"),
    path("health/", overview.Health.as_view(), name="health"),
    path("statistics/", statistics.Statistics.as_view(), name="statistics"),
]

compliance_pages = [
    path("subjects/", subjects.Subjects.as_view(), name="subjects"),
    path("subjects/<int:pk>/", subjects.SubjectDetail.as_view(), name="subject"),
    path("subjects/<int:pk>/export/", subjects.Export.as_view(), name="subject-export"),
    path(
        "subjects/<int:pk>/review/",
        subjects.ReviewExport.as_view(),
        name="subject-review",
    ),
    path(
        "subjects/<int:pk>/aliases/",
        subjects.EditAliases.as_view(),
        name="subject-aliases",
    ),
    path(
        "subjects/<int:pk>/restrict/",
        subjects.EditRestriction.as_view(),
        name="subject-restrict",
    ),
    path(
        "subjects/<int:pk>/profiling/", subjects.EditProfiling.as_view(), name="subject-profiling"
    ),
    path("subjects/<int:pk>/consent/", subjects.GiveConsent.as_view(), name="consent-new"),
    path("consents/", subjects.Consents.as_view(), name="consents"),
    path("requests/", requests.Requests.as_view(), name="requests"),
    path("requests/new/", requests.NewRequest.as_view(), name="request-new"),
    path(
        "requests/allow-id/",
        requests.AllowExternalId.as_view(),
        name="external-id-allow",
    ),
    path("requests/verify/", erasure.VerifyReceipt.as_view(), name="receipt-verify"),
    path("requests/<uuid:pk>/", requests.RequestDetail.as_view(), name="request"),
    path("requests/<uuid:pk>/extend/", requests.Extend.as_view(), name="request-extend"),
    path("requests/<uuid:pk>/confirm/", requests.Confirm.as_view(), name="request-confirm"),
    path("requests/<uuid:pk>/refuse/", requests.Refuse.as_view(), name="request-refuse"),
    path("requests/<uuid:pk>/erase/", erasure.StartErasure.as_view(), name="request-erase"),
    path("requests/<uuid:pk>/receipt/", erasure.ReceiptPage.as_view(), name="receipt"),
    path("erase/", erasure.EraseNow.as_view(), name="erase"),
    path("holds/", holds.Holds.as_view(), name="holds"),
    path("holds/new/", holds.PlaceHold.as_view(), name="hold-new"),
    path("holds/<uuid:pk>/", holds.HeldMemories.as_view(), name="hold"),
    path("holds/<uuid:pk>/export/", holds.HoldExport.as_view(), name="hold-export"),
    path("audit/", audit.AuditLog.as_view(), name="audit"),
    path("audit/check/", audit.ChainCheck.as_view(), name="audit-check"),
    path("audit/<int:sequence>/", audit.EventDetail.as_view(), name="audit-event"),
    path("report/", audit.Report.as_view(), name="report"),
]

administration_pages = [
    path("settings/", settings.General.as_view(), name="settings"),
    path("settings/close/", settings.CloseTenant.as_view(), name="tenant-close"),
    path("settings/export/", settings.ExportTenant.as_view(), name="tenant-export"),
    path("members/", members.Members.as_view(), name="members"),
    path("members/<int:pk>/", members.ChangeRole.as_view(), name="member"),
    path(
        "members/<int:pk>/remove/",
        members.RemoveMember.as_view(),
        name="member-remove",
    ),
    path("invitations/new/", members.Invite.as_view(), name="invite"),
    path(
        "invitations/<uuid:pk>/withdraw/",
        members.Withdraw.as_view(),
        name="invitation-withdraw",
    ),
    path("keys/", keys.Keys.as_view(), name="keys"),
    path("keys/new/", keys.NewKey.as_view(), name="key-new"),
    path("agents/", settings.Agents.as_view(), name="agents"),
    path("agents/<int:pk>/", settings.AgentDetail.as_view(), name="agent"),
    path("webhooks/", webhooks.Webhooks.as_view(), name="webhooks"),
    path("webhooks/new/", webhooks.NewWebhook.as_view(), name="webhook-new"),
    path("webhooks/<uuid:pk>/", webhooks.WebhookLog.as_view(), name="webhook"),
    path(
        "webhooks/<uuid:pk>/edit/",
        webhooks.EditWebhook.as_view(),
        name="webhook-edit",
    ),
    path("webhooks/<uuid:pk>/test/", webhooks.SendTest.as_view(), name="webhook-test"),
    path(
        "webhooks/<uuid:pk>/secret/",
        webhooks.RotateSecret.as_view(),
        name="webhook-rotate",
    ),
    path(
        "webhooks/<uuid:pk>/delete/",
        webhooks.DeleteWebhook.as_view(),
        name="webhook-delete",
    ),
]

operator_pages = [
    path("tenants/", operator.Tenants.as_view(), name="operator-tenants"),
    path("tenants/new/", operator.NewTenant.as_view(), name="operator-tenant-new"),
    path("tenants/<int:pk>/", operator.TenantDetail.as_view(), name="operator-tenant"),
    path("tenants/<int:pk>/invite/", operator.InviteOwner.as_view(), name="operator-invite"),
    path("tenants/<int:pk>/suspend/", operator.Suspend.as_view(), name="operator-suspend"),
    path(
        "tenants/<int:pk>/resume/",
        operator.Suspend.as_view(suspended=False),
        name="operator-resume",
    ),
    path("tenants/<int:pk>/close/", operator.Close.as_view(), name="operator-close"),
    path("plans/", operator.Plans.as_view(), name="operator-plans"),
    path("plans/new/", operator.EditPlan.as_view(), name="operator-plan-new"),
    path("plans/<int:pk>/", operator.EditPlan.as_view(), name="operator-plan"),
    path("health/", operator.Health.as_view(), name="operator-health"),
    path("jobs/", operator.Jobs.as_view(), name="operator-jobs"),
]


tenant_pages: list[URLPattern | URLResolver] = [
    path("", include(compliance_pages)),
    path("", include(administration_pages)),
    path("", overview.Overview.as_view(), name="overview"),
    path("notices/<uuid:pk>/", overview.DismissNotice.as_view(), name="notice-dismiss"),
    path("", include(memories_pages)),
    path("", include(knowledge_pages)),
    path("", include(retention_pages)),
    path("", include(lab_pages)),
]

app_name = "console"
urlpatterns = [
    path("", overview.Home.as_view(), name="home"),
    path("join/<slug:slug>/", Join.as_view(), name="join"),
    path("operator/", include(operator_pages)),
    path("t/<slug:slug>/", include(tenant_pages)),
]
