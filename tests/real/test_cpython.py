"""CPython's own tests of what it asks of the system: each has the same result inside as on the host."""

import subprocess
from xml.etree import ElementTree

MODULES = """asyncio.test_events asyncio.test_server asyncio.test_sock_lowlevel asyncio.test_streams asyncio.test_subprocess
    asyncio.test_unix_events dbm eintr epoll errno faulthandler fcntl file file_eintr filecmp fileio fork1 ftplib genericpath getpass
    glob grp httplib httpservers io ioctl locale logging mailbox mmap multiprocessing_fork openpty os pathlib platform poll popen posix
    posixpath pty pwd resource sched select selectors shutil signal socket socketserver ssl stat subprocess syslog tarfile tempfile
    thread threading threadsignals time urllib2_localnet uuid wait3 wait4 zipfile""".split()
COMMAND = ["/usr/bin/python3", "-m", "test", "-j4", "--junit-xml", "results.xml", *("test_" + name for name in MODULES)]

# The start of a test's name, and why it differs.
DIFFERENT = {
    f"test.test_uuid.TestInternals{kind}ExtModule.test_{program}_getnode": "skipped: no interface inside has a hardware address"
    for kind in ("With", "Without") for program in ("ip", "ifconfig")
}


def results(folder):
    return {case.get("name"): next((part.tag for part in case if part.tag in ("skipped", "failure", "error")), "passed")
            for case in ElementTree.parse(folder / "results.xml").iter("testcase") if case.get("name")}


def test_every_result_is_the_hosts(cordon, box, capsys):
    with subprocess.Popen(COMMAND, cwd=cordon.home, env=cordon.env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        box(*COMMAND, code=None, timeout=1800)
    host, inside = results(cordon.home), results(box.workspace)
    passed = [name for name, result in host.items() if result == "passed"]
    differing = {name: inside.get(name) for name in passed if inside.get(name) != "passed"}
    with capsys.disabled():
        print(f"\nCPython: {len(passed) - len(differing)} of the host's {len(passed)} pass inside, over {len(MODULES)} modules")
    assert len(passed) > 4000
    assert {name: result for name, result in differing.items() if not name.startswith(tuple(DIFFERENT))} == {}
