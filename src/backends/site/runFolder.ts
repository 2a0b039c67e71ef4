import type { Site } from '../../connection/site';
import { failure, linesOf } from '../../model/finding';
import { type RecordedJob, type RunRecord, parseRecord } from './record';

export const RUNS_FOLDER = '.muster/runs';
export const CHECKS_FOLDER = '.muster/checks';
/** `$1` may be a link that `run-folder` made. It is followed only to a folder of the same launch. */
export const REMOVE_FOLDER =
  'real=$(readlink -- "$1") && [[ ${real##*/} == "${1##*/}" ]] && rm -rf -- "$real"; rm -rf -- "$1"';

/** A small file that is written once. What it holds depends on its name. */
export interface RunEvent {
  readonly at?: number;
  readonly host?: string;
  readonly pid?: number;
  readonly status?: number;
  readonly reason?: string | null;
}

export type RunEvents = ReadonlyMap<string, RunEvent>;

export const eventName = {
  over: 'over',
  schedulerEnd: 'scheduler.end',
  schedulerStart: 'node.0.0.0.start',
  schedulerExit: 'node.0.0.0.exit',
  released: (submission: number): string => `submission.${submission}.released`,
  ucxFallback: 'ucx.fallback',
  nodeStart: (job: RecordedJob, rank: number): string => `node.${job.key}.${rank}.start`,
  nodeExit: (job: RecordedJob, rank: number): string => `node.${job.key}.${rank}.exit`,
  jobLeft: (job: RecordedJob): string => `job.${job.key}.left`,
  jobEnd: (job: RecordedJob): string => `job.${job.key}.end`,
  workerExit: (worker: string): string => `worker.${worker}.exit`,
};

export function scriptFile(number: number): string {
  return `scripts/${number}.sh`;
}

/** One launch's private folder on the site. */
export class RunFolder {
  private readonly known = new Map<string, RunEvent>();

  constructor(
    readonly site: Site,
    readonly path: string,
  ) {}

  file(name: string): string {
    return `${this.path}/${name}`;
  }

  read(...names: string[]): Promise<(string | null)[]> {
    return this.site.call('read', { paths: names.map((name) => this.file(name)) });
  }

  async write(files: Readonly<Record<string, string>>): Promise<void> {
    await this.site.call('write', {
      files: Object.fromEntries(Object.entries(files).map(([name, text]) => [this.file(name), text])),
    });
  }

  async remove(): Promise<void> {
    const { status, stderr } = await this.site.call('run', { argv: ['bash', '-c', REMOVE_FOLDER, 'bash', this.path] });
    if (status !== 0)
      throw failure(
        'site-error',
        `${this.path} could not be deleted.`,
        'Try again, or delete it by hand.',
        linesOf(stderr),
      );
  }

  async record(): Promise<RunRecord> {
    const [text = null] = await this.read('record.json');
    return parseRecord(text, this.file('record.json'));
  }

  /** Applies `change` again if another window wrote in between. Returns the record before and after. */
  async updateRecord(change: (record: RunRecord) => RunRecord): Promise<{ before: RunRecord; after: RunRecord }> {
    const path = this.file('record.json');
    for (;;) {
      const [expected = null] = await this.read('record.json');
      const before = parseRecord(expected, path);
      const after = change(before);
      if (after === before || (await this.site.call('swap', { path, expected, text: JSON.stringify(after, null, 2) })))
        return { before, after };
    }
  }

  /** Events never change, so only new ones are read. */
  async events(): Promise<RunEvents> {
    const names = (await this.site.call('entries', { folder: this.file('events') })).filter(
      (name) => !this.known.has(name),
    );
    const texts = names.length > 0 ? await this.read(...names.map((name) => `events/${name}`)) : [];
    names.forEach((name, at) => {
      try {
        this.known.set(name, JSON.parse(texts[at] ?? '') as RunEvent);
      } catch {
        // A network file system can list a file before it shows its content.
      }
    });
    return new Map(this.known);
  }

  async note(events: Readonly<Record<string, RunEvent>>): Promise<void> {
    const entries = Object.entries(events);
    if (entries.length > 0)
      await this.write(Object.fromEntries(entries.map(([name, event]) => [`events/${name}`, JSON.stringify(event)])));
  }
}
