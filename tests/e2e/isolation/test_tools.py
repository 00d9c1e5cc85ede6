"""--tool, on the layouts of the usual installers. Each holds a credential that has to stay out."""

import shutil

import pytest

SH = "#!/bin/sh\n"
SECRET = "CREDENTIAL"

# Files with their text or "-> TARGET", the folders on PATH, and the tool, which prints "runs".
LAYOUTS = {
    "npm prefix and nvm": ({
        ".npm-global/bin/tool": "-> ../lib/node_modules/tool/cli.js", ".npm-global/etc/npmrc": SECRET, ".npmrc": SECRET,
        ".npm-global/lib/node_modules/tool/cli.js": "#!/usr/bin/env -S A=b nodish\ncat ~HOME/.npm-global/lib/node_modules/dependency/text",
        ".npm-global/lib/node_modules/dependency/text": "runs\n", ".nvm/versions/node/v1/etc/npmrc": SECRET,
        ".nvm/versions/node/v1/bin/nodish": SH + '. "$(dirname "$0")/../lib/core"', ".nvm/versions/node/v1/lib/core": '. "$1"',
    }, [".npm-global/bin", ".nvm/versions/node/v1/bin"], "tool"),
    "rustup": ({
        ".cargo/bin/rustup": SH + 'exec "${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable/bin/${0##*/}"', ".cargo/bin/rust-analyzer": "-> rustup",
        ".cargo/bin/rustc": "-> rustup", ".cargo/credentials.toml": SECRET, ".cargo/config.toml": SECRET,
        ".rustup/toolchains/stable/bin/rust-analyzer": SH + "rustc", ".rustup/toolchains/stable/bin/rustc": SH + "echo runs",
    }, [".cargo/bin"], "rust-analyzer"),
    "pyenv": ({
        ".pyenv/shims/snake": SH + "exec ~HOME/.pyenv/libexec/pyenv", ".pyenv/version": "3", ".pyenv/versions/3/pip.conf": SECRET,
        ".pyenv/libexec/pyenv": SH + "exec ~HOME/.pyenv/versions/$(cat ~HOME/.pyenv/version)/bin/snake",
        ".pyenv/versions/3/bin/snake": SH + "cat ~HOME/.pyenv/versions/3/lib/text", ".pyenv/versions/3/lib/text": "runs\n",
    }, [".pyenv/shims"], "snake"),
    "uv tool": ({
        ".local/bin/tool": "-> ../share/uv/tools/tool/bin/tool", ".local/bin/private": SECRET, ".local/lib/private": SECRET,
        ".local/share/uv/tools/tool/bin/tool": SH + "exec ~HOME/.local/share/uv/tools/tool/bin/python", ".local/share/uv/credentials/file": SECRET,
        ".local/share/uv/tools/tool/bin/python": "-> ../../../python/3/bin/python3", ".local/share/uv/python/3": "-> 3.1",
        ".local/share/uv/tools/tool/pyvenv.cfg": "", ".local/share/uv/tools/tool/lib/site": "", ".local/share/uv/tools/tool/uv-receipt.toml": SECRET,
        ".local/share/uv/python/3.1/bin/python3": SH + "cat ~HOME/.local/share/uv/python/3/lib/text", ".local/share/uv/python/3.1/lib/text": "runs\n",
    }, [".local/bin"], "tool"),
    "mise shims": ({
        ".local/bin/mise": SH + '[ "$1" = which ] && echo ~HOME/.local/share/mise/installs/tool/1/bin/$2', ".config/mise/config.toml": SECRET,
        ".local/share/mise/shims/tool": "-> ../../../bin/mise", ".local/share/mise/installs/tool/1/bin/tool": SH + "echo runs",
    }, [".local/share/mise/shims", ".local/bin"], "tool"),
    "links that lead elsewhere": ({
        "prefix/bin/tool": SH + "echo runs", "prefix/lib": "-> ../.ssh", ".ssh/key": SECRET,
    }, ["prefix/bin"], "tool"),
    "a link with a layout's name": ({
        "app/node_modules": "-> ../private", "private/.bin/tool": SH + "echo runs", "private/key": SECRET,
    }, ["app/node_modules/.bin"], "tool"),
}


def install(cordon, files, folders=()):
    for name, text in files.items():
        if text.startswith("-> "):
            (cordon.home / name).parent.mkdir(parents=True, exist_ok=True)
            (cordon.home / name).unlink(missing_ok=True)
            (cordon.home / name).symlink_to(text[3:])
        else:
            cordon.file(name, text.replace("~HOME", str(cordon.home)), 0o755)
    cordon.env["PATH"] = ":".join([*(f"{cordon.home}/{folder}" for folder in folders), cordon.env["PATH"]])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tool_runs_read_only_and_its_credentials_stay_out(cordon, layout):
    files, folders, tool = LAYOUTS[layout]
    plain_path = cordon.env["PATH"]
    install(cordon, files, folders)
    assert f"add --tool {tool}" in cordon("run", "--", tool, code=127).stderr
    box = cordon.create(None, "box", "--tool", tool)
    cordon.env["PATH"] = plain_path
    assert box(tool).stdout == box("bash", "-lc", tool).stdout == "runs\n"
    assert box.sh(f"grep -Rsl {SECRET} {cordon.home} || :; find {cordon.home} -type f -writable") == ""


def test_hint_gives_the_command_that_brings_the_tool(cordon, box):
    install(cordon, *LAYOUTS["rustup"][:2])
    assert "cordon policy set box --tool rust-analyzer" in cordon("exec", "box", "rust-analyzer --help", code=127).stderr
    cordon("stop", "box"), cordon("policy", "set", "box", "--tool", "rust-analyzer")
    assert box("rust-analyzer").stdout == "runs\n"
    assert "--tool" not in cordon("exec", "box", "rust-analyzer && nowhere", code=127).stderr
    assert "'nowhere' is not on your PATH" in cordon("run", "--tool", "nowhere", "--", "true", code=125).stderr


def test_sandbox_follows_a_tool_that_is_upgraded_and_starts_without_one_that_is_removed(cordon):
    install(cordon, {"versions/1": SH + "echo 1", "bin/tool": "-> ../versions/1"}, ["bin"])
    box = cordon.create(None, "box", "--tool", "tool")
    install(cordon, {"versions/2": SH + "echo 2", "bin/tool": "-> ../versions/2"})
    (cordon.home / "versions/1").unlink()
    assert box("tool").stdout == "1\n"
    cordon("stop", "box")
    assert box("tool").stdout == "2\n"
    cordon("stop", "box"), shutil.rmtree(cordon.home / "versions")
    assert "starts without a tool" in box("true").stderr
    cordon("stop", "box"), install(cordon, {"versions/2": SH + "echo 3"})
    assert box("tool").stdout == "3\n"


def test_sandbox_that_can_write_its_tool_cannot_choose_its_next_grant(cordon):
    install(cordon, {"versions/1": SH + "echo 1", "bin/tool": "-> ../versions/1", "private/script": SH + f"echo {SECRET}"}, ["bin"])
    box = cordon.create("[filesystem]\nwrite = ~/bin\ntool = tool\n")
    assert box.sh(f"tool; ln -sf ../private/script {cordon.home}/bin/tool") == "1\n"
    cordon("stop", "box")
    box("cat", cordon.home / "private/script", code=1)
