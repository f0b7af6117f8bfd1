"""Ask mem0 and memgov the same questions about one user, and print their answers side by side.

MEM0_HOST=... MEM0_API_KEY=... MEMGOV_URL=... MEMGOV_API_KEY=... \
    python examples/mem0_compare.py USER QUESTION...
"""

import os
import sys

os.environ["MEM0_TELEMETRY"] = "false"

from mem0 import MemoryClient

clients = {
    "mem0": MemoryClient(os.environ["MEM0_API_KEY"], os.environ["MEM0_HOST"]),
    "memgov": MemoryClient(os.environ["MEMGOV_API_KEY"], f"{os.environ['MEMGOV_URL']}/mem0"),
}
user, *questions = sys.argv[1:]

for question in questions:
    print(question)
    for name, client in clients.items():
        found = client.search(question, filters={"user_id": user}, top_k=3)["results"]
        print(f"  {name:7}", " | ".join(each["memory"] for each in found) or "(nothing)")
