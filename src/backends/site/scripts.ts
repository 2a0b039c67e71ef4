/** Renders job scripts. No I/O happens here, so a preview is what gets submitted. */
import type { ClusterSpec, JobSpec, PoolSpec, SchedulerSpec } from '../../model/spec';
import type { Script } from '../backend';
import type { Dialect } from '../batch/dialect';
import { slurm } from '../batch/slurm';
import { type RunRecord, newRecord, withSubmissionId } from './record';
import { RUNS_FOLDER, jobLogName } from './runFolder';
import { quote, quoteAll } from './shell';

const DIALECTS: Readonly<Record<ClusterSpec['backend'], Dialect | undefined>> = { slurm, local: undefined };
const QUEUE_WAIT_ALLOWANCE = 12 * 3600;

export function dialectOf(spec: ClusterSpec): Dialect | undefined {
  return DIALECTS[spec.backend];
}

/** The batch system that runs a submission, or undefined for a plain process. */
export function dialectFor(spec: ClusterSpec, pool: string | null): Dialect | undefined {
  return pool === null && spec.scheduler.placement === 'login' ? undefined : dialectOf(spec);
}

export function previewScripts(spec: ClusterSpec, profileFolder: string): Script[] {
  const everyPool = { ...spec, pools: spec.pools.map((pool) => ({ ...pool, jobs: pool.jobs || 1 })) };
  const record = withSubmissionId(
    newRecord('LAUNCH_ID', everyPool, workingDirectory(spec, profileFolder), 0),
    0,
    'SCHEDULER_JOB_ID',
  );
  return [undefined, ...spec.pools].map((pool, number) => ({
    role: pool ? 'workers' : 'scheduler',
    pool: pool?.name ?? null,
    text: renderScript(record, number, null),
    processes: pool?.processes ?? null,
    threads: pool?.threads ?? null,
    memoryLimit: pool?.memoryLimit ?? null,
  }));
}

export function workingDirectory(spec: ClusterSpec, profileFolder: string): string | null {
  return spec.backend === 'local' ? profileFolder : null;
}

/** `walltimeLimit` is that of the scheduler's queue, if known. */
export function renderScript(record: RunRecord, number: number, walltimeLimit: number | null): string {
  const { spec, submissions } = record;
  const { pool: poolName = null, firstSlot = 0, count = 1 } = submissions[number] ?? {};
  const pool = spec.pools.find(({ name }) => name === poolName);
  const job = pool ?? schedulerJob(spec, walltimeLimit);
  const dialect = dialectFor(spec, poolName);
  const schedulerId = dialectFor(spec, null) ? (submissions[0]?.id ?? null) : null;
  const directives = dialect?.directives({
    name: `muster-${spec.name}-${poolName ?? 'scheduler'}`,
    job,
    arraySize: pool ? count : null,
    log: (index) => `logs/${jobLogName(number, index)}`,
    after: pool ? schedulerId : null,
  });
  const spread = job.nodes > 1 ? dialect?.onEachNode : undefined;
  const index = pool ? (dialect?.indexVariable ?? '1') : undefined;
  const nodeCommands = dialectOf(spec)?.nodeCommands;

  const variables = {
    MUSTER_RANK_VARIABLE: spread?.rankVariable,
    MUSTER_LIST_JOBS: nodeCommands?.list,
    MUSTER_CANCEL_PENDING: pool ? undefined : nodeCommands?.cancelPending,
    MUSTER_DIRECTORY: record.directory ?? undefined,
    ...profileVariables(job),
  };
  const command = [
    ...(spread ? [spread.prefix] : []),
    // `module` often exists only in login shells. On this machine, the user's own environment must survive.
    `bash ${spec.host === null ? '' : '-l '}"$MUSTER_RUN/runtime/node.sh" --protocol ${spec.protocol}`,
    ...(pool ? workerArguments(spec, pool, `"$((${firstSlot} + index))"`) : schedulerArguments(spec)),
  ];
  return [
    '#!/bin/bash',
    ...(directives ?? []),
    '',
    `index=${index === undefined ? '0' : `$${index}`}`,
    `export MUSTER_RUN="$HOME"/${quote(`${RUNS_FOLDER}/${spec.name}/${record.launchId}`)}`,
    `export MUSTER_JOB="${number}.$index"`,
    ...Object.entries(variables).flatMap(([name, value]) =>
      value === undefined ? [] : [`export ${name}=${quote(value)}`],
    ),
    '',
    `exec ${command.join(' \\\n  ')}`,
    '',
  ].join('\n');
}

/** These travel as variables because every user of a node can read a command line. */
function profileVariables({ setup, python, env }: JobSpec): Record<string, string | undefined> {
  return {
    MUSTER_SETUP: setup.length > 0 ? setup.join('\n') : undefined,
    MUSTER_PYTHON: python ?? undefined,
    MUSTER_ENV: Object.keys(env).length > 0 ? JSON.stringify(env) : undefined,
  };
}

function schedulerJob({ scheduler, pools }: ClusterSpec, limit: number | null): SchedulerSpec {
  const longest = Math.max(...pools.map((pool) => pool.walltime ?? QUEUE_WAIT_ALLOWANCE));
  return { ...scheduler, walltime: scheduler.walltime ?? Math.min(longest + QUEUE_WAIT_ALLOWANCE, limit ?? Infinity) };
}

function schedulerArguments(spec: ClusterSpec): string[] {
  return [
    `scheduler --listen ${spec.backend === 'local' ? '127.0.0.1' : '0.0.0.0'} --idle-timeout ${spec.idleTimeout}`,
  ];
}

/** Lines of shell words: the launcher's own arguments, then after `--` the workers'. */
function workerArguments(spec: ClusterSpec, pool: PoolSpec, slot: string): string[] {
  const launcher = [
    `--processes=${pool.processes}`,
    ...(pool.gpus > 0 ? [`--gpus=${pool.gpus}`, ...(dialectOf(spec) ? [] : ['--claim-gpus'])] : []),
    ...(spec.interface === null ? [] : [`--interface=${spec.interface}`]),
    ...(pool.localDirectory === null ? [] : [`--local-directory=${pool.localDirectory}`]),
  ];
  return [
    `workers --pool=${quote(pool.name)} --slot=${slot} ${quoteAll(launcher)}`,
    quoteAll(pool.command.map((word) => `--command=${word}`)),
    `-- ${quoteAll([...generatedFlags(spec, pool), ...pool.args])}`,
  ];
}

function generatedFlags(spec: ClusterSpec, pool: PoolSpec): string[] {
  const given = new Set(pool.args.map((arg) => arg.split('=')[0]));
  const choosesAddress = given.has('--host') || given.has('--listen-address');
  const resources = Object.entries(pool.resources).map(([name, amount]) => `${name}=${amount}`);
  const flags = {
    '--nthreads': pool.threads,
    '--memory-limit': pool.memoryLimit,
    '--resources': resources.length > 0 ? resources.join(',') : null,
    '--interface': choosesAddress ? null : spec.interface,
    '--death-timeout': 60,
    '--dashboard-address': '127.0.0.1:0',
  };
  return Object.entries(flags).flatMap(([flag, value]) =>
    value === null || given.has(flag) ? [] : [flag, String(value)],
  );
}
