"""Every route of the console. `frame.navigation` has the sidebar."""

from django.urls import URLPattern, URLResolver, include, path

from memgov.console.pages import audit as compliance__audit
from memgov.console.pages import bench as lab__bench
from memgov.console.pages import closing as administration__closing
from memgov.console.pages import conflicts as knowledge__conflicts
from memgov.console.pages import consents as compliance__consents
from memgov.console.pages import decided as retention__decided
from memgov.console.pages import editing as memories__editing
from memgov.console.pages import entities as knowledge__entities
from memgov.console.pages import erasing as compliance__erasing
from memgov.console.pages import erasure as compliance__receipts
from memgov.console.pages import experiments as lab__experiments
from memgov.console.pages import export as memories__export
from memgov.console.pages import general as administration__general
from memgov.console.pages import health as lab__health
from memgov.console.pages import history as retention__history
from memgov.console.pages import holds as compliance__holds
from memgov.console.pages import home, overview
from memgov.console.pages import imports as memories__imports
from memgov.console.pages import inviting as administration__inviting
from memgov.console.pages import keys as administration__keys
from memgov.console.pages import knowledge as knowledge__repair
from memgov.console.pages import lab as lab__simulations
from memgov.console.pages import members as administration__members
from memgov.console.pages import memories as memories__listing
from memgov.console.pages import memory as memories__detail
from memgov.console.pages import operator as operator__tenants
from memgov.console.pages import operator_health as operator__health
from memgov.console.pages import plans as operator__plans
from memgov.console.pages import playground as memories__playground
from memgov.console.pages import policy_editing as retention__editing
from memgov.console.pages import proposals as knowledge__proposals
from memgov.console.pages import report as compliance__report
from memgov.console.pages import request as compliance__request
from memgov.console.pages import requests as compliance__register
from memgov.console.pages import retention as retention__backups
from memgov.console.pages import review as retention__review
from memgov.console.pages import settings as administration__agents
from memgov.console.pages import subject as compliance__subject
from memgov.console.pages import subjects as compliance__subjects
from memgov.console.pages import sweep_report as retention__sweep_report
from memgov.console.pages import sweeps as retention__sweeps
from memgov.console.pages import tunings as lab__tunings
from memgov.console.pages import verification as memories__verification
from memgov.console.pages import webhooks as administration__webhooks
from memgov.console.pages import withheld as compliance__withheld
from memgov.console.pages.joining import Join

memories_pages = [
    path("memories/", memories__listing.Memories.as_view(), name="memories"),
    path("memories/export/", memories__export.ExportMemories.as_view(), name="memory-export"),
    path("memories/add/", memories__editing.AddMemory.as_view(), name="memory-add"),
    path("memories/<uuid:pk>/", memories__detail.MemoryPage.as_view(), name="memory"),
    path("memories/<uuid:pk>/edit/", memories__editing.EditMemory.as_view(), name="memory-edit"),
    path(
        "memories/<uuid:pk>/versions/<int:version>/",
        memories__detail.RollBackMemory.as_view(),
        name="memory-rollback",
    ),
    path("imports/", memories__imports.Imports.as_view(), name="imports"),
    path("imports/<uuid:pk>/", memories__imports.ImportReport.as_view(), name="import"),
    path("verification/", memories__verification.Verification.as_view(), name="verification"),
    path("playground/", memories__playground.Playground.as_view(), name="playground"),
]

knowledge_pages = [
    path("conflicts/", knowledge__conflicts.Conflicts.as_view(), name="conflicts"),
    path("entities/", knowledge__entities.Entities.as_view(), name="entities"),
    path("entities/<uuid:pk>/", knowledge__entities.EntityCard.as_view(), name="entity"),
    path("entities/<uuid:pk>/graph/", knowledge__entities.Graph.as_view(), name="graph"),
    path("knowledge/", knowledge__proposals.Proposals.as_view(), name="proposals"),
    path("knowledge/approved/", knowledge__proposals.Approved.as_view(), name="knowledge"),
    path("repair/", knowledge__repair.Flags.as_view(), name="repair"),
    path("repair/undo/", knowledge__repair.Undo.as_view(), name="repair-undo"),
]

retention_pages = [
    path("review/", retention__review.Review.as_view(), name="review"),
    path("review/decided/", retention__decided.Decided.as_view(), name="review-decided"),
    path("review/undo/", retention__decided.Undo.as_view(), name="review-undo"),
    path("backups/", retention__backups.Backups.as_view(), name="backups"),
    path("sweeps/", retention__sweeps.Sweeps.as_view(), name="sweeps"),
    path("sweeps/<uuid:pk>/", retention__sweep_report.SweepReport.as_view(), name="sweep"),
    path("policy/", retention__editing.EditPolicy.as_view(), name="policy"),
    path("policy/history/", retention__history.History.as_view(), name="policy-history"),
    path(
        "policy/history/<int:version>/",
        retention__history.RollBack.as_view(),
        name="policy-rollback",
    ),
]

lab_pages = [
    path("lab/", lab__bench.Bench.as_view(), name="lab"),
    path("lab/simulate/", lab__simulations.Simulate.as_view(), name="simulate"),
    path(
        "lab/simulations/<uuid:pk>/", lab__simulations.SimulationReport.as_view(), name="simulation"
    ),
    path("lab/tune/", lab__tunings.Tune.as_view(), name="tune"),
    path("lab/tunings/<uuid:pk>/", lab__tunings.TuningReport.as_view(), name="tuning"),
    path("lab/experiment/", lab__experiments.StartExperiment.as_view(), name="experiment-start"),
    path(
        "lab/experiments/<uuid:pk>/", lab__experiments.ExperimentReport.as_view(), name="experiment"
    ),
    path("health/", lab__health.Health.as_view(), name="health"),
]

compliance_pages = [
    path("subjects/", compliance__subjects.Subjects.as_view(), name="subjects"),
    path("subjects/<int:pk>/", compliance__subject.SubjectDetail.as_view(), name="subject"),
    path("subjects/<int:pk>/export/", compliance__subject.Export.as_view(), name="subject-export"),
    path(
        "subjects/<int:pk>/review/",
        compliance__withheld.ReviewExport.as_view(),
        name="subject-review",
    ),
    path(
        "subjects/<int:pk>/aliases/",
        compliance__subject.EditAliases.as_view(),
        name="subject-aliases",
    ),
    path(
        "subjects/<int:pk>/restrict/",
        compliance__subject.EditRestriction.as_view(),
        name="subject-restrict",
    ),
    path(
        "subjects/<int:pk>/consent/", compliance__consents.GiveConsent.as_view(), name="consent-new"
    ),
    path("consents/", compliance__consents.Consents.as_view(), name="consents"),
    path("requests/", compliance__register.Requests.as_view(), name="requests"),
    path("requests/new/", compliance__register.NewRequest.as_view(), name="request-new"),
    path(
        "requests/allow-id/",
        compliance__register.AllowExternalId.as_view(),
        name="external-id-allow",
    ),
    path("requests/verify/", compliance__receipts.VerifyReceipt.as_view(), name="receipt-verify"),
    path("requests/<uuid:pk>/", compliance__request.RequestDetail.as_view(), name="request"),
    path("requests/<uuid:pk>/extend/", compliance__request.Extend.as_view(), name="request-extend"),
    path(
        "requests/<uuid:pk>/confirm/", compliance__request.Confirm.as_view(), name="request-confirm"
    ),
    path("requests/<uuid:pk>/refuse/", compliance__request.Refuse.as_view(), name="request-refuse"),
    path("requests/<uuid:pk>/erase/", compliance__erasing.CarryOut.as_view(), name="request-erase"),
    path("requests/<uuid:pk>/receipt/", compliance__receipts.ReceiptPage.as_view(), name="receipt"),
    path("erase/", compliance__erasing.EraseNow.as_view(), name="erase"),
    path("holds/", compliance__holds.Holds.as_view(), name="holds"),
    path("holds/new/", compliance__holds.PlaceHold.as_view(), name="hold-new"),
    path("holds/<uuid:pk>/", compliance__holds.HeldMemories.as_view(), name="hold"),
    path("holds/<uuid:pk>/export/", compliance__holds.HoldExport.as_view(), name="hold-export"),
    path("audit/", compliance__audit.AuditLog.as_view(), name="audit"),
    path("audit/check/", compliance__audit.ChainCheck.as_view(), name="audit-check"),
    path("audit/<int:sequence>/", compliance__audit.EventDetail.as_view(), name="audit-event"),
    path("report/", compliance__report.Report.as_view(), name="report"),
]

administration_pages = [
    path("settings/", administration__general.General.as_view(), name="settings"),
    path("settings/close/", administration__closing.CloseTenant.as_view(), name="tenant-close"),
    path("settings/export/", administration__closing.ExportTenant.as_view(), name="tenant-export"),
    path("members/", administration__members.Members.as_view(), name="members"),
    path("members/<int:pk>/", administration__members.ChangeRole.as_view(), name="member"),
    path(
        "members/<int:pk>/remove/",
        administration__members.RemoveMember.as_view(),
        name="member-remove",
    ),
    path("invitations/new/", administration__inviting.Invite.as_view(), name="invite"),
    path(
        "invitations/<uuid:pk>/withdraw/",
        administration__inviting.Withdraw.as_view(),
        name="invitation-withdraw",
    ),
    path("keys/", administration__keys.Keys.as_view(), name="keys"),
    path("keys/new/", administration__keys.NewKey.as_view(), name="key-new"),
    path("agents/", administration__agents.Agents.as_view(), name="agents"),
    path("agents/<int:pk>/", administration__agents.AgentDetail.as_view(), name="agent"),
    path("webhooks/", administration__webhooks.Webhooks.as_view(), name="webhooks"),
    path("webhooks/new/", administration__webhooks.NewWebhook.as_view(), name="webhook-new"),
    path("webhooks/<uuid:pk>/", administration__webhooks.WebhookLog.as_view(), name="webhook"),
    path(
        "webhooks/<uuid:pk>/edit/",
        administration__webhooks.EditWebhook.as_view(),
        name="webhook-edit",
    ),
    path(
        "webhooks/<uuid:pk>/test/", administration__webhooks.SendTest.as_view(), name="webhook-test"
    ),
    path(
        "webhooks/<uuid:pk>/secret/",
        administration__webhooks.RotateSecret.as_view(),
        name="webhook-rotate",
    ),
    path(
        "webhooks/<uuid:pk>/delete/",
        administration__webhooks.DeleteWebhook.as_view(),
        name="webhook-delete",
    ),
]

operator_pages = [
    path("tenants/", operator__tenants.Tenants.as_view(), name="operator-tenants"),
    path("tenants/new/", operator__tenants.NewTenant.as_view(), name="operator-tenant-new"),
    path("tenants/<int:pk>/", operator__tenants.TenantDetail.as_view(), name="operator-tenant"),
    path(
        "tenants/<int:pk>/invite/", operator__tenants.InviteOwner.as_view(), name="operator-invite"
    ),
    path("tenants/<int:pk>/suspend/", operator__tenants.Suspend.as_view(), name="operator-suspend"),
    path(
        "tenants/<int:pk>/resume/",
        operator__tenants.Suspend.as_view(suspended=False),
        name="operator-resume",
    ),
    path("tenants/<int:pk>/close/", operator__tenants.Close.as_view(), name="operator-close"),
    path("plans/", operator__plans.Plans.as_view(), name="operator-plans"),
    path("plans/new/", operator__plans.EditPlan.as_view(), name="operator-plan-new"),
    path("plans/<int:pk>/", operator__plans.EditPlan.as_view(), name="operator-plan"),
    path("health/", operator__health.Health.as_view(), name="operator-health"),
    path("jobs/", operator__health.Jobs.as_view(), name="operator-jobs"),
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
    path("", home.Home.as_view(), name="home"),
    path("join/<slug:slug>/", Join.as_view(), name="join"),
    path("operator/", include(operator_pages)),
    path("t/<slug:slug>/", include(tenant_pages)),
]
