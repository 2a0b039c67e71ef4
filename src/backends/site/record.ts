/** The run record: what a launch asked for. docs/run-folder.md describes the format. */
import { range, sum } from '../../model/collections';
import { type Finding, failure } from '../../model/finding';
import type { Ending } from '../../model/observation';
import { type ClusterSpec, type PoolSpec, workersPerJob } from '../../model/spec';

export const RECORD_FORMAT = 1;

export interface RunRecord {
  readonly format: typeof RECORD_FORMAT;
  readonly launchId: string;
  readonly spec: ClusterSpec;
  /** Where setup runs; null for the home folder. */
  readonly directory: string | null;
  /** Only ever appended to, since files are named after positions. The scheduler's is first. */
  readonly submissions: readonly Submission[];
  /** Keys of the jobs that scaling has let go. */
  readonly released: readonly string[];
  /** When jobs were last added, released or cancelled. */
  readonly changedAt: number;
  readonly ending: Ending | null;
  /** What the quick check warned of. */
  readonly warnings?: readonly Finding[];
  /** Set in a check, whose jobs start no Dask. It is the launcher's `--probe`. */
  readonly probe?: 'facts' | 'command' | 'node';
}

/** One call to the batch system. It is recorded before the call, and gains its id after. */
export interface Submission {
  readonly pool: string | null;
  /** Slots number a pool's jobs and are never reused, so worker names are not either. */
  readonly firstSlot: number;
  readonly count: number;
  readonly at: number;
  readonly id: string | null;
}

export interface RecordedJob {
  /** `<submission number>.<index>` */
  readonly key: string;
  readonly number: number;
  readonly index: number;
  readonly submission: Submission;
  readonly pool: PoolSpec | undefined;
  readonly wanted: boolean;
}

export function newRecord(launchId: string, spec: ClusterSpec, directory: string | null, now: number): RunRecord {
  const submissions = [{ name: null, jobs: 1 }, ...spec.pools]
    .filter(({ jobs }) => jobs > 0)
    .map(({ name, jobs }) => ({ pool: name, firstSlot: 0, count: jobs, at: now, id: null }));
  return { format: RECORD_FORMAT, launchId, spec, directory, submissions, released: [], changedAt: now, ending: null };
}

export function parseRecord(text: string | null, path: string): RunRecord {
  let record: Partial<Omit<RunRecord, 'format'> & { format: number }> | null = null;
  try {
    record = JSON.parse(text ?? '') as RunRecord;
  } catch {
    // reported below
  }
  if ((record?.format ?? 0) > RECORD_FORMAT) {
    throw failure('record-too-new', `${path} was written by a newer Muster.`, 'Update Muster to manage this cluster.');
  }
  if (
    record?.format !== RECORD_FORMAT ||
    !record.spec ||
    !Array.isArray(record.submissions) ||
    !Array.isArray(record.released)
  ) {
    throw failure(
      'record-damaged',
      `${path} is missing or damaged.`,
      "Cancel the launch's jobs by hand, then delete the file `current` beside its folder.",
    );
  }
  return record as RunRecord;
}

export function jobsOf(record: RunRecord): RecordedJob[] {
  const released = new Set(record.released);
  return record.submissions.flatMap((submission, number) => {
    const pool = record.spec.pools.find(({ name }) => name === submission.pool);
    return range(submission.count).map((index) => {
      const key = `${number}.${index}`;
      return { key, number, index, submission, pool, wanted: !released.has(key) };
    });
  });
}

/** In the order of the job's nodes. src/remote/muster_node/run_folder.py gives the same names. */
export function workerNames({ pool, submission, index }: RecordedJob): string[] {
  return pool ? range(workersPerJob(pool)).map((place) => `${pool.name}-${submission.firstSlot + index}-${place}`) : [];
}

export function withSubmissionId(record: RunRecord, number: number, id: string): RunRecord {
  return { ...record, submissions: record.submissions.map((entry, at) => (at === number ? { ...entry, id } : entry)) };
}

/**
 * Resizes a pool to `target` live jobs. Ended jobs are let go and so replaced; after
 * them go the queued ones, then the newest.
 */
export function resized(
  record: RunRecord,
  pool: string,
  target: number,
  progress: (job: RecordedJob) => 'ended' | 'queued' | 'started',
  now: number,
): RunRecord {
  const wanted = jobsOf(record).filter((job) => job.wanted && job.submission.pool === pool);
  const live = ['started', 'queued'].flatMap((stage) => wanted.filter((job) => progress(job) === stage));
  const kept = new Set(live.slice(0, target));
  const released = wanted.filter((job) => !kept.has(job)).map((job) => job.key);
  const firstSlot = sum(record.submissions.filter((entry) => entry.pool === pool).map((entry) => entry.count));
  const added = target > kept.size ? [{ pool, firstSlot, count: target - kept.size, at: now, id: null }] : [];
  if (released.length + added.length === 0) return record;
  return {
    ...record,
    submissions: [...record.submissions, ...added],
    released: [...record.released, ...released],
    changedAt: now,
  };
}
