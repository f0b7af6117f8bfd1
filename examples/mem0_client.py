"""mem0's own client, pointed at memgov. Run it where `mem0ai` is installed.

MEMGOV_URL=http://127.0.0.1:8000 MEMGOV_API_KEY=mg_... python examples/mem0_client.py
"""

import os

# Before the import: the client reports to its makers whatever the host is.
os.environ["MEM0_TELEMETRY"] = "false"

from mem0 import MemoryClient

client = MemoryClient(api_key=os.environ["MEMGOV_API_KEY"], host=f"{os.environ['MEMGOV_URL']}/mem0")

client.add("Hi! I live in Porto and I am allergic to peanuts.", user_id="example-ben")
found = client.search("What food must I avoid?", filters={"user_id": "example-ben"})
print("Recalled:", found["results"][0]["memory"])
