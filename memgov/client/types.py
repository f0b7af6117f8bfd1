"""The client's request and response types. Times in responses are ISO 8601 strings."""

from datetime import date, datetime
from typing import Any, Literal, NotRequired, TypedDict

TtlClass = Literal["preference", "general", "task", "environment", "ephemeral"]
State = Literal["active", "demoted", "queued", "archived", "quarantined", "deleted"]
Regime = Literal["gdpr", "ccpa", "pipl", "user"]


class Relation(TypedDict):
    type: str
    entity: str


class Message(TypedDict):
    """A message in OpenAI's format."""

    role: str
    content: NotRequired[str | list[dict[str, Any]] | None]
    name: NotRequired[str]
    tool_calls: NotRequired[list[dict[str, Any]]]
    tool_call_id: NotRequired[str]


class _Editable(TypedDict, total=False):
    mentions: list[str]
    derived_from: list[str]
    ttl_class: TtlClass
    importance: float
    confidence: float
    protected: bool
    expires_at: datetime | str | None
    tags: list[str]
    metadata: dict[str, Any]
    event: str | None
    entity: str | None
    attribute: str | None
    relations: list[Relation]


class Changes(_Editable, total=False):
    content: str


class Origin(TypedDict, total=False):
    subject: str | None
    agent: str | None
    conversation: str | None
    task: str | None
    created_at: datetime | str


class Fields(_Editable, Origin, total=False):
    speaker: str
    external_id: str
    usage: dict[str, Any]


class NewMemory(Fields):
    content: str


class _CommonFilters(TypedDict, total=False):
    agent: str
    conversation: str
    ttl_class: TtlClass
    created_after: datetime | str
    created_before: datetime | str


class Filters(_CommonFilters, total=False):
    subject: str
    task: str
    external_id: str
    tag: str
    event: str
    state: State
    protected: bool
    uncertain: bool


class SearchOptions(_CommonFilters, total=False):
    subject: str | None
    limit: int
    tags: list[str]
    metadata: dict[str, Any]
    min_confidence: float
    min_relevance: float
    include_archived: bool
    include_superseded: bool
    as_of: date | str
    rerank: bool


class Score(TypedDict):
    value: float
    importance: float
    dynamic: float
    frequency: float


class Memory(TypedDict):
    id: str
    content: str
    subject: str | None
    agent: str | None
    conversation: str | None
    task: str | None
    speaker: str | None
    event: str | None
    mentions: list[str]
    derived_from: list[str]
    tags: list[str]
    metadata: dict[str, Any]
    external_id: str | None
    entity: str | None
    attribute: str | None
    relations: list[Relation]
    ttl_class: TtlClass
    state: State
    reason: str | None
    protected: bool
    expired: bool
    uncertain: bool
    importance: float
    confidence: float
    current_confidence: float
    version: int
    created_at: str
    updated_at: str
    state_changed_at: str
    confirmed_at: str
    expires_at: str | None
    valid_from: str
    valid_until: str | None
    usage: dict[str, Any]
    score: Score


class Hit(Memory):
    relevance: float


class Conflict(TypedDict):
    id: str
    memories: list[str]
    question: str


class Extracted(list[Memory]):
    """The extracted memories, with their open conflicts and what a request to forget did."""

    def __init__(self, answer: dict[str, Any]) -> None:
        super().__init__(answer["results"])
        self.conflicts: list[Conflict] = answer["conflicts"]
        self.forgotten: list[str] = answer.get("forgotten", [])
        self.flagged: list[str] = answer.get("flagged", [])


class File(TypedDict):
    id: str
    state: Literal["pending", "running", "done", "failed"]
    error: str | None
    kind: Literal["image", "audio", "video", "document"]
    content_type: str
    bytes: int
    pages: int | None
    seconds: float | None
    created_at: str
    memories: list[str]


class FileHit(TypedDict):
    id: str
    kind: str
    score: float
    visual: float
    words: float
    memory: Memory


class Recall(TypedDict):
    recall_id: str
    results: list[Hit]
    conflicts: NotRequired[list[Conflict]]


class Context(TypedDict):
    text: str
    tokens: int
    # How many protected memories did not fit.
    omitted: int
    recall_id: str
    memory_ids: list[str]
    strategy_ids: list[str]
    conflicts: list[Conflict]


class Counted(TypedDict):
    used: list[str]
    wrong: list[str]
    ignored: list[str]
    missing: list[dict[str, Any]]


class Erasure(TypedDict):
    id: str
    state: str
    outcome: Literal["erased", "partly_erased", "nothing_found", "refused"] | None
    regime: Regime
    due_at: str


class Receipt(TypedDict):
    receipt: dict[str, Any]
    jws: str
