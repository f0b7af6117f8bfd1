"""The turns of a dialogue, with the facts and the requests that were found in them."""

from dataclasses import dataclass, field

from memgov.text.extraction import answers
from memgov.text.extraction.quotes import Part, Voice
from memgov.text.extraction.targets import Target


@dataclass
class Fact:
    content: str
    # The number of its message.
    message: int
    speaker: str = ""
    inferred: bool = False
    # It may be somebody else's words, or a joke.
    unsure: bool = False
    # False where an earlier sentence may have set the scene: "I had a dream. I moved to Rome."
    may_supersede: bool = True
    # Set where the question that it answers says more than its text does.
    must_keep: bool | None = None
    category: str = ""

    def extend(self, text: str, stop: str = ".") -> None:
        self.content += f"{stop if self.content[-1].isalnum() else ''} {text}"


@dataclass
class Request:
    """A request to forget. It takes effect once the whole dialogue has not withdrawn it."""

    # What earlier calls may have stored.
    targets: list[Target]
    # The sentences that it points at, if it says "forget that".
    meant: list[Part]
    # The facts that were stated before it, each with its turn.
    earlier: list[tuple["Turn", Fact, Part]]


@dataclass
class Turn:
    """A user's message with the replies to it, which may repeat it."""

    number: int
    speaker: str
    parts: list[Part]
    # Each fact with the sentence that states it.
    facts: list[tuple[Fact, Part]] = field(default_factory=list)
    replies: list[int] = field(default_factory=list)
    # What the assistant had said before it.
    answers_to: str = ""
    has_request: bool = False
    requests: list[Request] = field(default_factory=list)
    # What may be requests too. They delete nothing.
    doubts: list[Request] = field(default_factory=list)
    # What it announces of the speaker's next message.
    next_voice: Voice = Voice.OWN
    # The short answer that it gives or adds to.
    answer: tuple[Fact, answers.Answer] | None = None

    @property
    def is_plain(self) -> bool:
        """Whether all of it is the user's own words, to be remembered."""
        return not self.has_request and not any(part.voice for part in self.parts)

    def withhold(self) -> None:
        for part in self.parts:
            part.voice = Voice.OTHER
