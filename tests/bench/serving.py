"""cordon serve, by the HTTP calls that the SDKs make, beside the command line."""

import http.client
import json
import os
import resource
import statistics
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from e2b_server import Server, events
from harness import helpers
from measure import medians, memory_kib, report, show

LINE = ["/bin/bash", "-l", "-c", "true"]
START = json.dumps({"process": {"cmd": LINE[0], "args": LINE[1:]}, "stdin": False}).encode()


def serving(cordon):
    return Server(cordon, key=cordon("serve", "key", "create", "ada", "--sandboxes", 2000, "--memory", "2000G").stdout.strip())


class Client:
    """It keeps its connection, as the SDKs do."""

    def __init__(self, server):
        self.connection, self.key = http.client.HTTPConnection("127.0.0.1", server.port), {"X-API-Key": server.key}

    def send(self, method, path, body, headers):
        self.connection.request(method, path, body, headers)
        reply = self.connection.getresponse()
        text = reply.read()
        assert reply.status < 300, text
        return text

    def create(self):
        return json.loads(self.send("POST", "/v2/sandboxes", b"{}", self.key))

    def run(self, box):
        headers = {"E2b-Sandbox-Id": box["sandboxID"], "X-Access-Token": box["envdAccessToken"]}
        assert b'"exitCode":0' in self.send("POST", "/process.Process/Start", struct.pack("!BI", 0, len(START)) + START, headers)

    def once(self):
        self.run(box := self.create())
        self.send("DELETE", "/sandboxes/" + box["sandboxID"], None, self.key)


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def beside(cordon, what, action, command, target):
    ours, peers = [], []
    for _ in range(10):
        ours.append(statistics.median(seconds(action) for _ in range(30)))
        peers += medians(cordon, [f"cordon {command} -- {' '.join(LINE)}"], 1, 30, "-N")
    served, direct = statistics.median(ours), statistics.median(peers)
    report(what, f"{1e3 * served:.2f} ms / {1e3 * direct:.2f} ms", served / direct, "x", at_most=target)


def served(cordon):
    with serving(cordon) as server:
        client = Client(server)
        box = client.create()
        cordon.file("same.ini", cordon("policy", "get", box["sandboxID"]).stdout)
        beside(cordon, "served: create, run, kill / run", client.once, "run --policy same.ini", 2)
        beside(cordon, "served: a command / exec", lambda: client.run(box), "exec " + box["sandboxID"], 1.5)

        def rate(make):
            with ThreadPoolExecutor(32) as pool:
                return 160 / seconds(lambda: list(pool.map(make, range(32))))

        def five(_):
            client = Client(server)
            return [client.create() for _ in range(5)]

        rates = []
        for _ in range(3):
            for make in (five, lambda _: cordon.shell("for _ in 1 2 3 4 5; do cordon create --policy same.ini; done").check_returncode()):
                rates.append(rate(make))
                cordon("delete", "--all")
        ours, peer = statistics.median(rates[::2]), statistics.median(rates[1::2])
        report("served: creates, 32 clients / create", f"{ours:.0f}/s / {peer:.0f}/s", ours / peer, "x", at_least=0.8)


def served_files(cordon):
    subprocess.run("head -c 1G /dev/zero >large", shell=True, cwd=cordon.home, check=True)
    with serving(cordon) as server:
        box = server.create()
        curl = f"curl -sf -H 'E2b-Sandbox-Id: {box.id}' -H 'X-Access-Token: {box.token}' 'http://127.0.0.1:{server.port}/files?path=/workspace/large'"
        for way, commands in (("in", [curl + " -XPOST -T large", f"cordon copy large {box.id}:"]), ("out", [curl + " -o back", f"cordon copy {box.id}:large back"])):
            ours, peer = medians(cordon, commands, 7, 1, "--prepare", "rm -f back; sync")
            report(f"served: 1 GiB {way} / copy", f"{1 / ours:.2f} GiB/s / {1 / peer:.2f} GiB/s; the server's peak {memory_kib(server.process.pid, 'VmHWM') / 1024:.1f} MiB",
                   peer / ours, "x", at_least=0.7)


def served_streams(cordon):
    """With no cgroup, each keeper also wakes 40 times a second to watch its sandbox's memory."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with serving(cordon) as server:
        streams = []
        for _ in range(1000):
            box = server.create(timeout=3600)
            streams.append(box.start("exec sleep 3600"))
            assert "start" in next(events(streams[-1]))["event"]
        pid = server.process.pid
        kib = sum(memory_kib(one, "Pss", "smaps_rollup") for one in [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()])
        assert len(os.listdir(f"/proc/{pid}/fd")) > 2 * len(streams)  # a socket and a pipe for each
        report("served: 1,000 open streams", "PSS, with its workers", kib / 1024, " MiB", at_most=100)
        keepers = helpers("keeper")

        def used():
            return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in keepers)

        began, before, _, after = time.monotonic_ns(), used(), time.sleep(5), used()
        show("watching one sandbox's memory", "of a processor, among those 1,000",
             100 * (after - before) / (time.monotonic_ns() - began) / len(keepers), " %")
