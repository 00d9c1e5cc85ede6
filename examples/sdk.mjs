// Commands and files, with the package e2b. serve.sh runs this.
import { Sandbox } from 'e2b'

const sandbox = await Sandbox.create()
await sandbox.files.write('words.txt', 'one two three\n')
const { stdout } = await sandbox.commands.run('wc -w words.txt')
console.log(stdout.trim())
await sandbox.kill()
