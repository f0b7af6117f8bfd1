"""Chats through `/extract` or mem0's `add`. A turn that starts with "A: " is the assistant's."""

from dataclasses import dataclass

from memgov.text.extraction.dialogue import Dialogue
from tests.api.support import Mem0
from tests.customer import Customer


def messages_of(*turns):
    def message(turn):
        role = "assistant" if turn.startswith("A: ") else "user"
        return {"role": role, "content": turn.removeprefix("A: ")}

    return [turn if isinstance(turn, dict) else message(turn) for turn in turns]


def facts_in(*turns):
    return [fact.content for fact in Dialogue(dict(enumerate(messages_of(*turns)))).facts()]


@dataclass
class Chat:
    customer: Customer
    route: str

    def say(self, *turns, subject="ada"):
        """Return the memories that were written, and the ids of those that were forgotten."""
        messages = messages_of(*turns)
        if self.route == "extract":
            answer = self.customer.post("/extract", subject=subject, messages=messages)
            return answer["results"], answer["forgotten"]
        body = {"messages": messages, "user_id": subject}
        events = Mem0(self.customer).call("POST", "/v3/memories/add", body)["results"]
        written = [self.customer.read(each) for each in events if each["event"] != "DELETE"]
        return written, [each["id"] for each in events if each["event"] == "DELETE"]

    def stored(self, *turns, **options):
        return self.say(*turns, **options)[0]

    def texts(self, *turns, **options):
        return [memory["content"] for memory in self.stored(*turns, **options)]
