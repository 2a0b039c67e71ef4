import { groupBy } from '../../model/collections';
import { MusterError, failure, linesOf } from '../../model/finding';
import type { Dialect, QueueStatus } from '../batch/dialect';
import type { RecordedJob, Submission } from './record';
import { explainRefusal } from './refusal';
import { type RunEvents, type RunFolder, eventName, scriptFile } from './runFolder';
import type { Runner, Survey } from './runner';

/** How long a submission may be under way before its absence from the queue means that it never arrived. */
const SUBMIT_SECONDS = 150;

export class BatchRunner implements Runner {
  /** When each id was first seen in the record. An earlier listing cannot be expected to show it. */
  private readonly knownSince = new Map<string, number>();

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
    return id === null
      ? `unsubmitted-${within === undefined ? key : `${within}.0`}`
      : this.dialect.jobId(id, pool && within === undefined ? index : null);
  }

  async survey(jobs: readonly RecordedJob[], events: RunEvents, since: number): Promise<Survey> {
    const { site } = this.folder;
    const { home, user } = await site.identity();
    const list = this.dialect.list(user);
    const cache = `${home}/.muster/cache/${list.argv[0]}.json`;
    const [now, listing] = await Promise.all([
      site.call('clock', {}),
      site.call('run_shared', { ...list, cache, since }),
    ]);
    const statuses = new Map<string, QueueStatus | 'gone'>();
    const foundIds = new Map<number, string>();
    // Slurm can time out and still exit 0.
    if (listing.status !== 0 || (listing.stdout === '' && /error|timed out/i.test(listing.stderr))) {
      return { statuses, foundIds, error: listing.stderr.trim() || `${list.argv[0]} failed` };
    }

    const rows = this.dialect.parseListing(listing.stdout);
    const byId = new Map(rows.map((row) => [row.id, row]));
    const byScript = new Map(rows.map((row) => [row.script, row]));
    for (const job of jobs) {
      const script = this.folder.file(scriptFile(job.submission.within ?? job.number));
      const found = job.submission.id === null ? byScript.get(script)?.submissionId : undefined;
      if (found !== undefined) foundIds.set(job.number, found);
      const id = job.submission.id ?? found ?? null;
      if (id !== null && !this.knownSince.has(id)) this.knownSince.set(id, now);

      const row = byId.get(this.jobId({ ...job, submission: { ...job.submission, id } }));
      const surelyQueuedBy = Math.min(
        job.submission.at + SUBMIT_SECONDS,
        id === null ? Infinity : (this.knownSince.get(id) ?? now),
        (events.get(eventName.nodeStart(job, 0))?.at ?? Infinity) + 1,
      );
      if (row)
        statuses.set(job.key, {
          ...row,
          walltimeLeft: row.walltimeLeft && Math.max(0, Math.round(row.walltimeLeft - (now - listing.at))),
        });
      else if (listing.at > surelyQueuedBy) statuses.set(job.key, 'gone');
    }
    return { statuses, foundIds, error: null };
  }

  async cancel(jobs: readonly RecordedJob[]): Promise<void> {
    const ids = [...groupBy(jobs, (job) => job.submission).entries()].flatMap(([{ id, count }, members]) => {
      if (id === null) return [];
      return members.length === count ? [id] : members.map((job) => this.jobId(job));
    });
    if (ids.length === 0) return;
    const command = this.dialect.cancel(ids);
    const { status, stderr } = await this.folder.site.call('run', command);
    const complaints = linesOf(stderr).filter((line) => !/already complet|Invalid job id/i.test(line));
    if (status !== 0 && (complaints.length > 0 || stderr === '')) {
      throw failure(
        'cancel-failed',
        'The batch system did not cancel the jobs.',
        `Try again, or run: ${command.argv.join(' ')}`,
        complaints,
      );
    }
  }
}
