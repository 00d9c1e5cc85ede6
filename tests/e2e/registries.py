"""Routes with which an Origin stands for a git host or a package registry. Each package prints "installed"."""

import base64
import hashlib
import io
import json
import os
import subprocess
import tarfile
import zipfile


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def fixed(body, status=200, **headers):
    """A route that always gives this. What is not text or bytes is sent as JSON."""
    if not isinstance(body, (str, bytes)):
        body, headers = json.dumps(body), {"Content_Type": "application/json", **headers}
    return lambda handler: (list(handler.pieces()), handler.reply(body, status, **headers))


def git_backend(root):
    def route(handler):
        path, _, query = handler.path.partition("?")
        env = {**os.environ, "GIT_PROJECT_ROOT": root, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "tester",
               "REQUEST_METHOD": handler.command, "PATH_INFO": path, "QUERY_STRING": query,
               "CONTENT_TYPE": handler.headers["Content-Type"] or ""}
        output = subprocess.run(["git", "http-backend"], env=env, input=b"".join(handler.pieces()), capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        handler.reply(body, **dict(line.split(": ", 1) for line in head.decode().split("\r\n")))
    return route


def pypi():
    name = "demo-1.0-py3-none-any.whl"
    wheel = zipped({"demo.py": "print('installed')",
                    "demo-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
                    "demo-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                    "demo-1.0.dist-info/RECORD": ""})
    return {"/simple/demo": fixed(f'<a href="https://files.pythonhosted.org/packages/{name}">{name}</a>', Content_Type="text/html"),
            "/packages/": fixed(wheel)}


def npm():
    package = {"name": "@scope/pkg", "version": "1.0.0"}
    packed = tarred({"package/package.json": json.dumps(package), "package/index.js": "console.log('installed')"})
    dist = {"tarball": "https://registry.npmjs.org/@scope/pkg/-/pkg-1.0.0.tgz", "shasum": hashlib.sha1(packed).hexdigest(),
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(packed).digest()).decode()}
    index = fixed({"name": package["name"], "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {**package, "dist": dist}},
                   "time": {"1.0.0": "2020-01-01T00:00:00.000Z"}})
    return {"/@scope/pkg/-/": fixed(packed), "/@scope%2fpkg/-/": fixed(packed), "/@scope%2fpkg": index, "/@scope%2Fpkg": index}
