/** Decides how to keep a launch going. Pure, so every window that looks comes to the same steps. */
import type { Observation } from '../../model/observation';
import { SILENT_SECONDS } from '../../model/silence';
import { isLive } from '../../model/snapshot';
import type { Step } from '../../model/upkeep';
import { adapt } from './adaptive';
import { renew } from './renewal';

export function planUpkeep(observation: Observation): Step[] {
  const { upkeep, telemetry, ending, queueError, jobs } = observation;
  const isKnown = telemetry !== null && telemetry.age <= SILENT_SECONDS && queueError === null;
  if (!upkeep || !isKnown || ending || !isLive(jobs[0].state)) return [];
  const resizing = adapt(observation, telemetry, upkeep);
  const released = new Set(resizing.flatMap((step) => (step.kind === 'release' ? [step.job] : [])));
  const kept = jobs.filter(({ pool, history }) => pool !== null && history && !released.has(history.key));
  return [...resizing, ...renew(observation, kept, upkeep.now)];
}
