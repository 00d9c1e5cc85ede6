"""A real Debian image, with its own apt and Debian's own packages. fetch-debian.sh has downloaded them."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

DATA = Path("/tmp/data/debian")
SERVE_AND_ASK = """
PATH=/usr/lib/postgresql/15/bin:$PATH
initdb db
pg_ctl -D db -l log start || cat log
psql -h localhost -Atc 'select 6 * 7' postgres
"""


@pytest.fixture
def mirror(plain):
    """Stands for deb.debian.org as an upstream proxy, so that the rule set needs no `address` added."""
    def serve(handler):
        url = urlsplit(handler.path)
        file = DATA / "mirror" / unquote(url.path).lstrip("/")
        handler.reply(*([file.read_bytes()] if url.hostname == "deb.debian.org" and file.is_file() else ["", 404]))

    plain.routes["/"] = serve
    return plain


@pytest.mark.parametrize("who", ["user", pytest.param("root", marks=pytest.mark.root)])
def test_postgresql_installs_through_the_debian_rule_set(cordon, mirror, who):
    cordon("image", "add", DATA / "root.tar", "--name", "debian")
    assert "VERSION_CODENAME=bookworm" in cordon("run", "--from", "debian", "--", "cat", "/etc/os-release").stdout

    proxy = f"[network]\nupstream_proxy = http://127.0.0.1:{mirror.port}\n"
    closed = cordon.create(proxy, "closed", "--from", "debian")
    assert "403" in closed("apt-get", "update", code=100).stderr and mirror.seen == []

    box = cordon.create(proxy + "use = debian\n", "box", "--from", "debian")
    install = "DEBIAN_FRONTEND=noninteractive apt-get install -y "
    box.sh(f"apt-get update; {install} postgresql-15", timeout=900)
    assert box.sh("dpkg --audit; dpkg-query -W -f '${Status}' postgresql-15") == "install ok installed"
    assert box.logs(decision="deny") == []

    assert "cannot be run as root" in box("/usr/lib/postgresql/15/bin/initdb", "/tmp/db", code=1).stderr
    box.sh(install + "openssh-server")
    cordon.file("config", cordon("ssh-config").stdout)
    assert "--user sandbox" in cordon.shell("ssh -F config box.cordon true").stderr

    cordon("policy", "set", "box", "--user", "sandbox"), cordon("stop", "box")
    assert box.sh(SERVE_AND_ASK).endswith("\n42\n")
    assert cordon.shell("ssh -F config box.cordon 'whoami; pwd'").stdout == "sandbox\n/home/sandbox\n"
    assert "--user root" in box("apt-get", "install", "-y", "less", code=100).stderr
