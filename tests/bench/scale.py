"""A thousand sandboxes at once, and one that is used a hundred thousand times."""

import os
import time
from pathlib import Path

from egress import PLAIN, SECURE, allowing
from harness import helpers, state_of
from measure import medians, memory_kib, report

EXEC = "cordon exec box -- /bin/true"
SANDBOXES, USES = 1000, 100_000


def kernel_kib():
    sizes = {line.split(":")[0]: int(line.split()[1]) for line in open("/proc/meminfo")}
    return sum(sizes[name] for name in ("SUnreclaim", "PageTables", "KernelStack", "Percpu", "Shmem"))


def many(cordon):
    cordon.create()
    yardstick = "/bin/true"  # the two times of exec are minutes apart, and the machine may have drifted
    alone, bare_then = medians(cordon, [EXEC, yardstick], 10, 50, "-N", "--warmup", "5")
    kernel = kernel_kib()
    for first, count in ((1, 100), (100, SANDBOXES)):
        for number in range(first, count):
            cordon("create", f"box-{number}", "--", "true")
        time.sleep(1)
        in_kernel = (kernel_kib() - kernel) / (count - 1)
        assert cordon("list").stdout.count(" running ") == count
        keepers = sum(memory_kib(pid, "Pss", "smaps_rollup") for pid in helpers("keeper"))
        inits = sum(memory_kib(pid, "RssAnon") for pid in helpers("init"))  # their code is the keepers', and counted there
        report(f"each of {count:,} sandboxes", f"and {in_kernel:.0f} KiB in the kernel", (keepers + inits) / count / 1024, " MiB", at_most=1)
    crowded, bare, listing = medians(cordon, [EXEC, yardstick, "cordon list"], 10, 50, "-N", "--warmup", "5")
    report("list of 1,000 / exec", f"{listing * 1e3:.1f} ms / {crowded * 1e3:.2f} ms", listing / crowded, "x", at_most=20)
    report("exec among 1,000 / alone", f"{crowded * 1e3:.2f} ms / {alone * 1e3:.2f} ms, over the drift of x{bare / bare_then:.2f}",
           crowded / alone / (bare / bare_then), "x", at_most=1.05)


def resources():
    """Of all Cordon's processes. The size of a process's fd folder is its count of descriptors, from Linux 6.2."""
    time.sleep(3)
    return {"KiB": sum(memory_kib(pid, "RssAnon") for pid in helpers()),
            "descriptors": sum(os.stat(f"/proc/{pid}/fd").st_size for pid in helpers()),
            "zombies": sum(state_of(entry.name) == "Z" for entry in Path("/proc").glob("[0-9]*"))}


def report_growth(what, use):
    use(USES // 10)
    before = resources()
    use(USES)
    after = resources()
    figures = ", ".join(f"{before[unit]} to {after[unit]} {unit}" for unit in before)
    assert after["descriptors"] <= before["descriptors"] and after["zombies"] == 0, figures
    report(f"growth over 100,000 {what}", figures, after["KiB"] / before["KiB"], "x", at_most=1.05)


def execs(cordon):
    cordon.create()
    report_growth("execs", lambda count: medians(cordon, [EXEC], 1, count, "-N"))


def visits(cordon):
    with allowing(cordon) as box:
        def load(count, outcome, *options):
            assert f"{count} {outcome}" in box("h2load", "-c4", f"-n{count}", *options).stdout

        def use(count):
            load(count * 4 // 10, "2xx", "-m8", f"https://api.test:{SECURE}/small")
            load(count * 4 // 10, "2xx", "--h1", f"https://api.test:{SECURE}/small")
            load(count // 10, "4xx", "-H", ":method: DELETE", f"https://api.test:{SECURE}/small")
            for _ in range(count // 1000):  # and a tenth on connections of their own
                assert "100 2xx" in box("h2load", "--h1", "-c100", "-n100", f"http://api.test:{PLAIN}/small").stdout

        report_growth("requests", use)
