/** Renders job scripts. No I/O happens here, so a preview is what gets submitted. */
import { queuesFor } from '../../model/limits';
import type { Queue } from '../../model/site';
import type { ClusterSpec, SchedulerSpec } from '../../model/spec';
import type { Script } from '../backend';
import type { Dialect } from '../batch/dialect';
import { slurm } from '../batch/slurm';
import { exports, profileVariables, schedulerArguments, workerArguments } from '../common/launcher';
import { jobLogName } from '../common/logFollower';
import { quote } from '../common/shell';
import { type RunRecord, newRecord, withSubmissionId } from './record';
import { CHECKS_FOLDER, RUNS_FOLDER } from './runFolder';

const DIALECTS: Readonly<Partial<Record<ClusterSpec['backend'], Dialect>>> = { slurm };
const QUEUE_WAIT_ALLOWANCE = 12 * 3600;

export function dialectOf(spec: ClusterSpec): Dialect | undefined {
  return DIALECTS[spec.backend];
}

/** The batch system that runs a submission, or undefined for a plain process. */
export function dialectFor(spec: ClusterSpec, pool: string | null): Dialect | undefined {
  return pool === null && spec.scheduler.placement === 'login' ? undefined : dialectOf(spec);
}

export function previewJobScripts(spec: ClusterSpec, profileFolder: string): Script[] {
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
  const { spec, submissions, probe } = record;
  const { pool: poolName = null, firstSlot = 0, count = 1 } = submissions[number] ?? {};
  const pool = spec.pools.find(({ name }) => name === poolName);
  const job = pool ?? schedulerJob(spec, walltimeLimit);
  const dialect = probe === undefined || probe === 'node' ? dialectFor(spec, poolName) : undefined;
  const schedulerId = dialectFor(spec, null) ? (submissions[0]?.id ?? null) : null;
  const directives = dialect?.directives({
    name: `muster-${spec.name}-${probe ? 'check' : (poolName ?? 'scheduler')}`,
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
    ...(probe ? [`--probe ${probe}`] : []),
    ...(pool ? workerArguments(spec, pool, `"$((${firstSlot} + index))"`) : [schedulerArguments(spec)]),
  ];
  return [
    '#!/bin/bash',
    ...(directives ?? []),
    '',
    `index=${index === undefined ? '0' : `$${index}`}`,
    `export MUSTER_RUN="$HOME"/${quote(`${probe ? CHECKS_FOLDER : `${RUNS_FOLDER}/${spec.name}`}/${record.launchId}`)}`,
    `export MUSTER_JOB="${number}.$index"`,
    ...exports(variables),
    '',
    `exec ${command.join(' \\\n  ')}`,
    '',
  ].join('\n');
}

/** The longest walltime that the scheduler's queue allows, or null for no known limit. */
export function schedulerWalltimeLimit(spec: ClusterSpec, offered: readonly Queue[]): number | null {
  const demand = dialectFor(spec, null)?.demandOf(spec.scheduler);
  const limits = demand ? queuesFor(demand, offered).flatMap(({ walltime }) => walltime ?? []) : [];
  return limits.length > 0 ? Math.min(...limits) : null;
}

/** A QOS can hold a limit that the queue does not show. A walltime that Muster chose then falls back to this. */
export function shortestSchedulerWalltime({ scheduler, pools }: ClusterSpec): number | null {
  return scheduler.walltime ?? (Math.max(...pools.map((pool) => pool.walltime ?? 0)) || null);
}

export function schedulerJob({ scheduler, pools }: ClusterSpec, limit: number | null): SchedulerSpec {
  const longest = Math.max(...pools.map((pool) => pool.walltime ?? QUEUE_WAIT_ALLOWANCE));
  return { ...scheduler, walltime: scheduler.walltime ?? Math.min(longest + QUEUE_WAIT_ALLOWANCE, limit ?? Infinity) };
}
