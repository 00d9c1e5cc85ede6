"""cordon serve through the published SDKs."""

import json
import subprocess

import pytest
from e2b_server import Server
from harness import eventually, free_port
from servers import Authority

PRELUDE = """
import assert from 'node:assert/strict'
const until = async (condition) => { while (!(await condition())) await new Promise((go) => setTimeout(go, 20)) }
"""


@pytest.fixture
def server(cordon):
    with Server(cordon) as started:
        yield started


def test_commands_files_and_lifecycle(cordon, server):
    server.node(PRELUDE + r"""
import { Sandbox, Template, TimeoutError, Volume } from 'e2b'
const box = await Sandbox.create({ envs: { COLOUR: 'blue' }, metadata: { 'a b': 'c=d&é%20' } })
const run = async (line, options) => (await box.commands.run(line, options)).stdout
assert.equal(await run('echo $COLOUR $SHAPE $(whoami) $PWD', { envs: { SHAPE: 'round' } }), 'blue round user /home/user\n')
await assert.rejects(run('echo no >&2; exit 3'), { exitCode: 3, stderr: 'no\n' })
await assert.rejects(run('true', { cwd: '/missing' }), /cwd that exists/)
await assert.rejects(run('sleep 971', { timeoutMs: 200 }), TimeoutError)
await until(async () => (await box.commands.list()).length == 0)
assert.equal((await run('seq 500000')).length, 3388895)
await run('(sleep 0.3; echo late; touch survived) &')
await until(() => box.files.exists('survived'))

const cat = await box.commands.run('cat', { background: true, stdin: true })
await cat.disconnect()
const again = await box.commands.connect(cat.pid)
await box.commands.sendStdin(cat.pid, 'hello')
await box.commands.closeStdin(cat.pid)
assert.equal((await again.wait()).stdout, 'hello')

let screen = ''
const shell = await box.pty.create({ cols: 80, rows: 24, onData: (bytes) => (screen += Buffer.from(bytes)) })
await box.pty.resize(shell.pid, { cols: 99, rows: 33 })
await box.pty.sendInput(shell.pid, Buffer.from('stty size\n'))
await until(() => screen.includes('33 99'))
assert.ok(await box.pty.kill(shell.pid))

const seen = []
await box.files.makeDir('top')
const watch = await box.files.watchDir('top', (event) => seen.push(`${event.type} ${event.name}`), { recursive: true })
await box.files.write([{ path: 'top/in/"a".txt', data: 'a' }, { path: '/tmp/b', data: new Uint8Array([0, 255]).buffer }])
await box.files.write('top/c', 'c'.repeat(3e6), { gzip: true, metadata: { owner: 'ada' } })
await box.files.rename('/tmp/b', 'top/b')
await until(() => seen.includes('write in/"a".txt') && seen.includes('write c'))
await watch.stop()
assert.deepEqual((await box.files.list('top', { depth: 2 })).map((entry) => entry.name), ['b', 'c', 'in', '"a".txt'])
assert.deepEqual((await box.files.getInfo('top/c')).metadata, { owner: 'ada' })
assert.deepEqual(await box.files.read('top/b', { format: 'bytes' }), new Uint8Array([0, 255]))
assert.equal((await (await fetch(await box.downloadUrl('top/c'))).text()).length, 3e6)
assert.match(await box.files.read('/proc/version'), /Linux/)
await assert.rejects(box.files.write('/usr/x', ''), /cannot create '\/usr\/x'/)

const { snapshotId } = await box.createSnapshot({ name: 'saved' })
const [fork] = await box.fork()
await box.files.remove('top')
assert.ok((await box.getMetrics())[0].memTotal == 2 ** 30 && (await fork.files.exists('top/c')) && !(await box.files.exists('top')))
await fork.pause()
const listed = async (query) => (await Sandbox.list({ query }).nextItems()).map((one) => one.sandboxId)
assert.deepEqual(await listed({ state: ['running'], metadata: { 'a b': 'c=d&é%20' } }), [box.sandboxId])
assert.deepEqual(await listed({ metadata: { 'a b': 'other' } }), [])
assert.ok(!(await fork.isRunning()) && (await (await fork.connect()).isRunning()))
await box.kill()
assert.equal((await (await Sandbox.create('saved')).commands.run('cat top/in/*; echo $COLOUR')).stdout, 'ablue\n')
assert.ok((await Sandbox.deleteSnapshot(snapshotId)) && !(await box.isRunning()))
await assert.rejects(Sandbox.create('other'), /not on offer.*base, code-interpreter-v1, desktop/)
await assert.rejects(Volume.create('data'), /has no volumes/)
await assert.rejects(Template.build(Template().fromBaseImage(), 'mine'), /builds no templates/)
""")
    assert [row["agent"] for row in cordon.json("usage", "--by", "agent")["usage"]] == ["ada"]


@pytest.mark.parametrize("ipython", [True, False])
def test_python_keeps_its_state_and_gives_results_errors_and_pictures(server, ipython):
    server.node(PRELUDE + f"const ipython = {json.dumps(ipython)}" + r"""
import { Sandbox } from '@e2b/code-interpreter'
const box = await Sandbox.create()
if (!ipython) await box.files.write('IPython.py', 'raise ImportError')
const first = await box.runCode('import os, sys\nx = 6\nprint("é"); print("no", file=sys.stderr); os.system("echo child")\nx * 7')
assert.deepEqual([first.text, first.logs.stdout.join(''), first.logs.stderr, first.executionCount], ['42', 'é\nchild\n', ['no\n'], 1])
assert.deepEqual((await box.runCode('import asyncio\nawait asyncio.sleep(0)\n{"x": x, "v": os.environ["V"]}', { envs: { V: 'v' } })).results[0].json, { x: 6, v: 'v' })
const { error } = await box.runCode('def f(): return 1 / 0\nf()')
assert.ok(error.name == 'ZeroDivisionError' && error.traceback.includes('return 1 / 0') && !error.traceback.includes('run_cell'))
assert.equal((await box.runCode('!echo shell')).error?.name, ipython ? undefined : 'SyntaxError')
const plots = await box.runCode('import matplotlib.pyplot as plt\nplt.plot([1, 2]); plt.show(); plt.bar([1], [2]);')
assert.deepEqual([plots.error, ...plots.results.map((result) => result.png.slice(0, 5))], [undefined, 'iVBOR', 'iVBOR'])
await assert.rejects(box.runCode('while True: pass', { timeoutMs: 300 }))
assert.equal((await box.runCode('x')).text, '6')

const context = await box.createCodeContext({ cwd: '/tmp' })
assert.equal((await box.runCode('x', { context })).error.name, 'NameError')
assert.equal((await box.runCode('import os; os.getcwd()', { context })).text, "'/tmp'")
await box.restartCodeContext(context)
assert.equal((await box.runCode('os', { context })).error.name, 'NameError')
await box.removeCodeContext(context)
assert.deepEqual((await box.listCodeContexts()).map((one) => one.language), ['python', 'javascript'])
assert.equal((await box.runCode('os._exit(1)')).error.name, 'KernelDied')
""")


def test_javascript_keeps_its_state(server):
    server.node(PRELUDE + r"""
import { Sandbox } from '@e2b/code-interpreter'
const box = await Sandbox.create()
const run = (code, options) => box.runCode(code, { language: 'javascript', ...options })
const first = await run('import os from "node:os"\nconst x = await Promise.resolve(6); console.log("é", os.platform()); x * 7')
assert.deepEqual([first.error, first.text, first.logs.stdout], [undefined, '42', ['é linux\n']])
await assert.rejects(run('for (;;);', { timeoutMs: 300 }))
assert.deepEqual((await run('({ x, v: process.env.V })', { envs: { V: 'v' } })).results[0].json, { x: 6, v: 'v' })
assert.deepEqual([(await run('null.a')).error.name, (await run('let let')).error.name], ['TypeError', 'SyntaxError'])
await assert.rejects(box.runCode('1', { language: 'r' }), /has no 'r'/)
""")


def test_novitas_sdk(server):
    assert server.node("""
import { Sandbox } from 'novita-sandbox'
const box = await Sandbox.create('base')
await box.files.write('note', 'hello')
console.log((await box.commands.run('cat note')).stdout, await box.kill())
""").startswith("hello") and server.ids() == []


ECHO = """
import asyncio, websockets
async def echo(socket, *_):
    await socket.send(await socket.recv())
async def serve():
    async with websockets.serve(echo, "localhost", 8765):
        await asyncio.Future()
asyncio.run(serve())
"""


def test_wildcard_names_over_tls_lead_to_the_sdks_calls_and_to_ports_with_websockets(cordon, resolver):
    authority, port = Authority(cordon.home, ["*.box.test"]), free_port()
    resolver.addresses = type("Wildcard", (dict,), {"get": lambda *_: "127.0.0.1", "__contains__": lambda *_: True})()
    with Server(cordon, "--tls-cert", authority.certificate, "--tls-key", authority.key, "--domain", f"box.test:{port}", "--public-ports", port=port) as server:
        host = server.node(PRELUDE + f"const echo = {json.dumps(ECHO)}" + r"""
import { Sandbox } from 'e2b'
const [open, closed] = [await Sandbox.create(), await Sandbox.create({ network: { allowPublicTraffic: false } })]
await open.files.write([{ path: 'index.html', data: 'hello' }, { path: 'echo.py', data: echo }])
await open.commands.run('/usr/bin/python3 echo.py & python3 -m http.server 8000', { background: true })
const get = (box, headers) => fetch(`https://${box.getHost(8000)}/`, { headers })
await until(async () => (await get(open)).ok && (await fetch(`https://${open.getHost(8765)}/`)).status != 502)
assert.equal(await (await get(open)).text(), 'hello')
assert.equal((await get(closed)).status, 401)
assert.match(await (await get(closed, { 'e2b-traffic-access-token': closed.trafficAccessToken })).text(), /nothing listens on port 8000/)
console.log(open.getHost(8765))
""", E2B_API_URL="", E2B_SANDBOX_URL="", E2B_DOMAIN=f"box.test:{port}", NODE_EXTRA_CA_CERTS=str(authority.root)).strip()
        talk = f"""
import asyncio, websockets
async def talk():
    async with websockets.connect("wss://{host}/") as socket:
        await socket.send("ping")
        print(await socket.recv())
asyncio.run(talk())"""
        eventually(lambda: subprocess.run(["/usr/bin/python3", "-c", talk], env={"SSL_CERT_FILE": authority.root}, capture_output=True, text=True).stdout == "ping\n")
