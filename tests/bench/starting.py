"""Starting /bin/true in a sandbox, beside other ways to do that."""

import json
import os
import statistics
import subprocess

from egress import SECURE, allowing
from measure import medians, report, show, timings

SYSTEM = [path for path in ("/bin", "/lib", "/lib64") if os.path.exists(path)]
LINKS = " ".join(f"--symlink {os.readlink(path)} {path}" if os.path.islink(path) else f"--ro-bind {path} {path}" for path in SYSTEM)
BUBBLEWRAP = f"bwrap --unshare-all --ro-bind /usr /usr {LINKS} --proc /proc --dev /dev --tmpfs /tmp /bin/true"
# Without the variable, firejail takes the benchmarks' PID namespace for a sandbox of its own, and makes none.
FIREJAIL = "firejail --quiet --noprofile --net=none --private-dev --seccomp --caps.drop=all --nonewprivs"
RUNC = "runc --root runc --rootless=true run --bundle bundle box"


def start(cordon):
    cordon.create()
    cordon.file("host.ini", "[policy]\nextends = coder\n[egress api]\nhost = api.test\naccess = read-only\n")
    commands = [BUBBLEWRAP, "cordon exec box -- /bin/true", "cordon run -- /bin/true", "cordon run --policy host.ini -- /bin/true"]
    times = timings(cordon, commands, 20, 50, "-N", "--warmup", "5")
    peer, warm, cold, allowed = map(statistics.median, times)
    report("exec / bubblewrap", f"{warm * 1e3:.2f} ms / {peer * 1e3:.2f} ms", warm / peer, "x", at_most=0.35)
    report("run / bubblewrap", f"{cold * 1e3:.2f} ms / {peer * 1e3:.2f} ms", cold / peer, "x", at_most=1.0)
    report("run with a host / bubblewrap", f"{allowed * 1e3:.2f} ms / {peer * 1e3:.2f} ms", allowed / peer, "x", at_most=1.3)
    show("  by their means", "which count the runs that make a batch of keys", statistics.mean(times[3]) / statistics.mean(times[0]), "x")


def first_reply(cordon):
    """What a new sandbox adds to one HTTPS request. On the host curl reads as many roots as it does inside."""
    with allowing(cordon):
        roots = cordon.file("roots.pem", cordon("exec", "box", "cat $SSL_CERT_FILE").stdout)
        curl = f"curl -sf https://api.test:{SECURE}/small"
        commands = [BUBBLEWRAP, f"{curl} --cacert {roots} --resolve api.test:{SECURE}:127.0.0.1", f"cordon run --policy box.ini -- {curl}"]
        peer, direct, inside = medians(cordon, commands, 10, 10, "-N", "--warmup", "2")
    report("added to a curl / bubblewrap", f"({inside * 1e3:.1f} ms - {direct * 1e3:.1f} ms) / {peer * 1e3:.2f} ms", (inside - direct) / peer, "x", at_most=3)


def make_bundle(folder):
    """runc's own rootless example, with a network namespace and the host's programs."""
    (folder / "rootfs").mkdir(parents=True)
    subprocess.run(["runc", "spec", "--rootless"], cwd=folder, check=True)
    spec = json.loads((folder / "config.json").read_text())
    spec["process"].update(args=["/bin/true"], terminal=False)
    spec["linux"]["namespaces"].append({"type": "network"})
    spec["mounts"] = [mount for mount in spec["mounts"] if not mount["destination"].startswith("/sys")]
    spec["mounts"] += [{"destination": path, "source": path, "type": "bind", "options": ["rbind", "ro"]} for path in ["/usr", *SYSTEM]]
    (folder / "config.json").write_text(json.dumps(spec))


def others(cordon):
    make_bundle(cordon.home / "bundle")
    cordon.env["container"] = "lxc"
    if "Seccomp:\t2" in cordon.shell(f"{FIREJAIL} cat /proc/self/status").stdout:
        peers = {"runc": RUNC, "firejail": f"{FIREJAIL} /bin/true"}
    else:
        print("firejail is left out: it is setuid, and so works only when root starts the benchmarks")
        peers = {"runc": RUNC}
    cold, *times = medians(cordon, ["cordon run -- /bin/true", *peers.values()], 10, 20, "-N", "--warmup", "2")
    for name, peer in zip(peers, times):
        show(f"run / {name}", f"{cold * 1e3:.2f} ms / {peer * 1e3:.2f} ms", cold / peer, "x")
