import type { Observation, PlannedWorker } from './observation';

/** Longer than the gap between two heartbeats or two reports. */
export const SILENT_SECONDS = 10;

/** A scheduler that has been silent for longer is not known to be alive. */
const STALE_SECONDS = 90;
const DESERTED_SECONDS = 4;

export function isSchedulerSilent(observation: Observation): boolean {
  const age = observation.telemetry?.age ?? 0;
  return age > STALE_SECONDS || (age > DESERTED_SECONDS && desertedWorkers(observation).length > 0);
}

/** Workers that seem to have left because their scheduler vanished. Its next report, if one comes, settles that. */
export function desertedWorkers({ jobs, telemetry }: Observation): string[] {
  if (!telemetry) return [];
  const listed = new Set(telemetry.workers.map(({ name }) => name));
  const isDeserted = ({ name, exitStatus, exitedAt = 0 }: PlannedWorker): boolean => {
    const isUnreported = exitedAt > telemetry.at;
    // They exit with status 0 as a rule, and may also have joined after the last report.
    return listed.has(name)
      ? exitStatus === 0 || isUnreported
      : exitStatus === 0 && isUnreported && !telemetry.joins[name];
  };
  return jobs.flatMap(({ fault, state, workers }) =>
    fault === null && state !== 'cancelled' ? workers.filter(isDeserted).map(({ name }) => name) : [],
  );
}

/** By name, the seconds for which each worker of a running job has been gone or without a heartbeat, with no exit on record. */
export function silences({ jobs, telemetry }: Observation): Map<string, number> {
  if (!telemetry) return new Map();
  const ages = new Map(telemetry.workers.map(({ name, age }) => [name, age]));
  // Dask spaces heartbeats further apart as a cluster grows.
  const usualAge = SILENT_SECONDS + ages.size / 100;
  const expected = jobs.flatMap((job) => (job.wanted && job.state === 'running' ? job.workers : []));
  return new Map(
    expected.flatMap(({ name, exitStatus }) => {
      const [age, last] = [ages.get(name), telemetry.events[name]?.at(-1)];
      if (exitStatus !== null || last === undefined) return [];
      if (age === undefined) return [[name, telemetry.at - last.at] as const];
      return age > usualAge ? [[name, age] as const] : [];
    }),
  );
}
