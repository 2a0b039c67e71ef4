import type { Worker } from './snapshot';

export const HISTORY_STEP_SECONDS = 3;
export const HISTORY_POINTS = 60;

/** Fractions from 0 to 1, oldest first. Null is a moment without a reading. */
export interface GpuTrace {
  readonly utilization: readonly (number | null)[];
  readonly memory: readonly (number | null)[];
}

/** The last few minutes of each worker's GPUs. */
export class GpuHistory {
  private traces = new Map<string, readonly GpuTrace[]>();
  private lastStep: number | undefined;

  record(workers: readonly Worker[], seconds: number): void {
    const step = Math.floor(seconds / HISTORY_STEP_SECONDS);
    if (step === this.lastStep) return;
    const missed = Math.max(0, Math.min(HISTORY_POINTS, step - (this.lastStep ?? step) - 1));
    this.lastStep = step;
    const extend = (points: readonly (number | null)[] | undefined, value: number | null): (number | null)[] =>
      [...(points ? [...points, ...Array<null>(missed).fill(null)] : []), value].slice(-HISTORY_POINTS);

    const entries = workers
      .filter(({ gpus }) => gpus.length > 0)
      .map(({ name, gpus }) => {
        const traces = gpus.map(({ utilization, memoryUsed, memoryTotal }, at) => {
          const known = this.traces.get(name)?.[at];
          return {
            utilization: extend(known?.utilization, utilization && utilization / 100),
            memory: extend(known?.memory, memoryUsed !== null && memoryTotal ? memoryUsed / memoryTotal : null),
          };
        });
        return [name, traces] as const;
      });
    this.traces = new Map(entries);
  }

  of(workers: readonly string[]): Record<string, readonly GpuTrace[]> {
    return Object.fromEntries(workers.map((name) => [name, this.traces.get(name) ?? []]));
  }
}
