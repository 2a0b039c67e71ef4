/** How the doctor's time and memory grow with a log's size, as ratios measured in one run. */
import { spawnSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const MB = 1_000_000;
const PEAK = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';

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
  const { stderr } = spawnSync(process.execPath, ['--import', PEAK, 'dist/cli.js', 'doctor', '--log', file], {
    encoding: 'utf8',
  });
  return { seconds: (performance.now() - started) / 1000, memory: Number(stderr) };
}

const folder = mkdtempSync(join(tmpdir(), 'muster-bench-'));
try {
  for (const [kind, line] of Object.entries(KINDS)) {
    const [small, large] = [measure(join(folder, 'log'), 10, line), measure(join(folder, 'log'), 100, line)];
    const ratios = `${(large.seconds / small.seconds).toFixed(1)}x the time and ${(large.memory / small.memory).toFixed(1)}x the memory`;
    console.log(
      `${kind}: 100 MB take ${ratios} of 10 MB (${large.seconds.toFixed(1)} s, ${Math.round(large.memory / 1024)} MiB)`,
    );
  }
} finally {
  rmSync(folder, { recursive: true });
}
