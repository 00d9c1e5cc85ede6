"""Pauses, images, projects and snapshots."""

import shutil
import subprocess
import time

from measure import make_tree, medians, report


def resume(cordon):
    box = cordon.create()
    box.detach("exec sleep 999")
    commands = ["cordon exec box -- /bin/true"] * 2
    warm, paused = medians(cordon, commands, 10, 50, "-N", "--prepare", "cordon get box", "--prepare", "cordon pause box")
    report("exec, paused / warm", f"{paused * 1e3:.2f} ms / {warm * 1e3:.2f} ms", paused / warm, "x", at_most=2)


def image(cordon):
    root = cordon.home / "root"
    for path in ["/bin/true", *(word for word in subprocess.check_output(["ldd", "/bin/true"], text=True).split() if word[0] == "/")]:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    for folder in ("etc/apt", "etc/dpkg", "usr/local/share"):
        (root / folder).mkdir(parents=True)
    commands = ["cordon run -- /bin/true", "cordon run --from ./root -- /bin/true"]
    plain, ours = medians(cordon, commands, 10, 50, "-N", "--warmup", "5")
    report("run --from / run", f"{ours * 1e3:.2f} ms / {plain * 1e3:.2f} ms", ours / plain, "x", at_most=1.5)


def time_copies(cordon, folders, rounds):
    """Each run has a new target: ext4 is slow to reuse inodes that were freed a moment ago."""
    tree, name = make_tree(cordon.home / f"tree{folders}", folders), f"box{folders}"
    cordon("create", name, "--project", tree)
    commands = [f"cp -a {tree} cp-$$", f"cordon create p$$ --project {tree}", f"cordon snapshot {name}", f"cordon fork {name} f$$"]
    return medians(cordon, commands, rounds, 1, "--prepare", "sync")


def copies(cordon):
    small, large = time_copies(cordon, 500, 5), time_copies(cordon, 5000, 1)
    for what, ours, tenfold in zip(["--project", "snapshot", "fork"], small[1:], large[1:]):
        report(f"{what}, 50,000 files / cp -a", f"{ours:.2f} s / {small[0]:.2f} s", ours / small[0], "x", at_most=1.5)
        report("  and 500,000", f"{tenfold:.1f} s / {large[0]:.1f} s; {tenfold / ours:.1f} times as long", tenfold / large[0], "x", at_most=1.5)


def diff(cordon):
    make_tree(cordon.home / "tree", 500)
    cordon.shell("cd tree; git init -q; git add .; git -c gc.auto=0 -c user.name=a -c user.email=a@a.test commit -qm all")
    box = cordon.create(None, "box", "--project", "tree")
    edit = "for i in $(seq 10); do echo x >>${i}0/1; done"
    box.sh(edit), cordon.shell("cd tree; " + edit), time.sleep(1.1)
    assert len(cordon.json("diff", "box")["changes"]) == 10
    peer, ours = medians(cordon, ["git -C tree status", "cordon diff box"], 5, 5, "-N", "--warmup", "1")
    report("diff, 10 of 50,000 / git status", f"{ours * 1e3:.0f} ms / {peer * 1e3:.0f} ms", ours / peer, "x", at_most=3)
