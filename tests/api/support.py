"""Minimal clients for the mem0 and MCP entry points."""

import json
from dataclasses import dataclass

from tests.customer import Customer

HOST = "http://127.0.0.1"


@dataclass
class Mem0:
    customer: Customer

    def call(self, method, path, body=None, status=200, **query):
        response = self.customer.request(
            method,
            f"{HOST}/mem0{path}/",
            body,
            query=query or None,
            headers={"Authorization": f"Token {self.customer.secret}"},
        )
        assert response.status_code == status, response.content
        assert response["Content-Type"] == "application/json"
        return response.json()

    def add(self, text, status=200, **options):
        body = {"messages": [{"role": "user", "content": text}], "infer": False, **options}
        answer = self.call("POST", "/v3/memories/add", body, status)
        return answer["results"][0] if status == 200 else answer

    def listed(self, filters, **options):
        page = self.call("POST", "/v3/memories", {"filters": filters, **options})
        return sorted(each["memory"] for each in page["results"])

    def found(self, query, filters, **options):
        body = {"query": query, "filters": filters, **options}
        return [
            each["memory"] for each in self.call("POST", "/v3/memories/search", body)["results"]
        ]


@dataclass
class Mcp:
    customer: Customer

    def send(self, message, **headers):
        headers = {"Accept": "application/json, text/event-stream", **headers}
        return self.customer.request("POST", f"{HOST}/mcp", message, headers=headers)

    def ask(self, method, params, **headers):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.send(message, **headers)

    def tools(self):
        listed = self.ask("tools/list", {}).json()["result"]["tools"]
        return {tool["name"]: set(tool["inputSchema"]["properties"]) for tool in listed}

    def result(self, name, arguments):
        response = self.ask("tools/call", {"name": name, "arguments": arguments})
        assert response.status_code == 200, response.content
        return response.json()["result"]

    def call(self, name, **arguments):
        result = self.result(name, arguments)
        assert not result.get("isError"), result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def error(self, name, **arguments):
        result = self.result(name, arguments)
        assert result["isError"], result
        return result["content"][0]["text"]
