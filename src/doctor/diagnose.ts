/** Pure rules: an observation and the logs of what died go in, findings come out. */
import { groupBy } from '../model/collections';
import { type Finding, errorFinding, linesOf } from '../model/finding';
import { abridge, count, formatDuration } from '../model/format';
import { type LogLine, SCHEDULER_SOURCE } from '../model/logs';
import type { JobFault, Observation } from '../model/observation';
import { headline, lastWords } from './evidence';
import type { Loss } from './losses';

/** A scheduler that has been silent for longer is not known to be alive. */
export const STALE_SECONDS = 90;

const FIXES: Readonly<Record<JobFault, string>> = {
  'request-unsatisfiable':
    "Compare the walltime, nodes, cores and memory with the queue's limits, or choose another queue.",
  'walltime-exceeded': 'Ask for a longer `walltime`.',
  'out-of-memory': 'Ask for more `memory`, or run fewer threads.',
  preempted: 'Scale the pool to replace the job, or use a queue without preemption.',
  'node-failure': 'Scale the pool to replace the job, and tell the site about the node.',
};

/** What the node launcher says when it cannot start Dask. */
const LAUNCHER_FAULTS: readonly (readonly [RegExp, id: string, fix: string])[] = [
  [/^muster: setup failed/, 'python-env-broken', 'Correct that line of `setup`.'],
  [
    /^muster: (there is no Python|this Python has no Dask)/,
    'python-env-broken',
    'Activate an environment with Dask in `setup`, or name its interpreter in `python`.',
  ],
  [/^muster: cannot run /, 'worker-command-missing', 'Correct `command`, or activate its environment in `setup`.'],
  [
    /^muster: .* cannot reach the scheduler/,
    'scheduler-unreachable',
    'Run the scheduler where the compute nodes reach it: `scheduler.placement: job`.',
  ],
];

/** Losses that look alike, so that 500 workers with one fault make one finding and one log is read. */
export function foldLosses(losses: readonly Loss[]): [Loss, ...Loss[]][] {
  const likeness = ({ job, exitStatus, unreachableAt }: Loss): string =>
    JSON.stringify([job.pool, job.fault ?? (unreachableAt ? 'unreachable' : exitStatus)]);
  return [...groupBy(losses, likeness).values()];
}

/** `log` is that of the group's first member. */
export function explainLosses(group: readonly [Loss, ...Loss[]], log: readonly LogLine[]): Finding {
  const [{ name, job, exitStatus, unreachableAt }] = group;
  const isScheduler = name === SCHEDULER_SOURCE;
  const hosts = [...new Set(group.flatMap((loss) => loss.host ?? []))];
  const who = isScheduler
    ? 'The scheduler'
    : group.length === 1
      ? `Worker ${name}`
      : `${count(group.length, 'worker')} of pool ${job.pool}`;
  const subject = hosts.length > 0 ? `${who} on ${abridge(hosts)}` : who;

  if (unreachableAt !== null) {
    const fix = 'Set `network.interface` to one that the scheduler shares, or run the scheduler on a compute node.';
    return errorFinding('worker-unreachable', `${subject} joined, but the scheduler cannot connect back.`, fix, [
      `${name} listens at ${unreachableAt}`,
    ]);
  }
  const evidence = lastWords(log);
  const fault = job.fault ?? (evidence.some((line) => line.includes('DUE TO TIME LIMIT')) ? 'walltime-exceeded' : null);
  if (fault !== null) {
    const why = job.fault === null ? 'it reached its walltime' : `${job.explanation} (${job.reason})`;
    const message =
      fault === 'request-unsatisfiable'
        ? `${subject} can never start. Job ${job.id}: ${why}.`
        : `${subject} ended with job ${job.id}: ${why}.`;
    return errorFinding(
      fault,
      message,
      `${FIXES[fault]}${isScheduler ? ' The scheduler takes its own values under `scheduler`.' : ''}`,
      evidence,
    );
  }

  const cause = headline(evidence);
  const how =
    job.state === 'cancelled' || exitStatus === null
      ? `ended with job ${job.id} (${job.explanation ?? job.state})`
      : `exited with status ${exitStatus}`;
  const [, id = isScheduler ? 'scheduler-failed' : 'worker-failed', fix = `The log of ${name} has the details.`] =
    LAUNCHER_FAULTS.find(([pattern]) => pattern.test(cause ?? '')) ?? [];
  return errorFinding(
    id,
    `${subject} ${how}${cause === undefined ? '.' : `: ${cause.replace(/^muster: /, '')}`}`,
    fix,
    evidence,
  );
}

/** What is worth saying although nothing was lost. */
export function remarks({ spec, schedulerQuit, queueError, telemetry }: Observation): Finding[] {
  const findings: Finding[] = [];
  if (telemetry && telemetry.age > STALE_SECONDS) {
    const message = 'The scheduler has stopped reporting.';
    findings.push({
      id: 'scheduler-silent',
      severity: 'warning',
      message,
      fix: 'It may be overloaded, or its node down. Its log may tell.',
      evidence: [],
    });
  }
  if (queueError !== null) {
    const message = 'The batch system does not answer, so job states may be out of date.';
    findings.push({
      id: 'queue-unavailable',
      severity: 'warning',
      message,
      fix: 'Muster keeps asking.',
      evidence: linesOf(queueError),
    });
  }
  if (schedulerQuit === 'shutdown') {
    findings.push({
      id: 'client-shutdown',
      severity: 'info',
      message: 'A client shut the cluster down.',
      fix: 'Use client.close() to leave it running.',
      evidence: [],
    });
  }
  if (schedulerQuit === 'idle') {
    const message = `The cluster ended itself after ${formatDuration(spec.idleTimeout)} without work.`;
    findings.push({
      id: 'idle-timeout',
      severity: 'info',
      message,
      fix: 'Launch it again, or raise `idle-timeout`.',
      evidence: [],
    });
  }
  return findings;
}
