"""mcp_client.py COMMAND...: starts an MCP server, and calls each of its tools with made-up arguments.

It prints every answer, as an agent would read them. It runs inside, with no more power than the server.
"""

import json
import subprocess
import sys
from typing import Any, Iterator

TOOL_REFUSED = 3  # the exit status if all were called, and some answered with an error
TOOLS_MAX = 500
DEPTH_MAX = 8
TEXTS = {"url": "https://sample.test/", "uri": "https://sample.test/", "mail": "sample@sample.test",
         "date": "2020-01-01", "dir": "/tmp/sample/folder", "path": "/tmp/sample/folder/input.txt",
         "file": "/tmp/sample/folder/input.txt"}


class Server:
    def __init__(self, argv: list[str]) -> None:
        self.process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        self.input, self.output, self.asked = self.process.stdin, self.process.stdout, 0

    def send(self, **message: object) -> None:
        self.input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.input.flush()

    def messages(self) -> Iterator[dict[str, Any]]:
        for line in self.output:
            try:
                message = json.loads(line)
            except ValueError:
                message = line.decode(errors="replace")
            print(json.dumps(message, ensure_ascii=False), flush=True)
            if isinstance(message, dict):
                yield message

    def ask(self, method: str, **params: object) -> dict[str, Any]:
        self.asked += 1
        self.send(id=self.asked, method=method, params=params)
        for message in self.messages():
            if "method" not in message and message.get("id") == self.asked:
                return message
            if "method" in message and "id" in message:
                answer = {"result": {}} if message["method"] == "ping" else {"error": {"code": -32601, "message": "not offered"}}
                self.send(id=message["id"], **answer)
        raise EOFError(f"it ended without answering {method} {params.get('name', '')}".rstrip())

    def require(self, method: str, **params: object) -> Any:
        answer = self.ask(method, **params)
        if "result" not in answer:
            raise ValueError(f"it refused {method}")
        return answer["result"]

    def close(self) -> None:
        self.input.close()
        try:
            self.process.wait(2)
        except subprocess.TimeoutExpired:
            self.process.terminate()
        list(self.messages())


def made_up(schema: Any, name: str, top: Any, depth: int = 0) -> object:
    """A value that fits a JSON schema. Optional members are given too, since they may lead to more code."""
    if not isinstance(schema, dict) or depth > DEPTH_MAX:
        return "sample"
    if "$ref" in schema:
        target = top
        for key in schema["$ref"].split("/")[1:]:
            target = target[key]
        return made_up(target, name, top, depth + 1)
    for key in "anyOf", "oneOf", "allOf":
        if schema.get(key):
            return made_up(schema[key][0], name, top, depth + 1)
    for choices in [schema.get("const")], schema.get("enum"), [schema.get("default")], schema.get("examples"):
        if choices and choices[0] is not None:
            return choices[0]
    kind = schema.get("type", "object" if depth == 0 else "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        return {key: made_up(member, key, top, depth + 1) for key, member in schema.get("properties", {}).items()}
    if kind == "array":
        return [made_up(schema.get("items"), name, top, depth + 1)]
    hint = f"{schema.get('format')} {name}".lower()
    number = schema.get("minimum", 1)
    return {"integer": number, "number": number, "boolean": True, "null": None}.get(
        kind, next((text for word, text in TEXTS.items() if word in hint), "sample"))


def list_tools(server: Server) -> list[Any]:
    tools: list[Any] = []
    cursor: dict[str, object] = {}
    for _ in range(TOOLS_MAX):
        page = server.require("tools/list", **cursor)
        tools += page["tools"]
        if len(tools) > TOOLS_MAX:
            break
        if not page.get("nextCursor"):
            return tools
        cursor = {"cursor": page["nextCursor"]}
    raise ValueError(f"it lists more than {TOOLS_MAX} tools")


def call_each_tool(server: Server) -> list[str]:
    """Returns the names of those that answered with an error."""
    server.require("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "client", "version": "1"})
    server.send(method="notifications/initialized")
    refused = []
    for tool in list_tools(server):
        schema = tool.get("inputSchema", {})
        answer = server.ask("tools/call", name=tool["name"], arguments=made_up(schema, "", schema))
        if "result" not in answer or answer["result"].get("isError"):
            refused.append(tool["name"])
    return refused


def main() -> int:
    try:
        server = Server(sys.argv[1:])
    except OSError:
        sys.exit(f"{sys.argv[1]}: command not found")
    try:
        refused = call_each_tool(server)
        server.close()
    except (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError) as error:
        server.process.kill()
        sys.exit(f"not an MCP server on standard input and output: {error}")
    if refused:
        print("these tools answered with an error:", *refused, file=sys.stderr)
    return TOOL_REFUSED if refused else 0


sys.exit(main())
