// Python that keeps its state, with the package @e2b/code-interpreter. serve.sh runs this.
import { Sandbox } from '@e2b/code-interpreter'

const sandbox = await Sandbox.create()
await sandbox.runCode('squares = [number ** 2 for number in range(5)]')
const { text } = await sandbox.runCode('sum(squares)')
console.log(`The sum is ${text}.`)
await sandbox.kill()
