/* global require, module */
/* eslint-disable @typescript-eslint/no-require-imports -- mocha loads reporters with require */
const { mkdirSync, writeFileSync } = require('node:fs');
const { dirname } = require('node:path');
const { reporters } = require('mocha');

/** The spec reporter, which also leaves its counts for `npm test` to add up. */
module.exports = class extends reporters.Spec {
  constructor(runner, options) {
    super(runner, options);
    const file = options.reporterOption?.tally;
    runner.once('end', () => {
      if (!file) return;
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, JSON.stringify(runner.stats));
    });
  }
};
