/** `npm test [stage...] [mocha options]`: the linters, the type checkers and every suite. */
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import {
  codeServer,
  conda,
  daskEnvironment,
  databricksSdk,
  installDebianPackages,
  lintEnvironment,
  oldClick,
  run,
  which,
} from './toolchain';

const LAB_PACKAGES = [
  'iproute2',
  'nftables',
  'munge',
  'slurmctld',
  'slurmd',
  'slurm-client',
  'openssh-server',
  'openssh-client',
  'openssl',
  'python3',
];
const TALLY = 'test-results/tally.json';

interface Stage {
  /** Why it cannot run on this machine. */
  readonly obstacle?: string | undefined;
  readonly run: () => boolean;
}

const args = process.argv.slice(2);
const firstOption = args.findIndex((arg) => arg.startsWith('-'));
const [chosen, mochaOptions] = firstOption < 0 ? [args, []] : [args.slice(0, firstOption), args.slice(firstOption)];
const totals = { passes: 0, failures: 0 };

function succeeds(command: string, ...commandArgs: string[]): boolean {
  return spawnSync(command, commandArgs, { stdio: ['ignore', 'inherit', 'inherit'] }).status === 0;
}

function lint(): boolean {
  const tool = (name: string): string => join(lintEnvironment(), 'bin', name);
  const shellScripts = ['src', 'test', 'scripts'].flatMap((top) =>
    readdirSync(top, { recursive: true, encoding: 'utf8' })
      .filter((file) => file.endsWith('.sh'))
      .map((file) => join(top, file)),
  );
  return [
    succeeds('npx', 'prettier', '--check', '--log-level', 'warn', '.'),
    succeeds('npx', 'eslint', '--max-warnings', '0', '.'),
    succeeds('npx', 'tsc'),
    succeeds('npx', 'tsc', '--project', 'webview'),
    succeeds(tool('ruff'), 'check', '--quiet'),
    succeeds(tool('ruff'), 'format', '--check', '--quiet'),
    succeeds(tool('mypy'), '--python-executable', join(daskEnvironment(), 'bin', 'python')),
    succeeds(tool('shellcheck'), '.ci/run', ...shellScripts),
  ].every(Boolean);
}

function suite(name: string, prepare: () => void = () => undefined): () => boolean {
  return () => {
    daskEnvironment();
    prepare();
    rmSync(TALLY, { force: true });
    const passed = succeeds(
      'npx',
      'mocha',
      `test/${name}/**/*.test.ts`,
      '--reporter-option',
      `tally=${TALLY}`,
      ...mochaOptions,
    );
    const tally = existsSync(TALLY)
      ? (JSON.parse(readFileSync(TALLY, 'utf8')) as typeof totals)
      : { passes: 0, failures: 1 };
    totals.passes += tally.passes;
    totals.failures += tally.failures;
    return passed;
  };
}

const noLab = process.getuid?.() !== 0 ? 'the lab needs root' : which('apt-get') ? undefined : 'the lab needs Debian';

const STAGES: Readonly<Record<string, Stage>> = {
  lint: { run: lint },
  unit: { run: suite('unit') },
  local: { run: suite('local', oldClick) },
  site: {
    obstacle: noLab,
    run: suite('site', () => {
      installDebianPackages(LAB_PACKAGES);
      databricksSdk();
      oldClick();
    }),
  },
  editor: {
    obstacle: noLab ?? (conda() ? undefined : 'code-server needs micromamba or conda'),
    run: suite('editor', () => {
      installDebianPackages([...LAB_PACKAGES, 'chromium', 'fonts-dejavu-core']);
      codeServer();
      run('npm', ['run', '--silent', 'package']);
    }),
  },
};

const unknown = chosen.find((name) => !(name in STAGES));
if (unknown !== undefined)
  throw new Error(`There is no stage "${unknown}". Choose from: ${Object.keys(STAGES).join(', ')}.`);

run('npm', ['run', '--silent', 'build']);
const outcomes = Object.entries(STAGES)
  .filter(([name]) => chosen.length === 0 || chosen.includes(name))
  .map(([name, stage]) => {
    if (stage.obstacle !== undefined)
      return { name, ok: process.env.CI !== 'true', note: `skipped: ${stage.obstacle}` };
    console.log(`\n== ${name} ==`);
    const started = Date.now();
    const ok = stage.run();
    return { name, ok, note: `${ok ? 'ok' : 'FAILED'} in ${Math.round((Date.now() - started) / 1000)} s` };
  });

console.log(`\n${outcomes.map(({ name, note }) => `${name.padEnd(8)}${note}`).join('\n')}`);
if (outcomes.some(({ ok, note }) => !ok && note.startsWith('skipped')))
  console.log('With CI=true, a skipped suite is a failure.');
console.log(`${totals.passes} passed, ${totals.failures} failed`);
process.exitCode = outcomes.every(({ ok }) => ok) ? 0 : 1;
