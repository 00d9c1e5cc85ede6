"""@e2b/desktop, with the host's XFCE, through cordon serve."""

from e2b_server import Server

SCRIPT = """
import assert from 'node:assert/strict'
import { Sandbox } from '@e2b/desktop'
const desktop = await Sandbox.create({ resolution: [800, 600] })
await desktop.moveMouse(12, 34)
assert.deepEqual([await desktop.getCursorPosition(), await desktop.getScreenSize()], [{ x: 12, y: 34 }, { width: 800, height: 600 }])
assert.equal(Buffer.from(await desktop.screenshot()).toString('latin1', 1, 4), 'PNG')
"""


def test_desktop(cordon):
    with Server(cordon) as server:
        server.node(SCRIPT)
