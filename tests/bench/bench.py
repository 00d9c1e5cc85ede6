"""bench.py [NAME...]: Cordon beside its peers, with every layer on. Run it through `make bench`."""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "e2e"))

from agents import agent, echo, mcp
from browsing import navigate
from egress import audit, bulk, connections, handshakes, http2, memory, requests, rules, scan
from harness import Cordon
from inspection import million, slowdown
from lasting import copies, diff, image, resume
from loopback import interrupted, local
from measure import make_tree, medians, memory_kib, report, show
from scale import execs, many, visits
from serving import served, served_files, served_streams
from starting import first_reply, others, start
from working import c_build, git_status, npm_install


def idle(cordon):
    box = cordon.create()
    box("true")
    keeper, init = box.keeper(), box.child_of_keeper("init")
    time.sleep(1)
    # Only root may read init's PSS, so it is worked out: its program is a file that the keeper maps too.
    kib = [memory_kib(keeper, "Pss", "smaps_rollup"), memory_kib(init, "RssAnon") + memory_kib(init, "RssFile") // 2]
    show("one idle sandbox, PSS", f"keeper {kib[0]} KiB, init {kib[1]} KiB", sum(kib) / 1024, " MiB")


def stream(cordon):
    cordon.create()
    commands = [f"dd if=/dev/zero bs=1M count=1024 | {cat} | cat >/dev/null" for cat in ("cat", "cordon exec box -- cat")]
    plain, ours = medians(cordon, commands, 5, 2)
    report("1 GiB through cat / a plain pipe", f"{1 / ours:.2f} GiB/s / {1 / plain:.2f} GiB/s", plain / ours, "x", at_least=0.8)


def peak_kib(cordon, *words):
    return int(cordon.shell(f"/usr/bin/time -f %M cordon {' '.join(words)}").stderr)


def copy(cordon):
    box = cordon.create()
    make_tree(cordon.home / "tree", 500)
    # Each run has a new target: ext4 is slow to reuse inodes that were freed a moment ago.
    peak = [peak_kib(cordon, "copy", source, "box:") for source in ("tree/0", "tree")]
    commands = ["cp -a tree cp-$$", "cordon copy tree box:in-$$", "cordon copy box:tree out-$$"]
    peer, inward, outward = medians(cordon, commands, 5, 1, "--prepare", "sync")
    assert len(list(box.workspace.glob("in-*/499/99"))) == 5
    report("copy in, 50,000 files / cp -a", f"{inward:.2f} s / {peer:.2f} s", inward / peer, "x", at_most=1.5)
    report("copy out, 50,000 files / cp -a", f"{outward:.2f} s / {peer:.2f} s", outward / peer, "x", at_most=1.5)
    report("its memory, 50,000 / 100 files", f"{peak[1]} KiB / {peak[0]} KiB", peak[1] / peak[0], "x", at_most=1.5)


BENCHMARKS = [start, first_reply, others, c_build, git_status, npm_install, idle, mcp, agent, echo, resume, image, stream,
              requests, http2, handshakes, audit, rules, bulk, connections, local, interrupted, scan,
              served, served_files, slowdown, diff, copy, navigate, many, copies, memory, million, served_streams, visits, execs]

if __name__ == "__main__":
    for benchmark in BENCHMARKS:
        if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
            cordon = Cordon(Path(tempfile.mkdtemp()))
            benchmark(cordon)
            cordon("delete", "--all", timeout=None)  # `copies` leaves two million files
