/** Retires jobs ahead of their walltime, and replaces those that expire or fail. */
import type { Observation, ObservedJob } from '../../model/observation';
import { prospectOf } from '../../model/replacement';
import { isLive } from '../../model/snapshot';
import { poolNamed } from '../../model/spec';
import type { Departure, JobHistory, Step } from '../../model/upkeep';

const USUAL_MARGIN = { fraction: 0.1, least: 15, most: 300 };
const LARGEST_MARGIN_FRACTION = 0.25;
/** Of the margin, what is kept for moving the last results. */
const HANDOVER_FRACTION = 1 / 3;

export function renew(observation: Observation, jobs: readonly ObservedJob[], now: number): Step[] {
  const usable = new Set(observation.telemetry?.workers.flatMap(({ name, reachable }) => (reachable ? [name] : [])));
  const ready = new Set(
    jobs.filter(({ workers }) => workers.every(({ name }) => usable.has(name))).map(({ history }) => history?.key),
  );
  return jobs.flatMap((job): Step[] => {
    const { history } = job;
    if (!history || job.hostsScheduler) return [];
    const { key, departure, successor } = history;
    if (job.wanted) return isLive(job.state) ? foresee(job, history, observation, now) : replace(job, observation, now);
    // Once its successor can work, the old job would only cost.
    const isRelieved = departure && departure.start > now && successor !== null && ready.has(successor);
    return isRelieved ? [{ kind: 'retire', job: key, departure: { ...departure, start: now } }] : [];
  });
}

function replace(job: ObservedJob, observation: Observation, now: number): Step[] {
  const prospect = prospectOf(job, observation);
  if (prospect.kind !== 'due' || prospect.at > now || !job.history || job.pool === null) return [];
  return [
    { kind: 'release', job: job.history.key },
    { kind: 'add', pool: job.pool, lineage: prospect.lineage, replaces: job.history.key },
  ];
}

/** A successor is queued one margin before the workers retire, so that their results have somewhere to go. */
function foresee(job: ObservedJob, history: JobHistory, observation: Observation, now: number): Step[] {
  const { walltimeLeft: left } = job;
  if (left === null || history.startedAt === null) return [];
  const margin = marginOf(left + now - history.startedAt, poolNamed(observation.spec, job.pool)?.retireBefore);
  if (left > 2 * margin) {
    const wasExtended = history.departure !== null && left > 3 * margin;
    return wasExtended ? [{ kind: 'retire', job: history.key, departure: null }] : [];
  }
  const departure: Departure = {
    reason: 'walltime',
    start: now + left - margin,
    deadline: now + left - margin * HANDOVER_FRACTION,
  };
  const outlivesScheduler = (observation.jobs[0].walltimeLeft ?? Infinity) < left + margin;
  if (outlivesScheduler) return [];
  const retiring: Step[] = history.departure ? [] : [{ kind: 'retire', job: history.key, departure }];
  return [...retiring, ...replace(job, observation, now)];
}

function marginOf(walltime: number, chosen: number | undefined): number {
  const { fraction, least, most } = USUAL_MARGIN;
  return Math.min(chosen ?? Math.min(most, Math.max(least, walltime * fraction)), walltime * LARGEST_MARGIN_FRACTION);
}
