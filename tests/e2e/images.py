"""Builds images for the tests: tars, OCI layouts, `docker save` archives, and a registry of them.

A tar is made from a dict of {path: what}, or from pairs where a path occurs twice. `what` is a
file's contents, or an `entry`.
"""

import bz2
import gzip
import hashlib
import http.server
import io
import json
import lzma
import platform
import subprocess
import tarfile
import threading

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
MTIME = 1_600_000_000
OCI = "application/vnd.oci.image."
COMPRESSORS = {
    None: bytes,
    "gzip": lambda data: gzip.compress(data, 1, mtime=0),
    "bzip2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": lambda data: subprocess.run(["zstd", "-1"], input=data, capture_output=True, check=True).stdout,
}


def entry(data=b"", **fields):
    """`fields` are those of a TarInfo."""
    return {"data": data.encode() if isinstance(data, str) else data, **fields}


def folder(mode=0o755, **fields):
    return entry(type=tarfile.DIRTYPE, mode=mode, **fields)


def symlink(target):
    return entry(type=tarfile.SYMTYPE, linkname=str(target))


def hardlink(target):
    return entry(type=tarfile.LNKTYPE, linkname=str(target))


def tar(entries, compression=None):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for path, what in entries.items() if isinstance(entries, dict) else entries:
            fields = dict(what if isinstance(what, dict) else entry(what))
            data, info = fields.pop("data"), tarfile.TarInfo(str(path))
            for name, value in {"mtime": MTIME, "size": len(data), **fields}.items():
                setattr(info, name, value)
            archive.addfile(info, io.BytesIO(data))
    return COMPRESSORS[compression](out.getvalue())


def encode(document):
    return json.dumps(document).encode()


def digest(data, algorithm="sha256"):
    return f"{algorithm}:{hashlib.new(algorithm, data).hexdigest()}"


def blob_path(data, algorithm="sha256"):
    return "blobs/" + digest(data, algorithm).replace(":", "/")


def descriptor(kind, data, algorithm="sha256"):
    return {"mediaType": OCI + kind, "digest": digest(data, algorithm), "size": len(data)}


class Image:
    """Each layer is a tar's entries, or its bytes. `config` overrides members of the config."""

    def __init__(self, *layers, env=(), compression="gzip", algorithm="sha256", **config):
        self.plain = [layer if isinstance(layer, bytes) else tar(layer) for layer in layers]
        self.layers = [COMPRESSORS[compression](layer) for layer in self.plain]
        self.platform = {"os": "linux", "architecture": config.get("architecture", ARCHITECTURE)}
        rootfs = {"type": "layers", "diff_ids": [digest(layer, algorithm) for layer in self.plain]}
        self.config = encode({**self.platform, "config": {"Env": list(env)}, "rootfs": rootfs, **config})
        self.id = hashlib.sha256(self.config).hexdigest()
        self.document = encode({
            "schemaVersion": 2,
            "mediaType": OCI + "manifest.v1+json",
            "config": descriptor("config.v1+json", self.config, algorithm),
            "layers": [descriptor("layer.v1.tar+gzip", layer, algorithm) for layer in self.layers],
        })
        self.descriptor = {**descriptor("manifest.v1+json", self.document, algorithm), "platform": self.platform}
        self.blobs = {blob_path(data, algorithm): data for data in (self.document, self.config, *self.layers)}


class Index:
    """Stands wherever an Image can, for one image on several platforms."""

    def __init__(self, *images):
        self.document = encode({"schemaVersion": 2, "mediaType": OCI + "index.v1+json",
                                "manifests": [image.descriptor for image in images]})
        self.descriptor = descriptor("index.v1+json", self.document)
        self.blobs = {path: data for image in images for path, data in image.blobs.items()}
        self.blobs[blob_path(self.document)] = self.document


def tagged(images):
    return images if isinstance(images, dict) else {"app:latest": images}


def oci(images):
    """The files of a layout of one image, or of {tag: image}. Give them to `tar` or `write`."""
    listed = [{**image.descriptor, "annotations": {"org.opencontainers.image.ref.name": tag}}
              for tag, image in tagged(images).items()]
    return {**{path: data for image in tagged(images).values() for path, data in image.blobs.items()},
            "oci-layout": encode({"imageLayoutVersion": "1.0.0"}),
            "index.json": encode({"schemaVersion": 2, "manifests": listed})}


def docker(images):
    """The files of a `docker save` since Docker 25."""
    return {**oci(images), "manifest.json": encode([
        {"Config": blob_path(image.config), "RepoTags": [tag], "Layers": list(map(blob_path, image.layers))}
        for tag, image in tagged(images).items()])}


def legacy_docker(images):
    """The files of an older one, in which a layer's second use is a link to its first."""
    files, listed, first = {"repositories": b"{}"}, [], {}
    for tag, image in tagged(images).items():
        paths = [f"{image.id[:8]}{number}/layer.tar" for number in range(len(image.plain))]
        for path, layer in zip(paths, image.plain):
            files[path] = layer if first.setdefault(layer, path) == path else symlink("../" + first[layer])
        files[image.id + ".json"] = image.config
        listed.append({"Config": image.id + ".json", "RepoTags": [tag], "Layers": paths})
    return {**files, "manifest.json": encode(listed)}


def write(path, content):
    """Bytes as a file, or {path: bytes} as a folder."""
    if isinstance(content, dict):
        for name, data in content.items():
            write(path / name, data)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return path


class RegistryHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        kind, name = self.path.split("/")[-2:]
        images = self.server.images
        blobs = {path: data for image in images.values() for path, data in image.blobs.items()}
        body = (b"{}" if self.path == "/v2/" else images[name].document if name in images
                else blobs.get("blobs/" + name.replace(":", "/")))
        if kind == "blobs":
            self.server.flowing.wait()
        self.send_response(200 if body else 404)
        if body and kind == "manifests":
            self.send_header("Content-Type", json.loads(body)["mediaType"])
        body = body or encode({"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]})
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Registry(http.server.ThreadingHTTPServer):
    """Serves `images`, a {tag: image}, on loopback, to a skopeo that has `home` for its HOME."""

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), RegistryHandler)
        self.images, self.requests, self.flowing = {}, [], threading.Event()
        self.flowing.set()
        self.host = f"127.0.0.1:{self.server_port}"
        write(home / ".config/containers", {
            "registries.conf": f'[[registry]]\nlocation = "{self.host}"\ninsecure = true\n'.encode(),
            "policy.json": encode({"default": [{"type": "insecureAcceptAnything"}]}),
        })
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def offer(self, image, tag="latest"):
        """Returns the image's reference."""
        self.images[tag] = image
        return f"{self.host}/app:{tag}"

    def handle_error(self, request, address):
        pass  # skopeo is killed in the middle on purpose

    def close(self):
        self.flowing.set()
        self.shutdown()
        self.server_close()
