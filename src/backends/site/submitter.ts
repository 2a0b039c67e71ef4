import { type Finding, MusterError } from '../../model/finding';
import type { Ending } from '../../model/observation';
import type { Jobs, JobsView } from './jobs';
import {
  type RunRecord,
  type Submission,
  jobsOf,
  submissionOf,
  withSubmissionChanged,
  withSubmissionId,
} from './record';
import { UNANSWERED } from './refusal';
import { isOpen, revised, split, tallyOf, withOpenParts, withPartsReleased } from './revision';
import { type RunFolder, eventName } from './runFolder';

/** Nobody expects jobs to start long after the command that asked for them was interrupted. */
const RESUMABLE_SECONDS = 120;

/**
 * Hands a record's open submissions to their runners. Each attempt leaves a receipt on the site and is made only once,
 * so any number of windows may do this, at once or after an interruption, and all come to the same record.
 */
export class Submitter {
  constructor(
    private readonly folder: RunFolder,
    private readonly jobs: Jobs,
    private readonly end: (ending: Ending) => Promise<void>,
  ) {}

  /** In order from submission `first`, since the workers' jobs wait for the scheduler's by its id. */
  async submit(record: RunRecord, first = 0): Promise<void> {
    for (let number = first; ;) {
      const submission = record.submissions[number];
      if (record.ending) return this.end(record.ending);
      if (!submission || (number > 0 && record.submissions[0]?.id === null)) return;
      if (isOpen(submission) && isWanted(record, number)) record = await this.attempt(record, number, submission);
      else number += 1;
    }
  }

  /** Finishes what was interrupted. A refusal is on record, so it need not be told here. */
  async resume(view: JobsView): Promise<void> {
    const first = firstResumable(view);
    if (first === undefined) return;
    const renewed = (entry: Submission, number: number): Submission =>
      number >= first && isOpen(entry) ? { ...entry, at: view.now } : entry;
    const record = await this.update((latest) => ({ ...latest, submissions: latest.submissions.map(renewed) }));
    await this.submit(record, first).catch((error: unknown) => {
      if (!(error instanceof MusterError && error.id.startsWith('submit-'))) throw error;
    });
  }

  /** For a launch that has ended: each open submission is either never made, or its id is learnt. */
  async withdraw(record: RunRecord): Promise<void> {
    await Promise.all(
      record.submissions.map(async (submission, number) => {
        const id = isOpen(submission) ? await this.jobs.withdraw(record, number) : undefined;
        if (id !== undefined) await this.update((latest) => withSubmissionId(latest, number, id));
      }),
    );
  }

  private async attempt(record: RunRecord, number: number, submission: Submission): Promise<RunRecord> {
    if (submission.count > (submission.most ?? Infinity)) return this.update((latest) => split(latest, number));
    let id: string;
    try {
      id = await twiceIfDropped(() => this.jobs.submit(record, number));
    } catch (error) {
      if (!(error instanceof MusterError)) throw error;
      return this.heedRefusal(number, submission, error);
    }
    const latest = await twiceIfDropped(() => this.update((stored) => withSubmissionId(stored, number, id)));
    // Another window may have let some go meanwhile, when they had no id to cancel.
    if (!latest.ending && jobsOf(latest).some((job) => job.number === number && !job.wanted))
      await this.jobs.cancel(await this.jobs.view(0), (job) => job.number === number && !job.wanted);
    return latest;
  }

  private async heedRefusal(number: number, tried: Submission, error: MusterError): Promise<RunRecord> {
    const [finding] = error.findings;
    const isCurrent = ({ ending, submissions }: RunRecord): boolean =>
      !ending && submissions[number]?.id === null && submissions[number].attempt === tried.attempt;
    const change = (record: RunRecord): RunRecord =>
      error.id === UNANSWERED
        ? withSubmissionChanged(record, number, { doubt: finding.message })
        : (revised(record, number, finding) ?? refused(record, number, error));
    const record = await this.update((latest) => (isCurrent(latest) ? change(latest) : latest)).catch(
      async (): Promise<never> => {
        // As on a full disk. Jobs that outlive this are ended by the next look.
        if (tried.origin === 'launch')
          await this.end({ state: 'failed', findings: error.findings }).catch(() => undefined);
        throw error;
      },
    );

    if (record.submissions[number]?.refusal === undefined || tried.origin === 'upkeep') return record;
    if (tried.origin === 'scale') throw new MusterError([partly(record, number, finding)]);
    if (!record.ending) return record;
    await this.end(record.ending).catch(() => undefined);
    throw error;
  }

  private async update(change: (record: RunRecord) => RunRecord): Promise<RunRecord> {
    return (await this.folder.updateRecord(change)).after;
  }
}

export function firstResumable({ record, events, now, jobs }: JobsView): number | undefined {
  const scheduler = submissionOf(record, 0);
  if (record.ending || events.has(eventName.over) || (scheduler.id === null && !isOpen(scheduler))) return undefined;
  return jobs.find(
    ({ recorded: job }) =>
      job.wanted &&
      isOpen(job.submission) &&
      now < job.submission.at + RESUMABLE_SECONDS &&
      !events.has(eventName.jobEnd(job)),
  )?.recorded.number;
}

/** If none of the jobs was taken, a launch fails, and scaling leaves the pool as it was. Otherwise they count as failed jobs. */
function refused(record: RunRecord, number: number, { findings }: MusterError): RunRecord {
  const next = withOpenParts(record, number, { refusal: partly(record, number, findings[0]).message });
  const origin = tallyOf(record, number).taken === 0 ? record.submissions[number]?.origin : undefined;
  if (origin === 'launch') return { ...next, ending: { state: 'failed', findings } };
  return origin === 'scale' ? withPartsReleased(next, number) : next;
}

function partly(record: RunRecord, number: number, finding: Finding): Finding {
  const { asked, taken } = tallyOf(record, number);
  return taken === 0
    ? finding
    : { ...finding, message: `Only ${taken} of ${asked} jobs were submitted. ${finding.message}` };
}

function isWanted(record: RunRecord, number: number): boolean {
  return jobsOf(record).some((job) => job.number === number && job.wanted);
}

/** The second try logs in again. */
function twiceIfDropped<Result>(work: () => Promise<Result>): Promise<Result> {
  return work().catch((error: unknown) => {
    if (error instanceof MusterError && error.id === 'site-unreachable') return work();
    throw error;
  });
}
