// mcp-tour.mjs ERA POLICY URL PNG: an agent's day through an official client. Prints what it was told.
import { writeFileSync } from 'node:fs';

const [era, policy, url, picture] = process.argv.slice(2);
const stateless = era === 'stateless';
const { Client } = await import(stateless ? '@modelcontextprotocol/client' : '@modelcontextprotocol/sdk/client/index.js');
const { StdioClientTransport } = await import(
  stateless ? '@modelcontextprotocol/client/stdio' : '@modelcontextprotocol/sdk/client/stdio.js');

const client = new Client({ name: 'tour', version: '1' }, stateless ? { versionNegotiation: { mode: { pin: '2026-07-28' } } } : {});
await client.connect(new StdioClientTransport({ command: 'cordon', args: ['mcp', '--policy', policy], env: process.env }));

const sandbox = 'tour';
const call = (tool, values) => client.callTool({ name: `sandbox_${tool}`, arguments: values });
async function use(tool, values = {}) {
  const result = await call(tool, tool === 'create' ? values : { sandbox, ...values });
  if (result.isError) throw new Error(`${tool}: ${result.content[0].text}`);
  return result.structuredContent ?? result.content[0].text ?? result.content[0];
}

const told = { tools: (await client.listTools()).tools.map((tool) => tool.name) };
await use('create', { name: sandbox, keep: true });
await use('write_file', { path: 'sum.py', content: 'print(6 * 7)' });
told.script = await use('exec', { command: 'python3 sum.py' });
if (url) {
  await use('browser_navigate', { url });
  await use('browser_type', { selector: '#password', text: 'hunter2' });
  await use('browser_click', { selector: 'button' });
  await use('browser_wait', { selector: 'h1' });
  told.page = await use('browser_text');
  told.elsewhere = await call('browser_navigate', { sandbox, url: 'https://other.test/' });
  await use('desktop_launch', { command: ['xlogo', '-geometry', '600x400', '-bg', 'red'] });
  writeFileSync(picture, Buffer.from((await use('desktop_screenshot')).data, 'base64'));
}
await client.close();
console.log(JSON.stringify(told));
