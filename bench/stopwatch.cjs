/** Takes the place of the installed extension's entry, to time it from inside the extension host. */
const { subscribe } = require('node:diagnostics_channel');
const { appendFileSync } = require('node:fs');
const { join } = require('node:path');

const TICK_MS = 5;

const note = (facts) => appendFileSync(join(process.env.HOME, 'stopwatch'), `${JSON.stringify(facts)}\n`);

exports.activate = async (context) => {
  for (const channel of ['net.client.socket', 'child_process']) subscribe(channel, () => note({ connection: channel }));
  const started = performance.now();
  await require('./timed.js').activate(context);
  note({ activation: performance.now() - started });

  let last = performance.now();
  setInterval(() => {
    const stall = performance.now() - last - TICK_MS;
    if (stall > TICK_MS) note({ stall, at: Date.now() });
    last = performance.now();
  }, TICK_MS);
};
