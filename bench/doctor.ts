/** How the doctor's time and memory grow with a log's size, as ratios measured in one run. */
import { spawnSync } from 'node:child_process';
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../test/support/basics';
import { type Figure, PRINT_PEAK_MEMORY, digits } from './measure';

const MB = 1_000_000;

const KINDS: Readonly<Record<string, (n: number) => string>> = {
  "Dask's own lines": (n) =>
    `2026-01-01 10:00:00,${n % 1000} - distributed.worker - INFO - Run out-of-band function 'f${n.toString(36)}'\n`,
  tracebacks: (n) =>
    `Traceback (most recent call last):\n  File "/env/m${n.toString(36)}.py", line ${n}, in f\n    g()\nKeyError: 'k${n.toString(36)}'\n`,
  'near misses, 2 kB each': (n) => `${'ImportError: CUDA UCX  ERROR requires exceeded '.repeat(42)}${n.toString(36)}\n`,
  'one line': (n) => `${n} `,
};

function measure(file: string, megabytes: number, line: (n: number) => string): { seconds: number; memory: number } {
  writeFileSync(file, '');
  for (let [written, n] = [0, 0]; written < megabytes; written += 1) {
    let text = '';
    while (text.length < MB) text += line(n++);
    appendFileSync(file, text);
  }
  const started = performance.now();
  const { stderr } = spawnSync(process.execPath, [...PRINT_PEAK_MEMORY, 'dist/cli.js', 'doctor', '--log', file], {
    encoding: 'utf8',
  });
  return { seconds: (performance.now() - started) / 1000, memory: Number(stderr) };
}

export async function doctor(): Promise<Figure[]> {
  const file = join(temporaryFolder(), 'log');
  return Object.entries(KINDS).map(([kind, line]) => {
    const [small, large] = [measure(file, 10, line), measure(file, 100, line)];
    const ratios = `${digits(large.seconds / small.seconds)}x the time and ${digits(large.memory / small.memory)}x the memory`;
    return { measure: `100 MB of ${kind}, against 10 MB`, result: `${ratios} (${digits(large.seconds)} s)` };
  });
}
