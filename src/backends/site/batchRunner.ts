import type { Outcome } from '../../connection/relayProtocol';
import { groupBy } from '../../model/collections';
import { MusterError, failure, linesOf } from '../../model/finding';
import { isLive } from '../../model/snapshot';
import type { Dialect, QueueRow, QueueStatus } from '../batch/dialect';
import { OVERRAN, endedAtWalltime } from './overrun';
import type { RecordedJob, Submission } from './record';
import { explainRefusal } from './refusal';
import { type RunEvents, type RunFolder, eventName, scriptFile } from './runFolder';
import type { Runner, Survey } from './runner';

/** How long a submission may be under way before its absence from the queue means that it never arrived. */
const SUBMIT_SECONDS = 150;
/** Grid Engine writes its accounting file every 15 seconds. */
const HISTORY_LAG_SECONDS = 20;
const HISTORY_TIMEOUT = 20;

export class BatchRunner implements Runner {
  /** When each id was first seen in the record. An earlier listing cannot be expected to show it. */
  private readonly knownSince = new Map<string, number>();
  private historyReadAt = 0;

  constructor(
    private readonly folder: RunFolder,
    private readonly dialect: Dialect,
  ) {}

  async submit(number: number, { pool }: Submission, script: string): Promise<string> {
    const { site, path } = this.folder;
    const command = this.dialect.submit(this.folder.file(scriptFile(number)), script);
    const outcome = await site.call('run', { ...command, cwd: path });
    const id = outcome.status === 0 ? this.dialect.parseSubmissionId(outcome.stdout) : undefined;
    if (id === undefined) throw new MusterError([explainRefusal(this.dialect, site.name, pool, outcome)]);
    return id;
  }

  jobId({ submission: { id, within }, pool, index, key }: RecordedJob): string {
    if (id === null) return `unsubmitted-${within === undefined ? key : `${within}.0`}`;
    return this.dialect.jobId(id, pool && within === undefined ? index : null);
  }

  async survey(jobs: readonly RecordedJob[], events: RunEvents, since: number): Promise<Survey> {
    const { site } = this.folder;
    const { home, user } = await site.identity();
    const cache = `${home}/.muster/cache/${this.dialect.listingName ?? this.dialect.listProgram}.json`;
    const [now, listing] = await Promise.all([
      site.call('clock', {}),
      site.call('run_shared', { ...this.dialect.list(user), cache, since }),
    ]);
    const statuses = new Map<string, QueueStatus | 'gone'>();
    const foundIds = new Map<number, string>();
    // Slurm can time out and still exit 0.
    const hasFailed = this.hasFailed(listing) || (listing.stdout === '' && /error|timed out/i.test(listing.stderr));
    const rows = hasFailed ? undefined : this.dialect.parseListing(listing.stdout);
    if (!rows)
      return { statuses, foundIds, error: listing.stderr.trim() || `${this.dialect.listProgram} gave no listing` };

    const byId = new Map(rows.map((row) => [row.id, row]));
    const byScript = new Map(rows.map((row) => [row.script, row]));
    const missing: RecordedJob[] = [];
    for (const job of jobs) {
      const script = this.folder.file(scriptFile(job.submission.within ?? job.number));
      const found = job.submission.id === null ? byScript.get(script)?.submissionId : undefined;
      if (found !== undefined) foundIds.set(job.number, found);
      const id = job.submission.id ?? found ?? null;
      if (id !== null && !this.knownSince.has(id)) this.knownSince.set(id, now);

      const row = byId.get(this.jobId({ ...job, submission: { ...job.submission, id } }));
      const startedAt = events.get(eventName.nodeStart(job, 0))?.at;
      const surelyQueuedBy = Math.min(
        job.submission.at + SUBMIT_SECONDS,
        id === null ? Infinity : (this.knownSince.get(id) ?? now),
        (startedAt ?? Infinity) + 1,
      );
      if (row) {
        const walltimeLeft = timeLeft(row, listing.at, startedAt, now);
        statuses.set(job.key, { ...correctedByEvents(row, job, events, listing.at), walltimeLeft });
      } else if (listing.at > surelyQueuedBy) {
        const walltime = this.dialect.history && job.pool && this.dialect.demandOf(job.pool).walltime;
        if (endedAtWalltime(job, walltime, events)) statuses.set(job.key, { ...OVERRAN, nodes: [], exitStatus: null });
        else missing.push(job);
      }
    }
    for (const [key, end] of await this.endsOf(missing, events, listing.at)) statuses.set(key, end);
    return { statuses, foundIds, error: null };
  }

  async cancel(jobs: readonly RecordedJob[]): Promise<void> {
    const ids = [...groupBy(jobs, (job) => job.submission).entries()].flatMap(([{ id, count }, members]) => {
      if (id === null) return [];
      return members.length === count ? [id] : members.map((job) => this.jobId(job));
    });
    if (ids.length === 0) return;
    const command = this.dialect.cancel(ids);
    const outcome = await this.folder.site.call('run', command);
    if (this.hasFailed(outcome)) {
      throw failure(
        'cancel-failed',
        'The batch system did not cancel the jobs.',
        `Try again, or run: ${command.argv.join(' ')}`,
        this.complaintsIn(outcome.stderr),
      );
    }
  }

  async release(submissionIds: readonly string[]): Promise<boolean> {
    const { releaseProgram } = this.dialect;
    if (releaseProgram === undefined) return true;
    return !this.hasFailed(await this.folder.site.call('run', { argv: [releaseProgram, ...submissionIds] }));
  }

  private hasFailed({ status, stdout, stderr }: Outcome): boolean {
    const isExcused = this.dialect.noSuchJob.test(stderr || stdout) && this.complaintsIn(stderr).length === 0;
    return status !== 0 && !isExcused;
  }

  private complaintsIn(stderr: string): string[] {
    return linesOf(stderr).filter((line) => !this.dialect.noSuchJob.test(line));
  }

  /** Why jobs left the queue, where that takes another command. It is run once for each listing, and never for jobs that Muster ended. */
  private async endsOf(
    missing: readonly RecordedJob[],
    events: RunEvents,
    listedAt: number,
  ): Promise<[key: string, QueueStatus | 'gone'][]> {
    const { history } = this.dialect;
    const isPuzzling = (job: RecordedJob): boolean =>
      history !== undefined && job.wanted && job.submission.id !== null && !events.has(eventName.over);
    const puzzling = missing.filter(isPuzzling);
    const plain = missing.filter((job) => !isPuzzling(job)).map(({ key }): [string, 'gone'] => [key, 'gone']);
    if (!history || puzzling.length === 0 || listedAt <= this.historyReadAt) return plain;

    this.historyReadAt = listedAt;
    const ids = [...new Set(puzzling.flatMap(({ submission }) => submission.id ?? []))];
    const { stdout } = await this.folder.site.call('run', { ...history.command(ids), timeout: HISTORY_TIMEOUT });
    const ended = new Map(history.parse(stdout)?.flatMap((row) => (isLive(row.state) ? [] : [[row.id, row]])));
    // Noted on the site, since the next to look may be another process.
    const unseen = puzzling.filter((job) => !ended.has(this.jobId(job)) && !events.has(eventName.jobLeft(job)));
    const notes = Object.fromEntries(unseen.map((job) => [eventName.jobLeft(job), { at: listedAt }]));
    await this.folder.note(notes).catch(() => undefined);
    const explained = puzzling.flatMap((job): [string, QueueStatus | 'gone'][] => {
      const isOverdue = listedAt > (events.get(eventName.jobLeft(job))?.at ?? listedAt) + HISTORY_LAG_SECONDS;
      const end = ended.get(this.jobId(job)) ?? (isOverdue ? 'gone' : undefined);
      return end ? [[job.key, end]] : [];
    });
    return [...plain, ...explained];
  }
}

function correctedByEvents(row: QueueRow, job: RecordedJob, events: RunEvents, listedAt: number): QueueRow {
  const startedAt = events.get(eventName.nodeStart(job, 0))?.at ?? Infinity;
  // A job that was queued again before its script had run has lost nothing, and may still start.
  if (row.state === 'pending' && row.fault === 'preempted' && listedAt <= startedAt) return { ...row, fault: null };
  const isBeingKilled = row.state === 'running' && row.fault === null && endedAtWalltime(job, row.walltime, events);
  return isBeingKilled ? { ...row, ...OVERRAN, state: 'running' } : row;
}

function timeLeft(row: QueueRow, listedAt: number, startedAt: number | undefined, now: number): number | undefined {
  const { walltimeLeft, walltime, state } = row;
  const end = walltimeLeft === undefined ? (startedAt ?? NaN) + (walltime ?? NaN) : listedAt + walltimeLeft;
  return state === 'running' && !Number.isNaN(end) ? Math.max(0, Math.round(end - now)) : undefined;
}
