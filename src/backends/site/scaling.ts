/** Adds a launch's jobs and lets them go, at the user's word or as upkeep. */
import { MusterError, failure } from '../../model/finding';
import type { Ending, Telemetry } from '../../model/observation';
import { isLive } from '../../model/snapshot';
import { poolNamed } from '../../model/spec';
import type { Step } from '../../model/upkeep';
import type { Jobs, JobsView } from './jobs';
import { type RecordedJob, type RunRecord, jobsOf, withSubmissionChanged, workerNames } from './record';
import { adjusted, resized, withGrowthUndone } from './resizing';
import type { RunFolder } from './runFolder';
import { RETIRE_SECONDS, type SchedulerLink } from './schedulerLink';

export class Scaling {
  private straysCancelledAt = 0;

  /** `end` is called if the launch turns out to have ended while jobs were being submitted. */
  constructor(
    private readonly folder: RunFolder,
    private readonly jobs: Jobs,
    private readonly scheduler: SchedulerLink,
    private readonly end: (ending: Ending) => Promise<void>,
  ) {}

  async scale(pool: string, target: number): Promise<void> {
    const view = await this.jobs.view(0);
    refuseIfImpossible(view, pool, target);
    const states = new Map(view.jobs.map(({ recorded, observed }) => [recorded.key, observed.state]));
    const progress = ({ key }: RecordedJob): 'ended' | 'queued' | 'started' => {
      const state = states.get(key) ?? 'pending';
      return !isLive(state) ? 'ended' : state === 'pending' ? 'queued' : 'started';
    };
    const { before, after } = await this.folder.updateRecord((record) => {
      if (record.ending) throw failure('cluster-not-running', `${record.spec.name} has ended.`, 'Launch it again.');
      return resized(record, pool, target, progress, view.now);
    });

    const unwanted = jobsOf(after).filter(isStray);
    const [started, waiting] = [
      unwanted.filter((job) => progress(job) === 'started'),
      unwanted.filter((job) => progress(job) !== 'started'),
    ];
    if (started.length > 0) {
      await this.cancel(view, waiting);
      await this.scheduler.retire(started.flatMap(workerNames));
    }
    await this.cancel(view, started.length > 0 ? started : waiting);
    await this.submitNew(before, after);
  }

  /** Of all the windows that plan from one revision, only the first changes the record, and only that one acts. */
  async adjust(steps: readonly Step[], revision: number): Promise<void> {
    const view = await this.jobs.view();
    const { before, after } = await this.folder.updateRecord((record) =>
      record.changedAt === revision && !record.ending ? adjusted(record, steps, view.now) : record,
    );
    if (after === before) return;
    await this.submitNew(before, after);
    const released = new Set(after.released.slice(before.released.length));
    await this.cancel(
      view,
      jobsOf(after).filter((job) => released.has(job.key) && isStray(job)),
    );
  }

  /**
   * A job can outlive its release: scaling was interrupted, a submission that seemed to fail had arrived, or the job
   * did not end when its workers had retired.
   */
  async cancelStrays(view: JobsView, telemetry: Telemetry | null): Promise<void> {
    if (view.now <= Math.max(view.record.changedAt, this.straysCancelledAt) + RETIRE_SECONDS) return;
    const connected = new Set(telemetry?.workers.map(({ name }) => name));
    const hasRetired = (job: RecordedJob): boolean =>
      !job.wanted && telemetry !== null && !workerNames(job).some((name) => connected.has(name));
    const strays = view.jobs.flatMap(({ recorded, observed }) =>
      observed.inQueue && (isStray(recorded) || hasRetired(recorded)) ? [recorded] : [],
    );
    if (strays.length === 0) return;
    this.straysCancelledAt = view.now;
    await this.cancel(view, strays);
  }

  private cancel(view: JobsView, jobs: readonly RecordedJob[]): Promise<void> {
    const keys = new Set(jobs.map(({ key }) => key));
    return this.jobs.cancel(view, ({ key }) => keys.has(key));
  }

  /** The user hears of a refusal, and the cluster stays as it was. In upkeep it counts as a failed job, and is backed off. */
  private async submitNew(before: RunRecord, after: RunRecord): Promise<void> {
    for (let number = before.submissions.length; number < after.submissions.length; number += 1) {
      try {
        const { ending } = await this.jobs.submit(after, number);
        if (ending) return await this.end(ending);
      } catch (error) {
        if (!(error instanceof MusterError && error.id.startsWith('submit-'))) throw error;
        if (after.submissions[number]?.lineage) {
          await this.folder.updateRecord((latest) => withSubmissionChanged(latest, number, { refusal: error.message }));
          continue;
        }
        await this.folder.updateRecord((latest) => withGrowthUndone(latest, before, after));
        throw error;
      }
    }
  }
}

/** Let go, and not left to retire in its own time. */
function isStray({ wanted, departure }: RecordedJob): boolean {
  return !wanted && departure === null;
}

function refuseIfImpossible({ record, jobs }: JobsView, pool: string, target: number): void {
  const most = poolNamed(record.spec, pool)?.adaptive?.maxJobs ?? Infinity;
  if (target > most)
    throw failure('usage', `Pool ${pool} has \`max-jobs: ${most}\`.`, 'Ask for fewer, or raise that and restart.');
  if (target === 0 && jobs.some(({ observed }) => observed.pool === pool && observed.wanted && observed.hostsScheduler))
    throw failure('usage', `The scheduler runs in a job of pool ${pool}.`, 'Keep one job, or stop the cluster.');
}
