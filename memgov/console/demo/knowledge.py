"""Facts that contradict each other, a small graph, knowledge, and a memory that went bad."""

from memgov.console.demo.stage import Stage
from memgov.ingest.drafts import Draft
from memgov.ingest.extract import extract_memories
from memgov.ingest.feedback import give_feedback
from memgov.ingest.repair.flags import CLUSTER, raise_flags
from memgov.ingest.write import write_memories
from memgov.knowledge.expansion import expand_hits
from memgov.knowledge.promotion import decide_proposals
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery

SUBJECT = "noor.example"
TEAM = (
    "We use Go 1.22, PostgreSQL 16 and GORM. The checkout service depends on PostgreSQL."
    " The checkout service had bug 342. Dana owns the checkout service. Dana reports to Oskar."
)
# What the subject said, and how many days ago.
STATEMENTS = {
    "I work at Alder": 90,
    "I work at Birch": 3,
    "I live in Lisbon": 0.4,
    "I live in Porto": 0.1,
    "The weekly call is on Monday": 20,
    "The weekly call is on Thursday": 2,
}
PROVEN = ("Invoices go out as PDF, never on paper", "Wants a summary before the details")
RUMOUR = "Refunds need no approval on weekends"


def build_knowledge(stage: Stage) -> None:
    actor = stage.owner
    extract_memories(actor=actor, messages=[{"role": "user", "content": TEAM}], shared={})
    *_, approved, _proposed, rumour = write_memories(
        actor=actor,
        drafts=[
            *(
                Draft(content=said, subject=SUBJECT, created_at=stage.ago(days))
                for said, days in STATEMENTS.items()
            ),
            *(Draft(content=s, subject=SUBJECT, usage={"references": 8}) for s in PROVEN),
            {"content": RUMOUR, "subject": SUBJECT},
        ],
    )
    decide_proposals(actor=stage.reviewer, ids=[approved.memory_id], approve=True)
    for _time in range(CLUSTER):
        query = SearchQuery(text=RUMOUR, subject=SUBJECT, limit=1)
        recall_id = search(actor=actor, query=query, expand=expand_hits).recall_id
        give_feedback(actor=actor, recall_id=recall_id, wrong=[rumour.memory_id])
    raise_flags(stage.tenant)
