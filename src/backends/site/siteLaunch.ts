import { posix } from 'node:path';
import type { BenchProgress, BenchRequest } from '../../model/benchmark';
import { CheckRefusal, MusterError, findingsOf, isError } from '../../model/finding';
import type { Preflight } from '../../model/inspection';
import { CHECK_SOURCE, type LogReader, type LogSelection, type LogStart } from '../../model/logs';
import { type Ending, type Observation, type ObservedJob, schedulerQuitOf } from '../../model/observation';
import { isLive } from '../../model/snapshot';
import type { ClusterSpec } from '../../model/spec';
import type { Step } from '../../model/upkeep';
import type { ClientAccess, DashboardAccess, Launch, Script } from '../backend';
import { LogFollower } from '../common/logFollower';
import type { Hosts } from './hosts';
import { Jobs } from './jobs';
import { logFilesOf } from './logFiles';
import type { RunRecord } from './record';
import { RunFolder, eventName, scriptFile } from './runFolder';
import { Scaling } from './scaling';
import { SchedulerLink } from './schedulerLink';
import { renderScript, shortestSchedulerWalltime, submittedScripts } from './scripts';
import { awaitsExplanation } from './suspicion';

const ALERT_POLL_SECONDS = 3;
const MAY_BE_TOO_LONG = /MaxWall|time limit|walltime|RUNLIMIT|h_rt|resource limits|possible destinations/i;

/** A launch whose whole state is its run folder, so any window on any machine can take it up. */
export class SiteLaunch implements Launch {
  readonly logPollMs = 300;
  readonly benchHistory: Launch['benchHistory'] = {
    read: async () => (await this.clusterFolder().read('benchmarks.json'))[0] ?? undefined,
    write: (text) => this.clusterFolder().write({ 'benchmarks.json': text }),
  };

  private readonly jobs: Jobs;
  private readonly scheduler: SchedulerLink;
  private readonly scaling: Scaling;

  constructor(
    readonly id: string,
    private readonly folder: RunFolder,
    private readonly hosts: Hosts,
  ) {
    this.jobs = new Jobs(folder, hosts);
    this.scheduler = new SchedulerLink(folder);
    this.scaling = new Scaling(folder, this.jobs, this.scheduler, (ending) => this.end(ending));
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

  scale(pool: string, target: number): Promise<void> {
    return this.scaling.scale(pool, target);
  }

  adjust(steps: readonly Step[], revision: number): Promise<void> {
    return this.scaling.adjust(steps, revision);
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
    return new LogFollower(logFilesOf(this.folder, this.jobs, this.hosts), selection, start);
  }

  async scripts(spec: ClusterSpec): Promise<Pick<Script, 'role' | 'pool' | 'text'>[]> {
    const record = await this.folder.record();
    const submitted = await this.folder.read(...record.submissions.map((_, number) => scriptFile(number)));
    return submittedScripts(record).map(({ number, role, pool }) => {
      // The directives depend on what the queue allowed at the time.
      const [directives = '', ...body] = renderScript({ ...record, spec }, number, null).split('\n\n');
      return {
        role,
        pool,
        text: [submitted[number]?.split('\n\n')[0] ?? directives, ...body].join('\n\n'),
      };
    });
  }

  bench(request?: BenchRequest): Promise<BenchProgress | null> {
    return this.scheduler.bench(request);
  }

  clientAccess(): Promise<ClientAccess> {
    return this.scheduler.clientAccess();
  }

  dashboardAccess(): Promise<DashboardAccess> {
    return this.scheduler.dashboardAccess();
  }

  async remove(): Promise<void> {
    await this.folder.site.call('swap', { path: this.clusterFolder().file('current'), expected: this.id, text: '' });
    await Promise.all((await this.hosts.copies(await this.folder.record())).map((copy) => copy.remove()));
    await this.folder.remove();
  }

  private clusterFolder(): RunFolder {
    return new RunFolder(this.folder.site, posix.dirname(this.folder.path));
  }

  private async look(oldestListing: number | undefined): Promise<Observation> {
    const view = await this.jobs.view(oldestListing);
    const { record, events, now, jobs, queueError } = view;
    await this.jobs.releaseHeld(view);
    const observed = jobs.map((job) => job.observed) as [ObservedJob, ...ObservedJob[]];
    const schedulerQuit = schedulerQuitOf(events.get(eventName.schedulerEnd)?.reason);
    const isUp = observed[0].state !== 'pending' && isLive(observed[0].state) && !record.ending && !schedulerQuit;
    const link = isUp ? await this.scheduler.observe(now) : { scheduler: null, telemetry: null };
    await this.scaling.cancelStrays(view, link.telemetry);
    return {
      launchId: this.id,
      spec: record.spec,
      directory: record.directory,
      ending: record.ending,
      warnings: record.warnings ?? [],
      schedulerQuit,
      jobs: observed,
      queueError,
      upkeep: { now, revision: record.changedAt, floors: record.floors ?? {} },
      ucxFallback: events.get(eventName.ucxFallback)?.reason ?? undefined,
      ...link,
    };
  }

  private async heed({ findings, log, ucxFallback }: Preflight): Promise<void> {
    if (log.length > 0) await this.folder.write({ [`logs/${CHECK_SOURCE}.log`]: `${log.join('\n')}\n` });
    const [first, ...rest] = findings;
    if (first && isError(first)) throw new CheckRefusal([first, ...rest]);
    if (ucxFallback !== undefined) await this.folder.note({ [eventName.ucxFallback]: { reason: ucxFallback } });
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
      const { walltime, placement } = record.spec.scheduler;
      if (walltime !== null || placement === 'colocated' || shortest === null || !MAY_BE_TOO_LONG.test(said))
        throw error;
      return this.jobs.submit(record, 0, shortest);
    }
  }
}
