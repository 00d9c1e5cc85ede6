"""A Kubernetes cluster of one node. It takes over the machine that it runs on, so it is for the guest alone."""

import json
import os
import secrets
import shutil
import ssl
import subprocess
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

WORK = Path("/var/lib/cluster")
ADDRESS, PODS, SERVICES = "10.88.0.1", "10.88.0.0/24", "10.96.0.0/24"
API, RUNTIME = f"https://{ADDRESS}:6443", "/run/containerd/containerd.sock"
TOKEN = secrets.token_hex()
PATIENCE = 600

MACHINE = f"""
mkdir -p /var/tmp/var/tmp /var/tmp/var/log /var/tmp/var/lib/kubelet/seccomp /var/tmp/{WORK}/cni
ln -s /run /var/tmp/var/run
mount --bind /var/tmp/var /var
echo 127.0.0.1 localhost >/run/hosts
mount --bind /run/hosts /etc/hosts
mount -t securityfs none /sys/kernel/security
mount --make-rshared /
ip link set lo up
ip link add pods type bridge
ip address add {ADDRESS}/24 dev pods
ip link set pods up
ip route add {SERVICES} dev pods
"""
FILES: dict[str, object] = {
    "tokens.csv": f"{TOKEN},admin,1,system:masters\n",
    "kubeconfig": {
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": API, "certificate-authority": f"{WORK}/tls.crt"}}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]},
    "kubelet.json": {
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{RUNTIME}", "runtimeRequestTimeout": "10m", "syncFrequency": "15s",
        "tlsCertFile": f"{WORK}/tls.crt", "tlsPrivateKeyFile": f"{WORK}/tls.key",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}}, "authorization": {"mode": "AlwaysAllow"},
        "clusterDNS": [ADDRESS], "clusterDomain": "cluster.local", "volumePluginDir": f"{WORK}/plugins",
        "localStorageCapacityIsolation": False, "makeIPTablesUtilChains": False},
    "cni/pods.conflist": {"cniVersion": "1.0.0", "name": "pods", "plugins": [
        {"type": "bridge", "bridge": "pods", "ipam": {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]}}]},
    "containerd.toml": f"""version = 3
        [plugins."io.containerd.cri.v1.images".pinned_images]
        sandbox = "localhost/pause:test"
        [plugins."io.containerd.cri.v1.runtime".cni]
        bin_dirs = ["/usr/lib/cni"]
        conf_dir = "{WORK}/cni"
    """,
    "Corefile": f".:53 {{\n kubernetes cluster.local {{\n kubeconfig {WORK}/kubeconfig test\n }}\n}}\n",
}
# One certificate serves the cluster and the chart.
CERTIFICATE = ("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout tls.key -out tls.crt "
               f"-addext subjectAltName=IP:{ADDRESS},DNS:cordon.default.svc.cluster.local")
CONTROLLERS = "statefulset,endpointslice,disruption,serviceaccount,persistentvolume-binder"
API_SERVER = f"""kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address={ADDRESS} --token-auth-file=tokens.csv
    --tls-cert-file=tls.crt --tls-private-key-file=tls.key --service-cluster-ip-range={SERVICES} --service-account-issuer={API}
    --service-account-key-file=tls.key --service-account-signing-key-file=tls.key --kubelet-preferred-address-types=InternalIP
    --disable-admission-plugins=TaintNodesByCondition --enable-priority-and-fairness=false"""
CLIENTS = (
    f"kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --controllers={CONTROLLERS}",
    "kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0",
    f"kubelet --kubeconfig=kubeconfig --config=kubelet.json --node-ip={ADDRESS}",
    "kube-proxy --kubeconfig=kubeconfig --proxy-mode=nftables --conntrack-max-per-core=0",
    "coredns",
)


def shell(script: str) -> str:
    result = subprocess.run(["sh", "-ec", script], cwd=WORK if WORK.exists() else "/", capture_output=True, text=True)
    assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
    return result.stdout


def call(path: str, body: object = None, method: str | None = None) -> Any:
    """kubectl takes seconds to start under emulation."""
    request = urllib.request.Request(API + path, None if body is None else json.dumps(body).encode(), method=method,
                                     headers={"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=60, context=ssl.create_default_context(cafile=WORK / "tls.crt")) as reply:
        return json.load(reply) if reply.headers.get_content_type() == "application/json" else reply.read().decode()


def wait_for(what: str, condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE
    last: object = None
    while time.monotonic() < deadline:
        try:
            if result := condition():
                print(f"{time.monotonic():5.0f} s after boot: {what}", flush=True)
                return result
        except OSError as error:
            last = error
        time.sleep(2)
    logs = shell("tail -n 15 *.log /var/log/pods/*/*/*.log || :")
    raise AssertionError(f"gave up after {PATIENCE} s waiting for: {what} (the last error was {last})\n{logs}")


def spawn(command: str) -> "subprocess.Popen[bytes]":
    """Under emulation the idle control plane would starve the pods, which inherit containerd's priority."""
    words = command.split()
    with open(WORK / f"{words[0]}.log", "ab") as log:
        return subprocess.Popen(words if words[0] == "containerd" else ["nice", *words], cwd=WORK, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def add_volume(name: str) -> None:
    (WORK / name).mkdir()
    anywhere = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]}]}
    call("/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": {
        "capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": str(WORK / name)},
        "nodeAffinity": {"required": anywhere}}})


def start() -> None:
    """Nothing stops it: the guest is powered off."""
    os.environ.update(PATH=os.environ["PATH"] + ":/build/conda/bin", KUBECONFIG=f"{WORK}/kubeconfig", HOME=str(WORK))
    shell(MACHINE)
    shell(CERTIFICATE)
    for name, content in FILES.items():
        (WORK / name).write_text(content if isinstance(content, str) else json.dumps(content))
    shutil.copy("/source/packaging/seccomp.json", "/var/lib/kubelet/seccomp/cordon.json")
    for command in ("containerd --config containerd.toml", "etcd --unsafe-no-fsync", API_SERVER):
        spawn(command)
    wait_for("containerd listens", Path(RUNTIME).exists)
    wait_for("the API server is ready", lambda: call("/readyz"))
    for command in CLIENTS:
        spawn(command)
    wait_for("the node is registered", lambda: call("/api/v1/nodes")["items"])
