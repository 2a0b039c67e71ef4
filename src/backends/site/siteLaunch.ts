import { posix } from 'node:path';
import { CheckRefusal, MusterError, failure, findingsOf, isError } from '../../model/finding';
import type { Preflight } from '../../model/inspection';
import { CHECK_SOURCE, type LogReader, type LogSelection, type LogStart } from '../../model/logs';
import { type Ending, type Observation, type ObservedJob, schedulerQuitOf } from '../../model/observation';
import { isLive } from '../../model/snapshot';
import type { ClusterSpec } from '../../model/spec';
import type { ClientAccess, DashboardAccess, Launch, Script } from '../backend';
import { LogFollower } from '../common/logFollower';
import { Jobs, type JobsView } from './jobs';
import { logFilesOf } from './logFiles';
import { type RecordedJob, type RunRecord, jobsOf, resized, workerNames } from './record';
import { type RunFolder, eventName, scriptFile } from './runFolder';
import { RETIRE_SECONDS, SchedulerLink } from './schedulerLink';
import { renderScript, shortestSchedulerWalltime } from './scripts';
import { awaitsExplanation } from './suspicion';

const ALERT_POLL_SECONDS = 3;

/** A launch whose whole state is its run folder, so any window on any machine can take it up. */
export class SiteLaunch implements Launch {
  readonly logPollMs = 300;

  private readonly jobs: Jobs;
  private readonly scheduler: SchedulerLink;
  private straysCancelledAt = 0;

  constructor(
    readonly id: string,
    private readonly folder: RunFolder,
  ) {
    this.jobs = new Jobs(folder);
    this.scheduler = new SchedulerLink(folder);
  }

  /** The scheduler goes first, since the workers' jobs wait for it by id. */
  async submit(record: RunRecord, walltimeLimit: number | null, preflight: Preflight): Promise<void> {
    try {
      await this.heed(preflight);
      let latest = await this.submitScheduler(record, walltimeLimit);
      for (let number = 1; number < record.submissions.length && !latest.ending; number += 1)
        latest = await this.jobs.submit(latest, number);
      if (latest.ending) await this.end(latest.ending);
    } catch (error) {
      // The first error is the one to report. Jobs that outlive this attempt are ended by the next look.
      if (error instanceof MusterError)
        await this.end({ state: 'failed', findings: error.findings }).catch(() => undefined);
      throw error;
    }
  }

  async observe(fresh = false): Promise<Observation> {
    const observation = await this.look(fresh ? 0 : undefined);
    return !fresh && awaitsExplanation(observation) ? this.look(ALERT_POLL_SECONDS) : observation;
  }

  async scale(pool: string, target: number): Promise<void> {
    const view = await this.jobs.view(0);
    const states = new Map(view.jobs.map(({ recorded, observed }) => [recorded.key, observed.state]));
    const progress = ({ key }: RecordedJob): 'ended' | 'queued' | 'started' => {
      const state = states.get(key) ?? 'pending';
      return !isLive(state) ? 'ended' : state === 'pending' ? 'queued' : 'started';
    };
    const { before, after } = await this.folder.updateRecord((record) => {
      if (record.ending) throw failure('cluster-not-running', `${record.spec.name} has ended.`, 'Launch it again.');
      return resized(record, pool, target, progress, view.now);
    });

    const unwanted = jobsOf(after).filter((job) => !job.wanted);
    const leaving = unwanted.filter((job) => progress(job) === 'started').flatMap(workerNames);
    const unwantedKeys = new Set(unwanted.map((job) => job.key));
    if (leaving.length > 0) await this.scheduler.retire(leaving);
    await this.jobs.cancel(view, (job) => unwantedKeys.has(job.key));
    if (after.submissions.length > before.submissions.length)
      await this.submitOrForget(after, before.submissions.length);
  }

  async end(ending: Ending): Promise<void> {
    const now = await this.folder.site.call('clock', {});
    // A full disk must not keep jobs alive, so they are cancelled before a failure here is reported.
    const recorded = Promise.all([
      this.folder.updateRecord((record) => (record.ending ? record : { ...record, ending, changedAt: now })),
      this.folder
        .events()
        .then((events) =>
          events.has(eventName.over) ? undefined : this.folder.note({ [eventName.over]: { at: now } }),
        ),
    ]);
    await recorded.catch(() => undefined);
    await this.jobs.cancel(await this.jobs.view(0), () => true);
    await recorded;
  }

  logs(selection: LogSelection, start: LogStart = {}): LogReader {
    return new LogFollower(logFilesOf(this.folder, this.jobs), selection, start);
  }

  async scripts(spec: ClusterSpec): Promise<Pick<Script, 'role' | 'pool' | 'text'>[]> {
    const record = await this.folder.record();
    const submitted = await this.folder.read(...record.submissions.map((_, number) => scriptFile(number)));
    return record.submissions.map(({ pool }, number) => {
      // The directives depend on what the queue allowed at the time.
      const [directives = '', ...body] = renderScript({ ...record, spec }, number, null).split('\n\n');
      return {
        role: pool === null ? 'scheduler' : 'workers',
        pool,
        text: [submitted[number]?.split('\n\n')[0] ?? directives, ...body].join('\n\n'),
      };
    });
  }

  clientAccess(): Promise<ClientAccess> {
    return this.scheduler.clientAccess();
  }

  dashboardAccess(): Promise<DashboardAccess> {
    return this.scheduler.dashboardAccess();
  }

  async remove(): Promise<void> {
    const { site, path } = this.folder;
    await site.call('swap', { path: posix.join(path, '..', 'current'), expected: this.id, text: '' });
    await this.folder.remove();
  }

  private async look(oldestListing: number | undefined): Promise<Observation> {
    const view = await this.jobs.view(oldestListing);
    const { record, events, now, jobs, queueError } = view;
    await this.cancelStrays(view);
    const observed = jobs.map((job) => job.observed) as [ObservedJob, ...ObservedJob[]];
    const schedulerQuit = schedulerQuitOf(events.get(eventName.schedulerEnd)?.reason);
    const isUp = observed[0].state !== 'pending' && isLive(observed[0].state) && !record.ending && !schedulerQuit;
    const link = isUp ? await this.scheduler.observe(now) : { scheduler: null, telemetry: null };
    return {
      launchId: this.id,
      spec: record.spec,
      directory: record.directory,
      ending: record.ending,
      warnings: record.warnings ?? [],
      schedulerQuit,
      jobs: observed,
      queueError,
      ...link,
    };
  }

  private async heed({ findings, log }: Preflight): Promise<void> {
    if (log.length > 0) await this.folder.write({ [`logs/${CHECK_SOURCE}.log`]: `${log.join('\n')}\n` });
    const [first, ...rest] = findings;
    if (first && isError(first)) throw new CheckRefusal([first, ...rest]);
    if (first) await this.folder.updateRecord((record) => ({ ...record, warnings: findings }));
  }

  private async submitScheduler(record: RunRecord, walltimeLimit: number | null): Promise<RunRecord> {
    try {
      return await this.jobs.submit(record, 0, walltimeLimit);
    } catch (error) {
      const shortest = shortestSchedulerWalltime(record.spec);
      const said = findingsOf(error)
        .flatMap(({ message, evidence }) => [message, ...evidence])
        .join('\n');
      if (record.spec.scheduler.walltime !== null || shortest === null || !/MaxWall|time limit/i.test(said))
        throw error;
      return this.jobs.submit(record, 0, shortest);
    }
  }

  /** A job can outlive its release: scaling was interrupted, or a submission that seemed to fail had arrived. */
  private async cancelStrays(view: JobsView): Promise<void> {
    const isOverdue = view.now > Math.max(view.record.changedAt, this.straysCancelledAt) + RETIRE_SECONDS;
    if (!isOverdue || !view.jobs.some(({ observed }) => !observed.wanted && observed.inQueue)) return;
    this.straysCancelledAt = view.now;
    await this.jobs.cancel(view, (job) => !job.wanted);
  }

  /** A refused request leaves the cluster as it was. */
  private async submitOrForget(record: RunRecord, number: number): Promise<void> {
    try {
      const { ending } = await this.jobs.submit(record, number);
      if (ending) await this.end(ending);
    } catch (error) {
      if (error instanceof MusterError && error.id.startsWith('submit-')) {
        const keys = jobsOf(record).flatMap((job) => (job.number === number ? [job.key] : []));
        await this.folder.updateRecord((latest) => ({ ...latest, released: [...latest.released, ...keys] }));
      }
      throw error;
    }
  }
}
