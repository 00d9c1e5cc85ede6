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
