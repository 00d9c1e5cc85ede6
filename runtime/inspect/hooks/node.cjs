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

process.env = new Proxy(process.env, {
  ownKeys(variables) {
    tell('getenv', '*');
    coming = Reflect.ownKeys(variables).reverse();
    return Reflect.ownKeys(variables);
  },
  get(variables, name) {
    if (coming[coming.length - 1] === name) coming.pop();
    else if (typeof name === 'string' && !(name in Object.prototype)) tell('getenv', name);
    return variables[name];
  },
  set(variables, name, value) {
    variables[name] = value;
    return true;
  },
});

const load = Module._load;
Module._load = function (request, ...rest) {
  if (Module.builtinModules.includes(String(request).replace(/^node:/, ''))) tell('import', request);
  return load.call(this, request, ...rest);
};
