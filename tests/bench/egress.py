"""The egress proxy, beside nginx and squid as TLS-to-TLS reverse proxies, and beside no proxy at all."""

import re
import resource
import statistics
import subprocess
from contextlib import contextmanager

from harness import eventually, is_listening
from measure import medians, memory_kib, report, show
from servers import Authority

SECURE, PLAIN, PROXY, RAW, SQUID = 9443, 9080, 9444, 9081, 9445
COMMON = """
daemon off; master_process off; pid {name}.pid; error_log stderr crit; events {{ worker_connections 4096; }}
http {{
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    ssl_certificate leaf.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.3; keepalive_requests 100000000;
    {rest}
}}
"""
SERVERS = {
    "origin": f"access_log off; sendfile on; server {{ listen 127.0.0.1:{SECURE} ssl; listen 127.0.0.1:{PLAIN}; "
              f"listen 127.0.0.1:{RAW}; root .; location /slow {{ alias huge; limit_rate 16k; }} }}",
    "proxy": f"access_log access.log; upstream origin {{ server 127.0.0.1:{SECURE}; keepalive 64; keepalive_requests 100000000; }} "
             f"server {{ listen 127.0.0.1:{PROXY} ssl http2; location / {{ proxy_pass https://origin; proxy_http_version 1.1; "
             "proxy_ssl_protocols TLSv1.3; proxy_set_header Connection ''; proxy_max_temp_file_size 0; } }",
}
SQUID_SETTINGS = f"""
https_port 127.0.0.1:{SQUID} accel tls-cert=leaf.pem tls-key=key.pem
cache_peer 127.0.0.1 parent {SECURE} 0 no-query no-digest no-netdb-exchange originserver tls tls-flags=DONT_VERIFY_PEER
http_access allow all
never_direct allow all
cache deny all
access_log stdio:squid.log
cache_log /dev/null
pid_filename none
netdb_filename none
pinger_enable off
visible_hostname localhost
shutdown_lifetime 0 seconds
"""


@contextmanager
def squid(cordon):
    server = subprocess.Popen(["squid", "-N", "-f", cordon.file("squid.conf", SQUID_SETTINGS)], cwd=cordon.home)
    try:
        eventually(lambda: is_listening(SQUID))
        yield
    finally:
        server.terminate()
        server.wait()


@contextmanager
def allowing(cordon):
    """Yields a sandbox that may reach the origin: inspected on SECURE and PLAIN, raw on RAW."""
    authority = Authority(cordon.home)
    for name, size in (("small", 1 << 10), ("large", 1 << 30), ("huge", 10 << 30)):
        with open(cordon.home / name, "wb") as file:
            file.truncate(size)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    servers = [subprocess.Popen(["nginx", "-e", "stderr", "-p", cordon.home, "-c", cordon.file(name + ".conf", COMMON.format(name=name, rest=rest))])
               for name, rest in SERVERS.items()]
    try:
        eventually(lambda: is_listening(SECURE) and is_listening(PROXY))
        where = "host = api.test\naddress = 127.0.0.1"
        yield cordon.create(f"[network]\nca = {authority.root}\n[egress web]\n{where}\nport = {SECURE} {PLAIN}\naccess = read-only\n"
                            f"[egress raw]\n{where}\nport = {RAW}\nprotocol = tcp")
    finally:
        for server in servers:
            server.terminate()
            server.wait()


def in_turn(cordon, scripts, rounds, pattern):
    """The median of the number that each script prints."""
    def figure(script):
        result = cordon.shell(script)
        assert result.returncode == 0 and "Non-2xx" not in result.stdout, result
        return float(re.search(pattern, result.stdout)[1])

    return [statistics.median(column) for column in zip(*([figure(script) for script in scripts] for _ in range(rounds)))]


def requests(cordon):
    with allowing(cordon), squid(cordon):
        wrk = "wrk -t1 -c16 -d2s https://{}/small"
        scripts = [wrk.format(f"127.0.0.1:{PROXY}"), "cordon exec box -- " + wrk.format(f"api.test:{SECURE}"),
                   wrk.format(f"127.0.0.1:{SQUID}")]
        peer, ours, other = in_turn(cordon, scripts, 7, r"Requests/sec:\s+(\S+)")
    report("HTTPS, 1 KiB / nginx", f"{ours:.0f}/s / {peer:.0f}/s", ours / peer, "x", at_least=1.1)
    show("HTTPS, 1 KiB / squid", f"{ours:.0f}/s / {other:.0f}/s", ours / other, "x")


def beside_nginx(cordon, what, client, pattern):
    with allowing(cordon):
        scripts = [f"{client} https://127.0.0.1:{PROXY}/small", f"cordon exec box -- {client} https://api.test:{SECURE}/small"]
        peer, ours = in_turn(cordon, scripts, 7, pattern)
    report(f"{what} / nginx", f"{ours:.0f}/s / {peer:.0f}/s", ours / peer, "x", at_least=1.0)


def http2(cordon):
    beside_nginx(cordon, "HTTP/2, 1 KiB", "h2load -c4 -m4 -n30000", r"(?s)Application protocol: h2.*?(\S+) req/s.* 30000 2xx")


def handshakes(cordon):
    beside_nginx(cordon, "a TLS connection each", "wrk -t1 -c16 -d2s -H 'Connection: close'", r"Requests/sec:\s+(\S+)")


def audit(cordon):
    with allowing(cordon):
        cordon.create(cordon("policy", "get", "box").stdout + "[audit]\nto = audit.jsonl\n", "audited")
        scripts = [f"cordon exec {name} -- wrk -t1 -c16 -d2s https://api.test:{SECURE}/small; rm -f audit.jsonl" for name in ("box", "audited")]
        without, audited = in_turn(cordon, scripts, 7, r"Requests/sec:\s+(\S+)")
    report("HTTPS with [audit] / without", f"{audited:.0f}/s / {without:.0f}/s", audited / without, "x", at_least=0.85)


def rules(cordon):
    """Most of each rule is like the others, and like the request."""
    with allowing(cordon):
        base = cordon("policy", "get", "box").stdout
        for count in (10, 10_000):
            denied = "".join(f"deny = * /api/v1/*/item{number}/**\n" for number in range(count))
            cordon.create(base.replace("access = read-only", "access = read-only\n" + denied), f"with-{count}")
        scripts = [f"cordon exec with-{count} -- wrk -t1 -c1 -d2s https://api.test:{SECURE}/api/v1/a/small" for count in (10, 10_000)]
        cordon.file("api/v1/a/small", "x" * 1024)
        few, many = (1e3 / rate for rate in in_turn(cordon, scripts, 5, r"Requests/sec:\s+(\S+)"))
    report("request, 10,000 path rules / 10", f"{many:.3f} ms / {few:.3f} ms", many / few, "x", at_most=1.5)


def bulk(cordon):
    curl, inside = "curl -sfk --http1.1 -o /dev/null -w '%{{speed_download}}' {}/large", "cordon exec box -- "
    with allowing(cordon):
        scripts = [curl.format(f"https://127.0.0.1:{PROXY}"), inside + curl.format(f"https://api.test:{SECURE}"),
                   curl.format(f"http://127.0.0.1:{RAW}"), inside + curl.format(f"http://api.test:{RAW}")]
        peer, ours, direct, raw = (speed / 2**30 for speed in in_turn(cordon, scripts, 5, r"(\d+)"))
    report("HTTPS, bulk / nginx", f"{ours:.2f} GiB/s / {peer:.2f} GiB/s", ours / peer, "x", at_least=1.0)
    report("raw TCP, bulk / direct", f"{raw:.2f} GiB/s / {direct:.2f} GiB/s", raw / direct, "x", at_least=0.7)


CONNECT = """
import socket, statistics, sys, time
address, times = (socket.gethostbyname(sys.argv[1]), int(sys.argv[2])), []
for _ in range(1000):
    began = time.perf_counter()
    with socket.socket() as s:
        s.connect(address); s.sendall(b"HEAD /small HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n"); assert b" 200 " in s.recv(999)
        times.append(time.perf_counter() - began)
print(statistics.median(times) * 1e3)
"""


def connections(cordon):
    with allowing(cordon) as box:
        cordon("copy", cordon.file("connect.py", CONNECT), box.name + ":")
        scripts = [f"python3 connect.py 127.0.0.1 {PLAIN}"] + [f"cordon exec box -- python3 connect.py api.test {port}" for port in (PLAIN, RAW)]
        direct, inspected, raw = in_turn(cordon, scripts, 3, r"(\S+)")
    for kind, ours in (("HTTP", inspected), ("raw TCP", raw)):
        report(f"new connection - direct, {kind}", f"{ours:.3f} ms - {direct:.3f} ms", ours - direct, " ms", at_most=0.3)


def scan(cordon):
    cordon("policy", "allow", "security-sandbox", "192.0.2.20:1-65535", "--protocol", "tcp")
    nmap = "nmap -n -Pn -sT -p 10001-20000 192.0.2.20"
    host, ours = medians(cordon, [nmap, "cordon exec security-sandbox -- " + nmap], 5, 1, "-N")
    report("nmap of 10,000 ports / host", f"{ours:.2f} s / {host:.2f} s", ours / host, "x", at_most=3)


def memory(cordon):
    with allowing(cordon) as box:
        url = f"https://api.test:{SECURE}"
        box.sh(f"curl -sf {url}/small")
        egress = box.child_of_keeper("egress")
        slowly = "curl -sf {}/{} | (sleep 2; cat >/dev/null)"
        box.sh(slowly.format(url, "large"))
        after_one = memory_kib(egress, "VmHWM")
        box.sh(slowly.format(url, "huge"))
        after_ten = memory_kib(egress, "VmHWM")
        report("egress after 10 GiB / 1 GiB", f"{after_ten} KiB / {after_one} KiB", after_ten / after_one, "x", at_most=1.1)
        for what, client in (("HTTP/2", "h2load -c10 -m100 -n1000"), ("HTTP/1.1", "h2load --h1 -c1000 -n1000")):
            cordon("stop", "box")
            process = box.spawn(*client.split(), url + "/slow")
            eventually(lambda: len(box.logs("--since", "60", path="/slow", decision="allow")) >= (1000 if what == "HTTP/2" else 2000))
            box.sh("sleep 3")
            peak = memory_kib(box.child_of_keeper("egress"), "VmHWM")
            process.kill()
            report(f"1,000 open streams, {what}", "egress's peak", peak / 1024, " MiB", at_most=100)
