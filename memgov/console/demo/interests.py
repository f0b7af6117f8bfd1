"""Gives one of the demo's subjects a change of interest."""

from memgov.console.demo.content import TRAVEL
from memgov.console.demo.history import DemoTenant
from memgov.ingest.drafts import Draft
from memgov.ingest.write import write_memories

SUBJECT = "mira.example"
MUSEUMS = (
    *("Loved the modern art museum", "Booked a museum pass", "Asked which galleries open late"),
    *("Saw a sculpture exhibition", "Wants a guide for the art museum", "Asked about art fairs"),
    *("Found the portrait gallery crowded", "Bought an exhibition catalogue"),
    *("Spent a day at the design museum", "Asked for a quiet art gallery"),
    *("Liked the Impressionist paintings", "Wants tickets for the Vermeer exhibition"),
)
SKIING = (
    *("Asked which ski resorts have snow", "Wants to rent skis and boots", "Booked ski lessons"),
    *("Compared ski passes", "Wants a chalet near the ski lift", "Asked about easy ski slopes"),
)


def change_an_interest(demo: DemoTenant) -> None:
    if demo.scenario is TRAVEL:
        days = {text: 9 + 4 * place for place, text in enumerate(MUSEUMS)}
        days |= {text: place for place, text in enumerate(SKIING)}
        # The tenant is nearly full, and the drift would go with these if a sweep took them.
        drafts = [
            Draft(
                content=text,
                subject=SUBJECT,
                created_at=demo.ago(ago),
                importance=0.85,
                usage={"tasks": 3},
            )
            for text, ago in days.items()
        ]
        write_memories(actor=demo.agent, drafts=drafts)
