/** Takes the place of the installed extension's entry, to time it from inside the extension host. */
/* global require, exports, process, performance, setInterval */
/* eslint-disable @typescript-eslint/no-require-imports -- VS Code loads extensions with require */
const { subscribe } = require('node:diagnostics_channel');
const { appendFileSync, readFileSync } = require('node:fs');
const Module = require('node:module');
const { join } = require('node:path');

const TICK_MS = 5;

const note = (facts) => appendFileSync(join(process.env.HOME, 'stopwatch'), `${JSON.stringify(facts)}\n`);

/** Milliseconds for which this thread could have run, had other processes left it a core. */
const waitedForCore = () => Number(readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[1]) / 1e6;

exports.activate = async (context) => {
  // VS Code makes connections of its own in this process.
  Error.stackTraceLimit = 50;
  for (const connection of ['net.client.socket', 'child_process'])
    subscribe(connection, () => new Error().stack.includes('editor/start.js') && note({ connection }));
  const compile = Module._extensions['.js'];
  Module._extensions['.js'] = (module, file) => {
    const began = performance.now();
    compile(module, file);
    if (file.endsWith('editor/start.js')) note({ loading: performance.now() - began });
  };

  const started = performance.now();
  await require('./timed.js').activate(context);
  note({ activation: performance.now() - started });

  let [last, waited] = [performance.now(), waitedForCore()];
  setInterval(() => {
    const [now, waitedByNow] = [performance.now(), waitedForCore()];
    const stall = now - last - TICK_MS;
    if (stall > TICK_MS) note({ stall, blocked: stall - (waitedByNow - waited), at: Date.now() });
    [last, waited] = [now, waitedByNow];
  }, TICK_MS);
};
