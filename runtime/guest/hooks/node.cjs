// Loaded by an inspected Node at its start, to tell the tracer what no system call shows.
'use strict';

const { existsSync } = require('fs');
const Module = require('module');

const told = new Set();

/** @param {string} kind @param {string} text */
function tell(kind, text) {
  const path = `${__dirname}/@${kind}/node/${text}`.slice(0, 1000);
  if (!told.has(path)) {
    told.add(path);
    existsSync(path);
  }
}

// Copying the environment reads each variable in turn, which is told as one read of "*".
/** @type {(string | symbol)[]} */
let coming = [];
// What the program has set holds nothing of the user's.
const own = new Set();

process.env = new Proxy(process.env, {
  ownKeys(variables) {
    tell('getenv', '*');
    coming = Reflect.ownKeys(variables).reverse();
    return Reflect.ownKeys(variables);
  },
  get(variables, name) {
    if (coming[coming.length - 1] === name) coming.pop();
    else if (typeof name === 'string' && !(name in Object.prototype) && !own.has(name)) tell('getenv', name);
    return variables[name];
  },
  set(variables, name, value) {
    variables[name] = value;
    own.add(name);
    return true;
  },
});

const load = Module._load;
Module._load = function (request, ...rest) {
  if (Module.builtinModules.includes(String(request).replace(/^node:/, ''))) tell('import', request);
  return load.call(this, request, ...rest);
};

// Only a debugger hears of eval(). That slows Node, so it starts with the first connection.
function watchEval() {
  const session = new (load.call(Module, 'inspector').Session)();
  session.connect();
  session.post('Debugger.enable');
  session.post('Debugger.setSkipAllPauses', { skip: true });
  for (const event of ['Debugger.scriptParsed', 'Debugger.scriptFailedToParse']) {
    session.on(event, ({ params: { url, scriptId } }) => {
      if (url) return;
      session.post('Debugger.getScriptSource', { scriptId }, (error, reply) => {
        if (!error) tell('eval', reply.scriptSource.slice(0, 200));
      });
    });
  }
}

let watching = !process.features.inspector;
const { Socket } = load.call(Module, 'net');
const connect = Socket.prototype.connect;
Socket.prototype.connect = function (...rest) {
  if (!watching) watchEval();
  watching = true;
  return connect.apply(this, rest);
};
