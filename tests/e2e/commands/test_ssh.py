"""OpenSSH's own clients, through the block that ssh-config prints."""

import shutil
import subprocess

from harness import Terminal, eventually, free_port, is_listening


def test_ssh_scp_and_sftp_reach_a_sandbox_with_its_variables(cordon):
    box = cordon.create(None, "box", "--env", 'ODD=a "b" \\ %h #')
    cordon.file("config", cordon("ssh-config").stdout), cordon.file("f", "sent\n")
    result = cordon.shell("""set -e
        ssh -F config box.cordon 'hostname; printenv ODD SSL_CERT_FILE'
        scp -F config f box.cordon:/workspace/f
        echo 'get /workspace/f back' | sftp -F config -b - box.cordon >/dev/null; cat back
        ssh -F config box.cordon 'exit 7' || echo $?""")
    assert result.stdout == box.sh("hostname; printenv ODD SSL_CERT_FILE; cat f; echo 7") and result.stderr == ""
    assert "nope" in cordon.shell("ssh -F config nope.cordon true").stderr
    terminal = Terminal(cordon, "ssh", "-F", "config", "box.cordon")
    terminal.type("tty; exit 3\n")
    terminal.expect("/dev/pts/")
    assert terminal.finish() == 3


def test_agent_is_forwarded_only_when_asked_for_and_a_port_can_be(cordon, box):
    cordon.file("config", cordon("ssh-config", "box").stdout + "Host *\n    ForwardAgent yes\n")
    ask = "ssh-agent ssh -F config {} box.cordon 'ssh-add -l; echo $?' | tail -1"
    assert [cordon.shell(ask.format(flag)).stdout for flag in ("", "-A")] == ["2\n", "1\n"]
    port = free_port()
    box.detach("python3 -m http.server -b 127.0.0.1 8000")
    with subprocess.Popen(["ssh", "-F", "config", "-NL", f"{port}:127.0.0.1:8000", "box.cordon"], cwd=cordon.home, env=cordon.env) as tunnel:
        eventually(lambda: is_listening(port) and cordon.shell(f"curl -sf 127.0.0.1:{port}").returncode == 0)
        tunnel.terminate()


def test_openshell_has_its_own_alias(cordon, box):
    (cordon.home / "openshell").symlink_to(shutil.which("cordon"))
    assert cordon.shell("./openshell sandbox ssh-config >config && ssh -F config openshell-box.default hostname").stdout == "box\n"


def use_config(cordon, text):
    """ssh looks for its settings by the password file, so a wrapper names them."""
    cordon.file("config", text)
    cordon.file("bin/ssh", f'#!/bin/sh\nexec /usr/bin/ssh -F {cordon.home}/config "$@"\n', 0o755)
    cordon.env["PATH"] = f"{cordon.home}/bin:{cordon.env['PATH']}"


def test_rsync_and_a_remote_forward_work_after_a_file_without_a_last_newline(cordon, box, plain):
    use_config(cordon, "Host other\n    Port 2222" + cordon("ssh-config").stdout)
    cordon.file("tree/a/b", "sent\n")
    result = cordon.shell(f"""rsync -a tree box.cordon:/workspace && rsync -a box.cordon:/workspace/tree/ back && cat back/a/b &&
        ssh -R 9000:127.0.0.1:{plain.port} box.cordon curl -so /dev/null 127.0.0.1:9000/back""")
    assert (result.stdout, result.stderr, plain.seen) == ("sent\n", "", ["GET /back"])


def test_settings_that_would_outrank_the_block_are_named(cordon):
    use_config(cordon, "Host *\n    ForwardAgent yes\n    User ada\n")
    warning = cordon("ssh-config").stderr
    assert "'forwardagent yes'" in warning and "'user ada'" in warning and "at the top" in warning
    cordon.file("config", "Host other\n    ForwardAgent yes\n")
    assert cordon("ssh-config").stderr == ""


def test_editor_is_given_an_address_that_ssh_reaches(cordon, box):
    use_config(cordon, "")
    cordon.file("bin/code", '#!/bin/sh\nhost=${1#*+}; echo "$1"; ssh -T -D 18080 "${host%%/*}" sh\n', 0o755)
    cordon.file("bin/zed", '#!/bin/sh\necho "$1"\n', 0o755)
    assert "cordon ssh-config >>" in cordon("connect", "box", "--editor", "code", code=125).stderr
    cordon.file("config", cordon("ssh-config").stdout)
    assert cordon("connect", "box", "--editor", "vscode", input="hostname").stdout == "--folder-uri=vscode-remote://ssh-remote+box.cordon/workspace\nbox\n"
    assert cordon("connect", "box", "--editor", "zed", "-w", "my app").stdout == "ssh://box.cordon/workspace/my%20app\n"
    cordon.file("bin/cursor", "#!/bin/sh\nexec grep SigIgn /proc/self/status\n", 0o755)
    assert cordon("connect", "box", "--editor", "cursor").stdout == cordon.shell("cursor").stdout != ""
    assert "such as code" in cordon("connect", "box", "--editor", "nowhere", code=125).stderr
