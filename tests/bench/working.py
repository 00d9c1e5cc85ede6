"""A developer's everyday commands in a running sandbox, beside the same on the host. The time of `exec` is included."""

import json
import shutil

from measure import make_tree, medians, report
from registries import fixed, tarred
from servers import Authority, Origin

PACKAGES = 50


def beside_host(cordon, what, line, target, rounds=5):
    """Runs `line` in the folder "work", and in the copy of it that the sandbox "box" has."""
    host, inside = medians(cordon, [f"env -C work sh -c '{line}'", f"cordon exec box -- sh -c '{line}'"], rounds, 1, "-N", "--warmup", "1")
    report(f"{what} / the host", f"{inside:.3f} s / {host:.3f} s", inside / host, "x", at_most=target)


def c_build(cordon):
    shutil.copytree("/tmp/source/runtime/lib/base", cordon.home / "work/runtime/lib/base")
    cordon.create(None, "box", "--project", "work")
    beside_host(cordon, "a C build", "cc -O2 -D_GNU_SOURCE -I. -c runtime/lib/base/*.c", 1.05)


def git_status(cordon):
    make_tree(cordon.home / "work", 500)
    cordon.shell("cd work && git init -q && git add . && git -c gc.auto=0 -c user.name=a -c user.email=a@b.test commit -qm all").check_returncode()
    cordon.create(None, "box", "--project", "work")
    beside_host(cordon, "git status, 50,000 files", "git status --short", 1.05, rounds=60)


def npm_install(cordon):
    """With an empty cache, over HTTPS. Each package has 20 files of 1 KiB."""
    registry, names = Origin(Authority(cordon.home)), [f"package-{number:03}" for number in range(PACKAGES)]
    for name in names:
        manifest = {"name": name, "version": "1.0.0"}
        files = {"package/package.json": json.dumps(manifest), **{f"package/{number}.js": "/" * 1024 for number in range(20)}}
        registry.routes[f"/files/{name}"] = fixed(tarred(files))
        registry.routes[f"/{name}"] = fixed({"name": name, "versions": {"1.0.0": {**manifest, "dist": {"tarball": f"{registry.url}/files/{name}.tgz"}}}})
    cordon.file("work/package.json", json.dumps({"dependencies": dict.fromkeys(names, "1.0.0")}))
    cordon.create(registry.policy(), "box", "--project", "work", "--env", f"npm_config_registry={registry.url}")
    cordon.env.update(npm_config_registry=f"https://127.0.0.1:{registry.port}", npm_config_cafile=str(registry.authority.root))
    options = "--cache .npm --fetch-retries 0 --no-audit --no-package-lock --no-update-notifier --replace-registry-host always"
    beside_host(cordon, f"npm install, {PACKAGES} packages", f"rm -rf node_modules .npm; npm install {options}", 1.2)
    registry.close()
