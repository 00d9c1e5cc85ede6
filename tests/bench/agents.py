"""What the MCP server, `agent` and `attach` add."""

import os
import select
import statistics
import time

from harness import Terminal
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


def agent(cordon):
    """The shipped claude preset on a terminal, in a folder of one file. The agent is `true`, so the rest is Cordon's."""
    cordon.file("app/file", ""), cordon.file("bin/claude", "#!/bin/true\n", 0o755)
    cordon.env.update(PATH=f"{cordon.home}/bin:{cordon.env['PATH']}", ANTHROPIC_API_KEY="made-up-key")
    cordon.shell("git init -q app")

    def seconds(*argv):
        began = time.perf_counter()
        terminal = Terminal(cordon, *argv)
        assert terminal.process.wait() == 0
        took = time.perf_counter() - began
        terminal.finish()
        return took

    start = ["cordon", "agent", "claude", "--project", "app"]
    rounds = [(seconds("claude"), seconds(*start, "--new"), seconds(*start)) for _ in range(30)]
    own, first, again = map(statistics.median, zip(*rounds))
    report("cordon agent adds, at first", f"{first * 1e3:.1f} ms / {own * 1e3:.1f} ms", (first - own) * 1e3, " ms", at_most=100)
    report("cordon agent adds, rejoining", f"{again * 1e3:.1f} ms / {own * 1e3:.1f} ms", (again - own) * 1e3, " ms", at_most=100)


def echo(cordon):
    """From a key on the user's terminal to its echo there, by a program that reads and writes each byte."""
    script = "stty raw -echo; echo ready; exec cat"
    cordon.create().detach(script, "-t")
    tmux = ["tmux", "-S", cordon.home / "tmux", "-f", "/dev/null"]
    terminals = [Terminal(cordon, "cordon", "attach", "box"), Terminal(cordon, *tmux, "new", script, ";", "set", "status", "off")]
    times = [[], []]
    for terminal in terminals:
        terminal.expect("ready")
    for _ in range(2000):
        for terminal, kept in zip(terminals, times):
            time.sleep(0.002)
            terminal.read()
            began = time.perf_counter()
            terminal.type("#")
            while select.select([terminal.master], [], []) and b"#" not in os.read(terminal.master, 4096):
                pass
            kept.append(time.perf_counter() - began)
    cordon.shell(f"tmux -S {cordon.home}/tmux kill-server")
    ours, peer = map(statistics.median, times)
    report("a key's echo, attach / tmux", f"{ours * 1e6:.0f} us / {peer * 1e6:.0f} us", ours / peer, "x", at_most=1.5)
