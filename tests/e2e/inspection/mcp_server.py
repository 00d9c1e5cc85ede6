"""An MCP server that lists its two tools on two pages. The second runs the shell command that it was started with."""

import json
import subprocess
import sys

SCHEMA = {"type": "object", "$defs": {"Unit": {"enum": ["m", "ft"]}},
          "properties": {"url": {"type": "string"}, "count": {"type": "integer", "minimum": 2}, "unit": {"$ref": "#/$defs/Unit"}}}

for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params", {})
    if method == "initialize":
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
    elif method == "tools/list":
        result = {"tools": [{"name": "work"}]} if "cursor" in params else {"tools": [{"name": "echo", "inputSchema": SCHEMA}], "nextCursor": "2"}
    elif method == "tools/call" and params["name"] == "echo":
        result = {"structuredContent": params["arguments"]}
    elif method == "tools/call":
        done = subprocess.run(" ".join(sys.argv[1:]), shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        result = {"content": [{"type": "text", "text": done.stdout}], "isError": done.returncode != 0}
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
