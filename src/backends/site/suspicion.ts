import { groupBy } from '../../model/collections';
import type { Observation } from '../../model/observation';
import { SILENT_SECONDS, silences } from '../../model/silence';

/** Slurm gives a node five minutes, by default, before it calls it down. */
const LONGEST_SECONDS = 600;

/** Whether the scheduler, or all of a node's workers, went quiet a short while ago. Only the batch system will know why. */
export function awaitsExplanation(observation: Observation): boolean {
  const { telemetry, jobs } = observation;
  if (!telemetry) return false;
  if (telemetry.age > SILENT_SECONDS) return telemetry.age < LONGEST_SECONDS;
  const quiet = silences(observation);
  const running = jobs.flatMap((job) => (job.state === 'running' ? job.workers : []));
  return [...groupBy(running, ({ host }) => host).values()].some((workers) =>
    workers.every(({ name }) => (quiet.get(name) ?? Infinity) < LONGEST_SECONDS),
  );
}
