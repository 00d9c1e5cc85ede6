import os
import re
import shutil
import subprocess
import tempfile
import zlib
from collections import Counter
from pathlib import Path

import pytest
from harness import Cordon, eventually, free_port, helpers_are_gone, is_listening
from servers import Authority, Origin, Resolver


def pytest_addoption(parser):
    parser.addoption("--every-fault", action="store_true", help="strike at every step in test_faults.py, not at a sample")
    parser.addoption("--part", default="1/1", metavar="K/N", help="divide the tests into N parts, and run the Kth")


def pytest_collection_modifyitems(config, items):
    part, parts = map(int, config.getoption("--part").split("/"))
    items[:] = [item for item in items if zlib.crc32(item.nodeid.encode()) % parts == part - 1]


def pytest_terminal_summary(terminalreporter):
    table = {}
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for operation, fault, count in (value for name, value in report.user_properties if name == "survived"):
            table.setdefault(operation, Counter())[fault] += count
    if table:
        for operation, counts in [*table.items(), ("all", sum(table.values(), Counter()))]:
            kinds = ", ".join(f"{count} {fault}" for fault, count in counts.items())
            terminalreporter.write_line(f"faults survived by {operation}: {sum(counts.values())} ({kinds})")


def pytest_configure():
    if not Path("/tmp/prefix/bin/cordon").exists():
        pytest.exit("run these through 'make test', which gives them namespaces of their own")


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("it starts Cordon as root, and the tests were not started by root")


@pytest.fixture
def cordon():
    """Also checks what every test should leave: no process, no sandbox, no sanitizer's report."""
    cordon = Cordon(Path(tempfile.mkdtemp(prefix="home-")))
    yield cordon
    cordon.state.mkdir(parents=True, exist_ok=True)
    journals = "".join(path.read_text() for path in cordon.state.glob("sandboxes/*/network.jsonl"))
    cordon("delete", "--all")
    eventually(helpers_are_gone, "Cordon's processes to end")
    assert list(cordon.state.glob("s*/*")) == []
    assert not re.search("with status (99|134|139|159)", journals), "egress crashed"
    reports = [(path.read_text(), path.unlink())[0] for path in Path("/tmp").glob("sanitizer-report*")]
    assert not reports, reports[0]
    shutil.rmtree(cordon.home, ignore_errors=True)


@pytest.fixture
def box(cordon):
    return cordon.create()


@pytest.fixture
def small_disk(cordon):
    """For root: mounts a filesystem of 8 MiB, and returns a function that fills it but for so many bytes."""
    mounted = []

    def mount(path):
        path.mkdir(parents=True, exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8M,mode=755", "none", path], check=True)
        mounted.append(path)

        def leave(room):
            (path / "filler").unlink(missing_ok=True)
            (path / "filler").write_bytes(bytes(max(0, shutil.disk_usage(path).free - room)))
        return leave

    yield mount
    cordon("delete", "--all")
    for path in mounted:
        subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture(scope="session")
def authority():
    return Authority(Path(tempfile.mkdtemp(prefix="ca-")))


@pytest.fixture
def serve(authority):
    origins = []

    def start(**options):
        origins.append(Origin(authority, **options))
        return origins[-1]

    yield start
    for origin in origins:
        origin.close()


@pytest.fixture
def origin(serve):
    return serve()


@pytest.fixture
def plain(serve):
    return serve(secure=False)


@pytest.fixture
def daemon():
    """Starts a real server, with a free port in the place of PORT, and returns that port."""
    started = []

    def start(*argv):
        port = free_port()
        argv = [str(word).replace("PORT", str(port)) for word in argv]
        started.append(subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        eventually(lambda: is_listening(port), argv[0])
        return port

    yield start
    for process in started:
        process.terminate()
        process.wait()


@pytest.fixture
def resolver():
    server = Resolver()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="session")
def is_sanitized():
    return b"__asan_init" in Path("/tmp/prefix/bin/cordon").read_bytes()
