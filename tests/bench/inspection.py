"""What being watched costs."""

import json
import statistics
import subprocess

from measure import report

JOBS = {
    "write, read, rename, delete": """python3 -c '
import os
os.makedirs("work")
for i in range(10000):
    with open(f"work/{i}", "w") as file: file.write("x" * 1024)
    with open(f"work/{i}") as file: file.read()
    os.rename(f"work/{i}", f"work/{i}.done")
for name in os.listdir("work"): os.remove("work/" + name)
os.rmdir("work")'""",
    "cp -R, grep -r, rm -r": "cp -R /usr/include copy; grep -r needle copy >/dev/null; rm -r copy",
    "only open and close": """python3 -c '
import os
for i in range(100000): os.close(os.open("/etc/passwd", 0))'""",
}
TIMED = 'cd /tmp; began=$(date +%s%N); {}; echo $(($(date +%s%N) - began))'


def slowdown(cordon):
    """Each job times itself, in memory: on a disk the filesystem would hide the cost."""
    for name, job in JOBS.items():
        script = TIMED.format(job)
        ways = [
            lambda: cordon("run", script).stdout,
            lambda: json.loads(cordon("report", "--", "sh", "-c", script).stdout)["coverage"]["runs"][0]["stdout"],
            lambda: cordon("run", "--profile", "debug", "--", *"strace -f --seccomp-bpf -e trace=%file -o /dev/null sh -c".split(), script).stdout,
        ]
        plain, ours, peer = map(statistics.median, zip(*([int(way()) / 1e9 for way in ways] for _ in range(5))))
        report(f"inspect: {name}", f"{ours:.2f} s / {plain:.2f} s; strace {peer / plain:.1f}x", ours / plain, "x", at_most=2)


def million(cordon):
    job = "import os\nfor i in range(499000): os.close(os.open(name := f'/tmp/some/folder/of/a/project/file-{i}.txt', os.O_CREAT)); os.remove(name)"
    script = f'mkdir -p /tmp/some/folder/of/a/project; python3 -c "{job}"'
    with open(cordon.home / "report.json", "w") as out:
        timed = subprocess.run(["/usr/bin/time", "-f", "%M", "cordon", "report", "--mode", "honeypot", "--", "sh", "-c", script],
                               env=cordon.env, stdout=out, stderr=subprocess.PIPE, text=True, check=True)
    coverage = json.loads(cordon.shell("tail -n1 report.json").stdout.strip()[:-1])
    assert coverage["lost"] == 0
    report("inspect: a million events", f"{coverage['events']:,} events", int(timed.stderr) / 1024, " MiB", at_most=200)
