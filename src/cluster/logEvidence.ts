/** Reads the logs that the doctor needs, and no more of them than that. */
import type { Launch } from '../backends/backend';
import { LogScan, type Scans, type Sighting } from '../doctor/logScan';
import type { Loss } from '../doctor/losses';
import { MusterError } from '../model/finding';
import type { LogLine, LogReader } from '../model/logs';

const TAIL_BYTES = 32 * 1024;
/** A batch system's last line, such as why it ended the job, can come a while after the process has gone. */
const SETTLE_MS = 15_000;
const RECENT_SECONDS = 300;
const RECENT_POLL_MS = 2000;

export class LogEvidence {
  private readonly lost = new Map<string, LogScan>();
  private readonly lostSince = new Map<string, number>();
  private readonly settled = new Set<string>();

  private readonly recent = new Map<string, LogScan>();
  private readonly seenAt = new WeakMap<Sighting, number>();
  private follower: LogReader | undefined;
  private followedAt = 0;

  constructor(private readonly launch: Launch) {}

  async ofLosses(losses: readonly Loss[]): Promise<Scans> {
    // A cluster that restarts in place uses its names again.
    if (losses.length === 0) for (const memory of [this.lost, this.lostSince, this.settled]) memory.clear();
    const unread = losses.filter(({ name, unreachableAt }) => unreachableAt === null && !this.settled.has(name));
    if (unread.length === 0) return this.lost;
    const reader = this.launch.logs({ workers: unread.map(({ name }) => name) }, { tailBytes: TAIL_BYTES });
    for (const [source, scan] of (await unlessUnreachable(scanToEnd(reader))) ?? []) this.lost.set(source, scan);
    for (const { name, job } of unread) {
      const since = this.lostSince.get(name) ?? Date.now();
      this.lostSince.set(name, since);
      if (!job.inQueue || Date.now() > since + SETTLE_MS) this.settled.add(name);
    }
    return this.lost;
  }

  /** A cause is forgotten once its log has not shown it for five minutes. */
  async ofLately(): Promise<Scans> {
    const now = Date.now();
    if (now < this.followedAt + RECENT_POLL_MS) return this.recent;
    this.followedAt = now;
    this.follower ??= this.launch.logs({}, { tailBytes: TAIL_BYTES, maxAge: RECENT_SECONDS });
    feed(this.recent, (await unlessUnreachable(this.follower.read()))?.lines ?? []);
    for (const scan of this.recent.values()) {
      for (const sighting of scan.sightings) {
        const at = this.seenAt.get(sighting) ?? now;
        this.seenAt.set(sighting, at);
        if (now > at + RECENT_SECONDS * 1000) scan.forget(sighting.cause);
      }
    }
    return this.recent;
  }

  ofEverything(): Promise<Scans> {
    return scanToEnd(this.launch.logs({}));
  }
}

/** A cluster whose logs cannot be read must still be shown, and stopped. */
function unlessUnreachable<Result>(reading: Promise<Result>): Promise<Result | undefined> {
  return reading.catch((error: unknown) => {
    if (error instanceof MusterError && error.id === 'logs-unreachable') return undefined;
    throw error;
  });
}

async function scanToEnd(reader: LogReader): Promise<Scans> {
  const scans = new Map<string, LogScan>();
  for (let more = true; more;) {
    const batch = await reader.read(true);
    feed(scans, batch.lines);
    more = batch.more;
  }
  return scans;
}

function feed(scans: Map<string, LogScan>, lines: readonly LogLine[]): void {
  for (const line of lines) {
    const scan = scans.get(line.source) ?? new LogScan();
    scans.set(line.source, scan);
    scan.push(line);
  }
}
