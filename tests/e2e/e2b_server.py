"""cordon serve, and a client that makes the calls of E2B's SDKs by hand."""

import base64
import http.client
import json
import struct
import subprocess

from harness import PATIENCE, eventually, free_port, is_listening

NODE = "/tmp/source/tests/node"


class Refusal(Exception):
    pass


class Server:
    def __init__(self, cordon, *options, key=None, host="127.0.0.1", port=None):
        self.cordon, self.options, self.host, self.port = cordon, options, host, port or free_port()
        self.key = key or cordon("serve", "key", "create", "ada").stdout.strip()
        self.log = cordon.home / f"serve-{self.port}.log"
        self.start()

    def start(self):
        with open(self.log, "a") as log:
            self.process = self.cordon.spawn("serve", "--listen", f"{self.host}:{self.port}", *self.options, stdout=log, stderr=log)
        eventually(lambda: self.process.poll() is not None or is_listening(self.port, self.host))
        if self.process.poll() is not None:
            raise Refusal(self.log.read_text())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def open(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE)
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body,
                           {name.replace("_", "-"): value for name, value in headers.items()})
        return connection.getresponse()

    def __call__(self, method, path, body=None, status=None, key=None):
        """A call of the control plane. Unless `status` says otherwise, it has to succeed."""
        reply = self.open(method, path, body, X_API_Key=self.key if key is None else key)
        text = reply.read()
        assert reply.status == status if status else reply.status < 300, (reply.status, text)
        return json.loads(text) if text else None

    def create(self, template="base", key=None, **options):
        return Sandbox(self, self("POST", "/v2/sandboxes", {"templateID": template, **options}, key=key))

    def ids(self, query="", **options):
        return [row["sandboxID"] for row in self("GET", "/v2/sandboxes?" + query, **options)]

    def node(self, script, timeout=120, **env):
        """Runs a module that imports the published SDKs, and returns what it prints."""
        url = f"http://{self.host}:{self.port}"
        settings = {f"{brand}_{name}": value for brand in ("E2B", "NOVITA") for name, value in (("API_KEY", self.key), ("API_URL", url), ("SANDBOX_URL", url))}
        result = subprocess.run(["node", "--input-type=module", "-e", script + "\nprocess.exit()"], cwd=NODE, env={**self.cordon.env, **settings, **env},
                                capture_output=True, text=True, timeout=timeout)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


def events(reply):
    """The messages of a Connect stream, the last one too."""
    while header := reply.read(5):
        yield json.loads(reply.read(struct.unpack("!BI", header)[1]))


class Sandbox:
    def __init__(self, server, described):
        self.server, self.id, self.token = server, described["sandboxID"], described["envdAccessToken"]
        self.path = f"/sandboxes/{self.id}"

    def open(self, method, path, body=None, port=49983, **headers):
        return self.server.open(method, path, body, **{"E2b_Sandbox_Id": self.id, "E2b_Sandbox_Port": port, "X_Access_Token": self.token, **headers})

    def rpc(self, name, status=200, **body):
        reply = self.open("POST", f"/{name.split('/')[0].lower()}.{name}", body)
        answer = json.load(reply)
        assert reply.status == status, answer
        return answer

    def stream(self, name, body, **headers):
        text = json.dumps(body).encode()
        return self.open("POST", f"/{name.split('/')[0].lower()}.{name}", struct.pack("!BI", 0, len(text)) + text, **headers)

    def start(self, script, **headers):
        return self.stream("Process/Start", {"process": {"cmd": "/bin/bash", "args": ["-l", "-c", script]}, "stdin": False}, **headers)

    def sh(self, script):
        messages = list(events(self.start(script)))
        assert messages[-1] == {}, messages
        return b"".join(base64.b64decode(text) for message in messages[:-1] for text in message["event"].get("data", {}).values()).decode()
