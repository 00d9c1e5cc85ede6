"""Connections that stay within the sandbox, beside the same on the host."""

from egress import in_turn
from measure import report

LISTEN = """
import os, signal, socket, statistics, sys, tempfile, time
family = getattr(socket, sys.argv[1])
server = socket.socket(family)
server.bind(tempfile.mktemp() if family == socket.AF_UNIX else ("127.0.0.1", 0))
server.listen()
address = server.getsockname()
"""
TIMED = LISTEN + """
times = []
for _ in range(10000):
    began = time.perf_counter()
    with socket.socket(family) as client:
        client.connect(address)
        os.close(server._accept()[0])
    times.append(time.perf_counter() - began)
print(statistics.median(times) * 1e6)
"""
UNDER_A_TIMER = LISTEN + """
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
broken = 0
for _ in range(10000):
    with socket.socket(family) as client:
        client.connect(address)
        try:
            client.send(b"x")
            server.accept()[0].close()
        except OSError:
            broken += 1
signal.setitimer(signal.ITIMER_REAL, 0)
print(broken)
"""


def both(cordon, source, family):
    cordon("copy", cordon.file("job.py", source), "coder-sandbox:")
    return in_turn(cordon, [f"{inside}python3 job.py {family}" for inside in ("", "cordon exec coder-sandbox -- ")], 9, r"(\S+)")


def local(cordon):
    for what, family, target in (("loopback TCP", "AF_INET", 1.6), ("Unix socket", "AF_UNIX", 1.1)):
        host, ours = both(cordon, TIMED, family)
        report(f"{what} connection / host", f"{ours:.1f} us / {host:.1f} us", ours / host, "x", at_most=target)


def interrupted(cordon):
    host, ours = both(cordon, UNDER_A_TIMER, "AF_INET")
    report("broken of 10,000, at 1 kHz", f"the host has {host:.0f}", ours, "", at_most=20)
