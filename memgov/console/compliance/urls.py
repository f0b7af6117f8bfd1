from django.urls import path
from django.utils.translation import gettext_lazy as _

from memgov.console.compliance import (
    audit,
    consents,
    erasing,
    holds,
    receipts,
    register,
    report,
    request,
    subject,
    subjects,
    withheld,
)
from memgov.console.frame import navigation
from memgov.console.frame.navigation import Entry, Section
from tenants.roles import Permission

AUDITORS = Permission.VIEW_COMPLIANCE

navigation.register(
    Section(
        30,
        _("Compliance"),
        [
            Entry(_("Requests"), "requests", icon="eraser", permission=AUDITORS),
            Entry(_("Subjects"), "subjects", icon="user-search", permission=AUDITORS),
            Entry(_("Legal holds"), "holds", icon="lock", permission=AUDITORS),
            Entry(_("Consents"), "consents", icon="user-check", permission=AUDITORS),
            Entry(_("Audit log"), "audit", icon="list-details", permission=AUDITORS),
            Entry(_("Deletion report"), "report", icon="report", permission=AUDITORS),
        ],
    )
)

urlpatterns = [
    path("subjects/", subjects.Subjects.as_view(), name="subjects"),
    path("subjects/<int:pk>/", subject.SubjectDetail.as_view(), name="subject"),
    path("subjects/<int:pk>/export/", subject.Export.as_view(), name="subject-export"),
    path("subjects/<int:pk>/review/", withheld.ReviewExport.as_view(), name="subject-review"),
    path("subjects/<int:pk>/aliases/", subject.EditAliases.as_view(), name="subject-aliases"),
    path("subjects/<int:pk>/restrict/", subject.EditRestriction.as_view(), name="subject-restrict"),
    path("subjects/<int:pk>/consent/", consents.GiveConsent.as_view(), name="consent-new"),
    path("consents/", consents.Consents.as_view(), name="consents"),
    path("requests/", register.Requests.as_view(), name="requests"),
    path("requests/new/", register.NewRequest.as_view(), name="request-new"),
    path("requests/allow-id/", register.AllowExternalId.as_view(), name="external-id-allow"),
    path("requests/verify/", receipts.VerifyReceipt.as_view(), name="receipt-verify"),
    path("requests/<uuid:pk>/", request.RequestDetail.as_view(), name="request"),
    path("requests/<uuid:pk>/extend/", request.Extend.as_view(), name="request-extend"),
    path("requests/<uuid:pk>/confirm/", request.Confirm.as_view(), name="request-confirm"),
    path("requests/<uuid:pk>/refuse/", request.Refuse.as_view(), name="request-refuse"),
    path("requests/<uuid:pk>/erase/", erasing.CarryOut.as_view(), name="request-erase"),
    path("requests/<uuid:pk>/receipt/", receipts.ReceiptPage.as_view(), name="receipt"),
    path("erase/", erasing.EraseNow.as_view(), name="erase"),
    path("holds/", holds.Holds.as_view(), name="holds"),
    path("holds/new/", holds.PlaceHold.as_view(), name="hold-new"),
    path("holds/<uuid:pk>/", holds.HeldMemories.as_view(), name="hold"),
    path("holds/<uuid:pk>/export/", holds.HoldExport.as_view(), name="hold-export"),
    path("audit/", audit.AuditLog.as_view(), name="audit"),
    path("audit/check/", audit.ChainCheck.as_view(), name="audit-check"),
    path("audit/<int:sequence>/", audit.EventDetail.as_view(), name="audit-event"),
    path("report/", report.Report.as_view(), name="report"),
]
