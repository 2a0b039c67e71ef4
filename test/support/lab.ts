import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LAB, LAB_SCRIPT as SCRIPT, labEnvironment, startLab } from '../../scripts/lab';
import { ROOT, output, start, until } from './basics';
import { Laptop } from './laptop';

export { LAB };
export const SSH_CONFIG = join(LAB, 'ssh_config');
export const LAB_HOME = join(LAB, 'home', 'alice');
export const LAB_PYTHON = '/run/python/bin/python';
export const NODES = ['node1', 'node2', 'node3'];

/** What every profile on the lab starts from. */
export const ON_LAB = {
  backend: 'slurm',
  host: 'login',
  setup: ['export PATH=/run/python/bin:/run/lab/bin:$PATH'],
  walltime: '20m',
};

const env = labEnvironment();
let isUp = process.env.LAB_IS_UP === 'true';

/** Call inside `describe`, for suites that leave Slurm alone. The lab starts once, unless `npm test` has started it. */
export function useHosts() {
  before(() => {
    if (!isUp) startLab();
    // Without the lab's route, its addresses would go to the default one.
    assert.ok(existsSync(join(LAB, 'namespaces')), 'The lab is not up.');
    isUp = true;
  });
}

/** The same, for suites that use Slurm. Each leaves its queue empty. */
export function useLab() {
  useHosts();
  after(clearQueue);
}

export function startGridEngine() {
  return output(join(ROOT, 'test', 'lab', 'sge.sh'), [], { env });
}

export function labLaptop() {
  return new Laptop(['--ssh-config', SSH_CONFIG]);
}

export function asRoot(host, ...command) {
  return output(SCRIPT, ['exec', host, ...command], { env });
}

/** Applies an nftables rule to a host's incoming packets while `work` runs. */
export async function withFirewall(host, rule, work) {
  await asRoot(
    host,
    'nft',
    `add table ip test; add chain ip test in { type filter hook input priority 0; }; add rule ip test in ${rule}`,
  );
  try {
    await work();
  } finally {
    await asRoot(host, 'nft', 'delete table ip test');
  }
}

/**
 * Puts shell scripts in the place of commands, for alice's logins while `work` runs. A script can call `real "$@"`.
 * `work` is given a function that counts a command's calls.
 */
export async function withCommands(scripts, work, profile = '') {
  const folder = join(LAB_HOME, 'wrappers');
  mkdirSync(folder);
  for (const [name, script] of Object.entries(scripts)) {
    const lines = ['#!/bin/bash', `real() { /usr/bin/${name} "$@"; }`, `printf . >>"$0.calls"`, script];
    writeFileSync(join(folder, name), lines.join('\n'), { mode: 0o755 });
    writeFileSync(join(folder, `${name}.calls`), '');
    chmodSync(join(folder, `${name}.calls`), 0o666);
  }
  writeFileSync(join(LAB_HOME, '.bash_profile'), `PATH=~/wrappers:$PATH\n${profile}\n`);
  try {
    return await work((name) => statSync(join(folder, `${name}.calls`)).size);
  } finally {
    writeFileSync(join(LAB_HOME, '.bash_profile'), '');
    rmSync(folder, { recursive: true });
  }
}

/** Every job that has ended, by name, as Slurm logged it. */
export function finishedJobs(prefix) {
  return readFileSync(join(LAB, 'log', 'jobcomp.log'), 'utf8')
    .split('\n')
    .map((line) => Object.fromEntries(line.split(' ').map((field) => field.split('='))))
    .filter(({ Name }) => Name?.startsWith(`muster-${prefix}-`))
    .map(({ Name, JobState }) => `${Name.split('-').at(-1)} ${JobState}`);
}

/** Starts a program as root on a host, with its input and output as pipes. */
export function spawnOn(host, ...command) {
  return spawn(SCRIPT, ['exec', host, ...command], { env, stdio: ['pipe', 'pipe', 'inherit'] });
}

/** Kills a worker and its nanny. The nanny is frozen first, so that it can neither restart the worker nor take it along. */
export function crashWorker({ host, pid }) {
  const script = `nanny=$(cut -d" " -f4 /proc/${pid}/stat); kill -STOP $nanny && kill -KILL ${pid} $nanny`;
  return asRoot(host, 'sh', '-c', script);
}

export function killNode(node) {
  return output(SCRIPT, ['kill', node], { env });
}

export function reviveNode(node) {
  return output(SCRIPT, ['revive', node], { env });
}

/** Runs a shell command as a user of the site, and gives its status and output. */
export function asUser(user, host, command) {
  return start(
    SCRIPT,
    [
      'exec',
      host,
      'setpriv',
      '--reuid',
      user,
      '--regid',
      user,
      '--clear-groups',
      'env',
      '-C',
      `/home/${user}`,
      `HOME=/home/${user}`,
      `USER=${user}`,
      'bash',
      '-c',
      command,
    ],
    { env },
  ).done;
}

/** The live jobs, as Slurm itself lists them. */
export async function squeue() {
  const lines = (await asRoot('login', 'squeue', '--noheader', '--array', '--format=%i %T %r'))
    .split('\n')
    .filter(Boolean);
  return lines.map((line) => line.split(' ')).map(([id, state, reason]) => ({ id, state, reason }));
}

export function emptyQueue() {
  return until('an empty queue', async () => (await squeue()).length === 0);
}

export async function clearQueue() {
  await asRoot('login', 'scancel', '--user=alice');
  await emptyQueue();
}

/** A launch's run folder, as seen from outside the lab. */
export function runFolder({ name, launchId }) {
  return join(LAB_HOME, '.muster', 'runs', name, launchId);
}

/** See test/lab/nvidia-smi. */
export function steerGpus(steering, home = LAB_HOME) {
  writeFileSync(join(home, 'nvidia-smi.new'), JSON.stringify(steering));
  renameSync(join(home, 'nvidia-smi.new'), join(home, 'nvidia-smi.json'));
}

/** Throttles what a host sends on an interface while `work` runs. */
export async function withSlowLink(host, device, rate, work) {
  const tc = (verb, ...rest) => asRoot(host, 'tc', 'qdisc', verb, 'dev', device, 'root', ...rest);
  await tc('add', ...`tbf rate ${rate} burst 16kb latency 1s`.split(' '));
  try {
    return await work();
  } finally {
    await tc('del');
  }
}
