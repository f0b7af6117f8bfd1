"""The compliance officer's last weeks: requests, a hold, a restriction and consents."""

from memgov.compliance.holds import place_hold
from memgov.compliance.models import Regime
from memgov.compliance.requests import refuse_erasure, request_erasure
from memgov.compliance.subjects import ensure_subject, set_aliases, set_restriction
from memgov.console.demo.content import SUBJECTS
from memgov.console.demo.stage import Stage
from memgov.ingest.write import write_memories
from memgov.memories.sharing.consents import give_consent

ERASED, HELD, WAITING, DUE_SOON, REFUSED, RESTRICTED = SUBJECTS[-6:]


def look_after_subjects(stage: Stage) -> None:
    officer, (writer, reader) = stage.officer, stage.script.agents
    for name in SUBJECTS[:3]:
        subject = ensure_subject(actor=officer, name=name)
        give_consent(actor=officer, subject=subject, from_agent=writer, to_agent=reader)
    set_aliases(actor=officer, name=SUBJECTS[0], aliases=["customer-1001"])
    ensure_subject(actor=officer, name=RESTRICTED)
    set_restriction(actor=officer, name=RESTRICTED, restricted=True, note="Disputes its accuracy.")


def answer_requests(stage: Stage) -> None:
    officer = stage.officer
    write_memories(
        actor=stage.agent,
        drafts=[
            {"content": "Wants to close the account", "subject": ERASED},
            {"content": "Disputes the charge on invoice EX-2207", "subject": HELD},
            {"content": f"Was referred by {HELD}", "subject": SUBJECTS[2]},
        ],
    )
    place_hold(actor=officer, subject=HELD, reason="Chargeback dispute, case EX-2207.")
    received = [
        (ERASED, Regime.GDPR, 6),
        (HELD, Regime.GDPR, 12),
        (WAITING, Regime.CCPA, 2),
        (DUE_SOON, Regime.GDPR, 25),
        (REFUSED, Regime.CCPA, 9),
    ]
    for number, (subject, regime, days_ago) in enumerate(received, 101):
        request = request_erasure(
            actor=officer,
            subject=subject,
            regime=regime,
            received_at=stage.ago(days_ago),
            reference=f"DSR-{number}",
            start=subject in (ERASED, HELD),
        )
        if subject == REFUSED:
            reason = "The sender's identity could not be verified."
            refuse_erasure(actor=officer, erasure_id=request.pk, reason=reason)
    stage.run_jobs()
