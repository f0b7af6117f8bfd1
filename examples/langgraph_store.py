"""A LangGraph graph whose long-term memory is memgov. It needs `memgov[langgraph]`.

MEMGOV_URL=http://127.0.0.1:8000 MEMGOV_API_KEY=mg_... python examples/langgraph_store.py
"""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore

from memgov.client import Client
from memgov.client.langgraph import MemgovStore


class Turn(TypedDict, total=False):
    user: str
    question: str
    recalled: list[str]


def recall(turn: Turn, *, store: BaseStore) -> Turn:
    items = store.search(("memories", turn["user"]), query=turn["question"], limit=1)
    return {"recalled": [item.value["text"] for item in items]}


with Client() as client:
    # The namespace's second label is the user, so erasing that subject erases their items.
    store = MemgovStore(client, subject=1)
    store.put(("memories", "example-di"), "drink", {"text": "Drinks green tea every morning"})
    store.put(("memories", "example-di"), "pet", {"text": "Has a cat called Miso"})

    graph = StateGraph(Turn).add_node(recall).add_edge(START, "recall").compile(store=store)
    answer = graph.invoke({"user": "example-di", "question": "What do I like to drink?"})
    print("Recalled:", *answer["recalled"])
