/** Whether, and when, a job gets a successor. */
import type { Observation, ObservedJob, Telemetry } from './observation';
import { isLive } from './snapshot';
import { poolNamed } from './spec';
import type { Lineage } from './upkeep';

export const MOST_STRIKES = 3;
const FIRST_DELAY_SECONDS = 5;
const DELAY_FACTOR = 4;
const PROVEN_SECONDS = 600;

export type Prospect =
  | { readonly kind: 'due'; readonly at: number; readonly lineage: Lineage }
  /** `limit`: `max-replacements` is used up. `strikes`: its forerunners failed early too. */
  | { readonly kind: 'none' | 'limit' | 'strikes' };

/** A job that is still live is taken to be reaching its walltime. */
export function prospectOf(job: ObservedJob, observation: Observation): Prospect {
  const { spec, telemetry, upkeep } = observation;
  const { maxReplacements, adaptive } = poolNamed(spec, job.pool) ?? {};
  const isUnwanted = job.state === 'cancelled' && !adaptive;
  const isQueued = job.state === 'pending';
  if (maxReplacements === undefined || !job.history || !upkeep) return { kind: 'none' };
  // A launch that has never had a worker is broken, and must fail as promptly as any other.
  if (!telemetry || !hasHadWorkers(telemetry) || isUnwanted || isQueued || job.hostsScheduler) return { kind: 'none' };

  const { lineage, endedAt } = job.history;
  const end = endedAt ?? upkeep.now;
  const hasServed = !hasFailedEarly(job, observation);
  const next = { generation: (lineage?.generation ?? 0) + 1, strikes: hasServed ? 0 : (lineage?.strikes ?? 0) + 1 };
  if (next.strikes > MOST_STRIKES) return { kind: 'strikes' };
  if (next.generation > maxReplacements) return { kind: 'limit' };
  const delay = next.strikes === 0 ? 0 : FIRST_DELAY_SECONDS * DELAY_FACTOR ** (next.strikes - 1);
  return { kind: 'due', at: end + delay, lineage: next };
}

const knownToHaveHadWorkers = new WeakSet<Telemetry>();

/** Remembered, since each job asks, and listing the names takes time for each worker. */
function hasHadWorkers(telemetry: Telemetry): boolean {
  if (!knownToHaveHadWorkers.has(telemetry) && Object.keys(telemetry.joins).length === 0) return false;
  knownToHaveHadWorkers.add(telemetry);
  return true;
}

export function hasFailedEarly(
  { state, fault, workers, history }: ObservedJob,
  { telemetry, upkeep }: Observation,
): boolean {
  const end = history?.endedAt ?? upkeep?.now ?? 0;
  const hasExpired = isLive(state) || fault === 'walltime-exceeded' || history?.departure?.reason === 'walltime';
  const hasLasted = hasExpired || end - (history?.startedAt ?? end) > PROVEN_SECONDS;
  return !hasLasted || !workers.some(({ name }) => telemetry?.joins[name]);
}
