"""The two demo scenarios. Every person, booking and ticket is fictional."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_FIRST = ("ada", "bo", "cleo", "dev", "eli", "fen", "gus", "hana", "ivo", "june")
SUBJECTS = [f"{first}.{last}" for last in ("example", "sample", "fictional") for first in _FIRST]

WORDS: dict[str, Sequence[object]] = {
    "city": ("Lisbon", "Kyoto", "Oslo", "Lima", "Cairo", "Hanoi", "Porto", "Tallinn", "Nairobi"),
    "month": ("March", "April", "May", "June", "September", "October"),
    "seat": ("an aisle", "a window", "an exit-row"),
    "food": ("peanuts", "shellfish", "sesame", "kiwi"),
    "room": ("a quiet room on a high floor", "a room with a bath", "small family-run hotels"),
    "pastime": ("hiking", "street food", "modern art", "birdwatching", "live jazz", "cycling"),
    "sight": ("old town", "main station", "harbour", "conference centre"),
    "verdict": ("too noisy at night", "good value", "too far from the centre", "spotless"),
    "device": ("router", "thermostat", "doorbell", "smart plug", "speaker", "hub"),
    "fault": ("drops Wi-Fi at night", "will not pair", "restarts by itself", "shows a red light"),
    "channel": ("e-mail", "a phone call", "chat"),
    "small": range(2, 10),
    "number": range(1000, 10_000),
}


@dataclass(frozen=True)
class MemoryTemplate:
    """A template for a memory's content, with its relative frequency."""

    weight: int
    text: str
    ttl_class: str
    tag: str = ""
    # If true, the placeholders are always filled in the same way for one subject, as an account
    # number would be.
    stable: bool = False


@dataclass(frozen=True)
class Scenario:
    slug: str
    name: str
    plan: str
    quota: int
    agents: Sequence[str]
    days: int
    # The agents are active every this many days, with about this many writes and recalls.
    every: int
    writes: int
    recalls: int
    templates: Sequence[MemoryTemplate]
    shared: Sequence[str]
    questions: Sequence[str]
    # Policy changes, by day number.
    policies: Mapping[int, dict[str, Any]]


TRAVEL = Scenario(
    slug="demo-travel",
    name="Example Travel",
    plan="demo-team",
    quota=460,
    agents=("concierge", "booking"),
    days=84,
    every=2,
    writes=14,
    recalls=3,
    templates=(
        MemoryTemplate(
            3,
            "Prefers {seat} seat on flights longer than {small} hours",
            "preference",
            "flights",
            stable=True,
        ),
        MemoryTemplate(
            2, "Likes {room} when staying in {city}", "preference", "hotels", stable=True
        ),
        MemoryTemplate(
            1, "Is allergic to {food}; always tell the airline", "preference", "health", stable=True
        ),
        MemoryTemplate(
            1, "Frequent flyer account number is EX-{number}", "preference", "flights", stable=True
        ),
        MemoryTemplate(5, "Went to {city} in {month} and loved the {pastime}", "general", "trips"),
        MemoryTemplate(
            2,
            "Is planning {small} nights in {city} in {month} with the family",
            "general",
            "trips",
            stable=True,
        ),
        MemoryTemplate(
            3,
            "Booked {small} nights in {city} for {month}, close to the {sight}",
            "general",
            "trips",
        ),
        MemoryTemplate(2, "Found the hotel in {city} {verdict}", "general", "hotels"),
        MemoryTemplate(3, "Asked whether {city} is good for {pastime}", "general"),
        MemoryTemplate(3, "Thanks, that list of {small} ideas for {city} looks great!", "general"),
        MemoryTemplate(
            1, "计划明年去杭州旅行{small}天，想住在西湖附近", "general", "trips", stable=True
        ),
        MemoryTemplate(
            2, "Booking EX{number} to {city} is waiting for a passport scan", "task", "bookings"
        ),
        MemoryTemplate(
            2, "Refund of {number} EUR for the {city} hotel is due in {month}", "task", "refunds"
        ),
        MemoryTemplate(
            1,
            "Uses version {small}.{small} of the app, with prices in euros",
            "environment",
            stable=True,
        ),
    ),
    shared=(
        "Refunds reach the original card within five working days",
        "Never book a connection shorter than 50 minutes",
        "The support desk is open from 8:00 to 20:00, Monday to Saturday",
        "Cabin baggage is limited to 8 kg on partner airlines",
    ),
    questions=(
        "Which seat do they prefer on flights?",
        "Any allergies to tell the airline?",
        "What trip are they planning with the family?",
        "How long do refunds take?",
        "What kind of hotel room do they like?",
        "Where did they go, and what did they love?",
        "Which nights have they booked?",
    ),
    policies={
        0: {"timezone": "Europe/Lisbon", "alpha": 0.5, "beta": 0.2},
        12: {"task_ttl_days": 14, "observe_days": 10},
        30: {"auto_approve_below": 0.2},
    },
)

SUPPORT = Scenario(
    slug="demo-support",
    name="Sample Devices Support",
    plan="demo-starter",
    quota=250,
    agents=("helpdesk", "triage"),
    days=84,
    every=7,
    writes=11,
    recalls=2,
    templates=(
        MemoryTemplate(
            2,
            "Prefers {channel} for updates about the {device}",
            "preference",
            "contact",
            stable=True,
        ),
        MemoryTemplate(4, "Bought a {device} in {month}, order SD-{number}", "general", "orders"),
        MemoryTemplate(3, "Hello again, is anyone there about my {device}?", "general"),
        MemoryTemplate(4, "Ticket {number}: the {device} {fault}", "task", "tickets"),
        MemoryTemplate(
            2,
            "The {device} runs firmware {small}.{small}.{small}",
            "environment",
            "firmware",
            stable=True,
        ),
    ),
    shared=(
        "Holding the reset button for ten seconds restores any device's factory settings",
        "The warranty lasts two years from delivery",
    ),
    questions=("What did they order?", "How do I reset a device?", "Which firmware is installed?"),
    policies={
        0: {"timezone": "Asia/Singapore", "alpha": 0.3, "beta": 0.5, "gamma": 0.2},
        20: {"disposal": "archive", "archive_fallback": True, "auto_approve_below": 0.12},
        60: {"second_approver": True},
    },
)
