"""Speaks to `cordon mcp` line by line, for what the official client would never send."""

import json
import subprocess


class Client:
    def __init__(self, cordon, *options):
        self.process = cordon.spawn("mcp", *options, stdin=subprocess.PIPE)
        self.last_id = 0

    def send_bytes(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, method, **params):
        self.last_id += 1
        self.send_bytes(json.dumps({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}).encode() + b"\n")
        return self.last_id

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, **params):
        sent, reply = self.send(method, **params), self.receive()
        assert reply["id"] == sent
        return reply

    def begin(self, tool, **arguments):
        return self.send("tools/call", name="sandbox_" + tool, arguments=arguments)

    def __call__(self, tool, **arguments):
        result = self.ask("tools/call", name="sandbox_" + tool, arguments=arguments)["result"]
        assert not result["isError"], result
        return result.get("structuredContent") or result["content"][0]["text"]

    def refusal(self, tool, **arguments):
        result = self.ask("tools/call", name="sandbox_" + tool, arguments=arguments)["result"]
        assert result["isError"], result
        return result["content"][0]["text"]

    def close(self):
        self.process.stdin.close()
        return self.process.wait()
