"""The chart and the image under a real kubelet, driven by E2B's SDK. The tests share one release, and run in order."""

import json
import os
import subprocess
from pathlib import Path

import cluster
import pytest
from cluster import WORK, call, shell, wait_for

pytestmark = pytest.mark.skipif("CORDON_TEST_CGROUP" not in os.environ or not Path("/build/conda/bin/kubelet").exists(),
                                reason="it takes over the machine; run 'make test-vm LANES=kubernetes'")

CHART = Path(__file__).parents[2] / "packaging/helm/cordon"
IMAGE, URL = "localhost/cordon:test", "https://cordon.default.svc.cluster.local:3000"
PODS = "/api/v1/namespaces/default/pods"
# A pod's budget has room for two sandboxes.
VALUES = {"image": IMAGE, "keysSecret": "keys", "tlsSecret": "tls", "memory": "768Mi", "cpu": "100m",
          "templates": {"memory": "280M", "policies": {"base": "[policy]\nextends = base\n[environment]\nset = FROM=chart\n"}}}
# One process serves every test, since loading the SDK takes minutes under emulation.
CLIENT = """
import { createInterface } from 'node:readline'
import { Sandbox } from 'e2b'
const patient = { requestTimeoutMs: 300_000, timeoutMs: 3_600_000 }
const run = async (box, line) => (await box.commands.run(line, patient)).stdout.trim()
const list = async () => (await Sandbox.list().nextItems()).map(row => row.sandboxId).sort()
for await (const line of createInterface({ input: process.stdin }))
    console.log(JSON.stringify(await eval(`(async () => { ${JSON.parse(line)} })()`).then(result => ({ result }), error => ({ error: error.stack }))))
"""


def pod_of(sandbox_id):
    return int(sandbox_id[1:sandbox_id.index("x")])


def ready_pods():
    """Each one's name, with what changes if it is replaced or restarted."""
    return {pod["metadata"]["name"]: (pod["metadata"]["uid"], status["restartCount"]) for pod in call(PODS)["items"]
            for status in pod["status"].get("containerStatuses", []) if status["ready"] and "deletionTimestamp" not in pod["metadata"]}


def wait_for_service(count):
    path = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices?labelSelector=kubernetes.io/service-name=cordon"
    wait_for(f"{count} pods are ready", lambda: len(ready_pods()) == count)
    wait_for("the Service has them", lambda: count == sum(
        endpoint["conditions"]["ready"] for part in call(path)["items"] for endpoint in part["endpoints"] or []))


def helm(verb, **values):
    (WORK / "values.json").write_text(json.dumps({**VALUES, **values}))
    shell(f"helm {verb} cordon {CHART} --values values.json")


def start_client(key):
    """Returns a function that runs the body of a JavaScript function, and gives its result."""
    settings = {"E2B_API_KEY": key, "E2B_API_URL": URL, "E2B_SANDBOX_URL": URL, "NODE_EXTRA_CA_CERTS": f"{WORK}/tls.crt"}
    client = subprocess.Popen(["node", "--input-type=module", "-e", CLIENT], cwd="/source/tests/node", env={**os.environ, **settings},
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(body):
        print(json.dumps(body), file=client.stdin, flush=True)
        answer = json.loads(client.stdout.readline())
        assert "error" not in answer, answer["error"] + shell("tail -n 15 /var/log/pods/default_cordon-*/*/*.log")
        return answer["result"]

    return run


@pytest.fixture(scope="module")
def sdk():
    cluster.start()
    for index in range(3):
        cluster.add_volume(f"volume-{index}")
    key = shell(f"mkdir -m 777 made; ctr --namespace k8s.io run --rm --mount type=bind,src={WORK}/made,dst=/made,options=rbind "
                f"{IMAGE} keys cordon serve key create ada --keys /made/keys").strip()
    shell("kubectl create secret generic keys --from-file=made/keys; kubectl create secret tls tls --cert=tls.crt --key=tls.key")
    helm("install")
    wait_for_service(2)
    return start_client(key)


def test_interpreter_has_ipython_matplotlib_and_javascript(sdk):
    assert sdk("""
        const box = await (await import('@e2b/code-interpreter')).Sandbox.create(patient)
        const drawn = await box.runCode('import matplotlib.pyplot as plt\\nplt.plot([1, 2]); plt.show()', patient)
        const results = [drawn.error ?? drawn.results[0].png.slice(0, 5), (await box.runCode('get_ipython() is not None', patient)).text,
                         (await box.runCode('6 * 7', { ...patient, language: 'javascript' })).text]
        await box.kill()
        return results""") == ["iVBOR", "True", "42"]


def test_sandbox_has_its_template_and_nothing_of_the_pods(sdk):
    assert sdk("""
        const box = await Sandbox.create(patient)
        const said = await run(box, `echo $FROM; git init -q app; stat -c %a app; ls /etc/cordon /var/lib/cordon 2>&1 | grep -c 'No such'`)
        await box.kill()
        return said""").split() == ["chart", "755", "2"]


def test_deleted_pod_loses_only_its_own_processes_and_its_files_return(sdk):
    made = sdk("""
        const ids = []
        while (ids.length < 4) {
            const box = await Sandbox.create(patient)
            await box.files.write('note', box.sandboxId)
            await run(box, 'setsid sleep 86400 >/dev/null 2>&1 &')
            ids.push(box.sandboxId)
        }
        return { ids: ids.sort(), listed: await list(), fifth: await Sandbox.create(patient).then(() => 'made', error => error.message) }""")
    ids = made["ids"]
    assert [pod_of(one) for one in ids] == [0, 0, 1, 1] and made["listed"] == ids and "is full" in made["fifth"]
    look = f"""
        const found = []
        for (const id of {json.dumps(ids)}) {{
            const box = await Sandbox.connect(id, patient)
            found.push([await box.files.read('note', patient), await run(box, 'pgrep -cx sleep || :')])
        }}
        return found"""
    assert sdk(look) == [[one, "1"] for one in ids]

    before = ready_pods()
    call(f"{PODS}/cordon-1", method="DELETE")
    wait_for("cordon-1 is replaced", lambda: ready_pods().get("cordon-1") not in (None, before["cordon-1"]))
    wait_for_service(2)
    assert sdk(look) == [[one, "1" if pod_of(one) == 0 else "0"] for one in ids]
    assert ready_pods()["cordon-0"] == before["cordon-0"]
    assert sdk("for (const id of await list()) await Sandbox.kill(id); return await list()") == []


def test_scaling_and_draining_restart_no_pod(sdk):
    before, secret = ready_pods(), "/api/v1/namespaces/default/secrets/cordon-peer-secret"
    shared = call(secret)["data"]
    helm("upgrade", replicas=3, draining=[0, 1])
    wait_for_service(3)
    wait_for("every pod has the new list", lambda: [2, 2, 2] == [
        file.read_text().count("draining") for file in Path("/var/lib/kubelet/pods").glob("*/volumes/*configmap/peers/peers")])
    made = sdk("return [(await Sandbox.create(patient)).sandboxId, (await Sandbox.create(patient)).sandboxId]")
    assert [pod_of(one) for one in made] == [2, 2]
    assert before.items() <= ready_pods().items() and call(secret)["data"] == shared


@pytest.mark.parametrize("name, change, remedy", [
    ("whole", {}, None),
    ("masked", {"procMount": "Default"}, "procMount: Unmasked"),
    ("filtered", {"seccompProfile": {"type": "RuntimeDefault"}}, "seccompProfile"),
    ("confined", {"appArmorProfile": {"type": "RuntimeDefault"}}, "appArmorProfile"),
])
def test_doctor_names_the_one_setting_that_a_pod_lacks(sdk, name, change, remedy):
    served = call(f"{PODS}/cordon-0")["spec"]
    context = {**served["containers"][0]["securityContext"], "readOnlyRootFilesystem": False, **change}
    call(PODS, {"metadata": {"name": name}, "spec": {
        "hostUsers": served["hostUsers"], "restartPolicy": "Never", "automountServiceAccountToken": False,
        "containers": [{"name": "doctor", "image": IMAGE, "securityContext": context}]}})
    phase = wait_for(f"doctor has ended in '{name}'", lambda: {call(f"{PODS}/{name}")["status"]["phase"]} & {"Succeeded", "Failed"})
    said = call(f"{PODS}/{name}/log")
    named = [setting for setting in ("procMount: Unmasked", "seccompProfile", "appArmorProfile") if setting in said]
    assert (phase, named) == (({"Failed"}, [remedy]) if remedy else ({"Succeeded"}, [])), said


@pytest.mark.parametrize("values, message", [
    ({"tlsSecret": ""}, "set behindProxy=true"), ({"memory": "8G"}, "memory: '8G'"), ({"budgetPercent": 100}, "budgetPercent: '100'"),
    ({"draining": ["cordon-1"]}, "draining: 'cordon-1'"), ({"keysSecret": ""}, "keysSecret is empty"),
])
def test_chart_refuses_a_value_that_cannot_work(sdk, values, message):
    with pytest.raises(AssertionError, match=message):
        helm("template", **values)
