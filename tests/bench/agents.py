"""What the MCP server adds."""

import statistics
import time

from mcp_client import Client
from measure import medians, report


def mcp(cordon):
    client = Client(cordon)
    client("create", name="box")
    ours, peer = [], []
    for _ in range(10):
        for _ in range(100):
            began = time.perf_counter()
            client("exec", sandbox="box", command="true")
            ours.append(time.perf_counter() - began)
        peer += medians(cordon, ["cordon exec box true"], 1, 100, "-N")
    client.close()
    ours, peer = statistics.median(ours), statistics.median(peer)
    report("MCP sandbox_exec / cordon exec", f"{ours * 1e3:.2f} ms / {peer * 1e3:.2f} ms", ours / peer, "x", at_most=1)
