import { failure } from '../../model/finding';
import { abridge } from '../../model/format';
import {
  type LogReader,
  type LogSelection,
  type LogStart,
  CHECK_SOURCE,
  SCHEDULER_SOURCE,
  jobSource,
} from '../../model/logs';
import type { Jobs } from './jobs';
import { LineSplitter, mergeByTime } from './lines';
import { jobsOf, workerNames } from './record';
import { type RunFolder, jobLogName } from './runFolder';

const BYTES_PER_READ = 1024 * 1024;

/** Follows log files from byte offsets that it keeps itself, so a reconnection loses and repeats nothing. */
export class SiteLogReader implements LogReader {
  private readonly offsets: Record<string, number> = {};
  private readonly splitters = new Map<string, LineSplitter>();
  private readonly jobSources = new Map<string, string>();
  private names: readonly string[] | null | undefined;

  constructor(
    private readonly folder: RunFolder,
    private readonly jobs: Jobs,
    private readonly selection: LogSelection,
    private readonly start: LogStart,
  ) {}

  async read(flush = false): ReturnType<LogReader['read']> {
    if (this.names === undefined) this.names = await this.selectedFiles();
    const request = {
      folder: this.folder.file('logs'),
      offsets: this.offsets,
      names: this.names,
      tail: this.start.tailBytes ?? null,
      max_age: this.start.maxAge ?? null,
      limit: BYTES_PER_READ,
    };
    const { chunks, more } = await this.folder.site.call('follow', request);
    if (chunks.some(({ name }) => name.startsWith('job@') && !this.jobSources.has(name))) await this.learnJobIds();

    const gained = new Map<string, Buffer>();
    for (const { name, start, data } of chunks) {
      const bytes = Buffer.from(data, 'base64');
      if (start !== this.offsets[name]) this.splitters.set(name, new LineSplitter(start > 0));
      this.offsets[name] = start + bytes.length;
      gained.set(name, bytes);
    }
    const logs = [...this.splitters].map(([name, splitter]) => ({
      source: this.jobSources.get(name) ?? name.replace(/\.log$/, ''),
      lines: splitter.push(gained.get(name) ?? new Uint8Array(), flush && !more),
    }));
    return { lines: mergeByTime(logs), more };
  }

  private async learnJobIds(): Promise<void> {
    const record = await this.folder.record();
    for (const job of jobsOf(record).filter(({ submission }) => submission.id !== null)) {
      this.jobSources.set(jobLogName(job.number, job.index), jobSource(this.jobs.idOf(record, job)));
    }
  }

  private async selectedFiles(): Promise<string[] | null> {
    const { worker, job: jobId, workers = worker === undefined ? [] : [worker] } = this.selection;
    if (workers.length === 0 && jobId === undefined) return null;
    if (worker === CHECK_SOURCE) return [`${CHECK_SOURCE}.log`];
    const record = await this.folder.record();
    const candidates = jobsOf(record).map((job) => ({
      job,
      id: this.jobs.idOf(record, job),
      processes: job.pool ? workerNames(job) : [SCHEDULER_SOURCE],
    }));
    const wanted = new Set(workers);
    const files = candidates.flatMap(({ job, id, processes }) => {
      const chosen = processes.filter((name) => (wanted.size > 0 ? wanted.has(name) : id === jobId));
      return chosen.length > 0 ? [jobLogName(job.number, job.index), ...chosen.map((name) => `${name}.log`)] : [];
    });
    if (files.length > 0) return files;
    const known = candidates.flatMap(({ id, processes }) => (wanted.size > 0 ? processes : [id]));
    throw failure(
      'usage',
      `${record.spec.name} has no ${wanted.size > 0 ? `worker "${abridge(workers)}"` : `job "${jobId}"`}.`,
      `Choose from: ${abridge(known, 12)}.`,
    );
  }
}
