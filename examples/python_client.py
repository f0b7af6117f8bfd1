"""An agent's turn, and then a user's request to be forgotten.

MEMGOV_URL=http://127.0.0.1:8000 MEMGOV_API_KEY=mg_... python examples/python_client.py
"""

from memgov.client import Client

with Client() as memory:
    memory.remember("I prefer aisle seats", subject="example-ada", agent="travel")

    recall = memory.search("Which seat should I book?", subject="example-ada")
    best = recall["results"][0]
    print("Recalled:", best["content"])
    memory.feedback(recall["recall_id"], used=[best["id"]])

    erasure = memory.wait_for(memory.erase(subject="example-ada", regime="gdpr"))
    print("Erasure:", erasure["outcome"])
