// The JavaScript kernel of the code interpreter; see contexts.h. V8's inspector evaluates the code as a
// console does: with await at the top, and with names that may be declared again.
'use strict';
const { Session } = require('node:inspector');
const net = require('node:net');
const readline = require('node:readline');
const util = require('node:util');
const vm = require('node:vm');

const inspector = new Session();
const HOOK = Symbol.for('cordon.kernel');
/** @type {net.Socket | null} */
let client = null;
let count = 0;
let queue = Promise.resolve();

/** @param {string} type @param {object} members */
function send(type, members) {
  const escape = (/** @type {string} */ unit) => '\\u' + unit.charCodeAt(0).toString(16).padStart(4, '0');
  client?.write(JSON.stringify({ type, ...members }).replace(/[^ -~]/g, escape) + '\n');
}

/** @param {any} error */
function report(error) {
  send('error', { name: String(error?.name ?? 'Error'), value: String(error?.message ?? error), traceback: String(error?.stack ?? '') });
}

/** The value behind one of the inspector's handles. @param {any} remote */
function valueOf({ objectId, value, unserializableValue }) {
  let found;
  globalThis[HOOK] = (/** @type {any} */ given) => (found = given);
  inspector.post('Runtime.callFunctionOn', {
    functionDeclaration: 'value => void globalThis[Symbol.for("cordon.kernel")](value)',
    arguments: [{ objectId, value, unserializableValue }],
    executionContextId: 1,
  });
  return found;
}

/** A script cannot have import statements. @param {string} code */
function withoutImports(code) {
  return code.replace(/^import\s+(?:(\w+)\s*,?\s*)?(?:\*\s*as\s+(\w+)|(\{[^}]*\}))?\s*from\s*('[^']+'|"[^"]+");?/gm, (_, main, all, named, from) => {
    const names = [main && `{ default: ${main} }`, all, named?.replace(/\s+as\s+/g, ': ')].filter(Boolean);
    return names.map((name) => `var ${name} = await importModule(${from});`).join(' ');
  });
}

/** @param {string} code @returns {Promise<any>} */
function evaluate(code) {
  return new Promise((resolve, reject) => {
    const settle = (/** @type {any} */ failure, /** @type {any} */ outcome) =>
      failure ? reject(failure) : (outcome.exceptionDetails ? reject : resolve)(valueOf(outcome.result));
    process.once('SIGINT', () => reject(new Error('interrupted')));
    globalThis[HOOK] = () => inspector.post('Runtime.evaluate', { expression: withoutImports(code), replMode: true, objectGroup: 'cell' }, settle);
    vm.runInThisContext('globalThis[Symbol.for("cordon.kernel")]()', { breakOnSigint: true });
  });
}

/** @param {any} value */
function publish(value) {
  let json;
  try {
    json = typeof value === 'object' && value !== null ? JSON.parse(JSON.stringify(value)) : undefined;
  } catch {} // it has a cycle, and the text will do
  send('result', { is_main_result: true, text: typeof value === 'string' ? value : util.inspect(value), json });
}

/** @param {net.Socket} connection @param {{code?: string, env_vars?: Record<string, string>}} request */
async function answer(connection, request) {
  const before = Object.keys(request.env_vars ?? {}).map((name) => [name, process.env[name]]);
  client = connection;
  connection.write('\0');
  send('number_of_executions', { execution_count: ++count });
  Object.assign(process.env, request.env_vars);
  await evaluate(request.code ?? '').then((value) => value === undefined || publish(value)).catch(report);
  for (const [name, value] of before) value === undefined ? delete process.env[name] : (process.env[name] = value);
  process.removeAllListeners('SIGINT').on('SIGINT', () => {});
  inspector.post('Runtime.releaseObjectGroup', { objectGroup: 'cell' });
  client = null;
  connection.end('\0');
}

delete process.env.CORDON_KERNEL;
inspector.connect();
Object.assign(globalThis, { require, importModule: (/** @type {string} */ name) => import(name) });
for (const name of ['stdout', 'stderr']) {
  process[name].write = (/** @type {any} */ chunk, /** @type {any[]} */ ...rest) => {
    send(name, { text: Buffer.from(chunk).toString(), timestamp: Date.now() * 1e6 });
    rest.find((argument) => typeof argument === 'function')?.();
    return true;
  };
}
process.on('SIGINT', () => {}).on('uncaughtException', report).on('unhandledRejection', report);
net.createServer((connection) => {
  connection.on('error', () => {});
  readline.createInterface(connection).on('error', () => {}).once('line', (line) => {
    queue = queue.then(() => (connection.destroyed ? undefined : answer(connection, JSON.parse(line))));
  });
}).listen({ fd: 3 });
