/** Reads the job ClassAds that condor_q and condor_history print as JSON. */
import * as z from 'zod';
import type { JobFault } from '../../../model/observation';
import { AWAITS_SCHEDULER, type Verdict, exited, faulted, plainly } from '../common';
import type { QueueRow } from '../dialect';

/** Any attribute may be undefined, or an expression, which is printed as text. */
const NUMBER = z.number().optional().catch(undefined);
const TEXT = z.string().optional().catch(undefined);
const AD = z.object({
  ClusterId: z.number(),
  ProcId: NUMBER,
  JobStatus: NUMBER,
  NumJobStarts: NUMBER,
  HoldReason: TEXT,
  HoldReasonCode: NUMBER,
  RemoveReason: TEXT,
  ExitCode: NUMBER,
  ExitSignal: NUMBER,
  RemoteHost: TEXT,
  AllowedExecuteDuration: NUMBER,
  MusterScript: TEXT,
});
const ADS = z.array(AD);

type Ad = z.infer<typeof AD>;

export const ATTRIBUTES = Object.keys(AD.shape);

const STATUS = { idle: 1, running: 2, removed: 3, completed: 4, held: 5, transferring: 6, suspended: 7 };
const HELD = { byUser: 1, atSubmission: 15, jobDuration: 46, executeDuration: 47 };
/** By the job's, the node's or the site's policy, or for outgrowing its request. Other holds quote paths, which may say anything. */
const HELD_AT_A_LIMIT = [3, 21, 26, 34];

/** With no job, nothing at all is printed. */
export function parseAds(stdout: string): QueueRow[] | undefined {
  let ads: Ad[];
  try {
    ads = ADS.parse(JSON.parse(stdout.trim() || '[]'));
  } catch {
    return undefined;
  }
  return ads.map((ad) => ({
    id: `${ad.ClusterId}.${ad.ProcId}`,
    submissionId: String(ad.ClusterId),
    script: ad.MusterScript ?? '',
    nodes: ad.RemoteHost ? [ad.RemoteHost.replace(/^.*@/s, '')] : [],
    walltime: ad.AllowedExecuteDuration || undefined,
    exitStatus: null,
    ...interpret(ad),
  }));
}

function interpret(ad: Ad): Verdict & { exitStatus?: number | null } {
  const { JobStatus: status, NumJobStarts: starts = 0, RemoveReason: removal = '', ExitSignal: signal } = ad;
  switch (status) {
    case STATUS.idle:
      return starts > 0
        ? faulted('pending', 'preempted', 'Evicted')
        : plainly('pending', 'Idle', 'waiting for a machine that fits');
    case STATUS.running:
    case STATUS.transferring:
      return plainly('running');
    case STATUS.suspended:
      return plainly('suspended');
    case STATUS.completed:
      return exited(ad.ExitCode ?? (signal === undefined ? null : 128 + signal));
    case STATUS.removed: {
      if (removal === '' || removal.includes('condor_rm')) return plainly('cancelled');
      const fault = removal.includes('NumJobStarts > 0') ? 'preempted' : faultIn(removal);
      return fault ? faulted('failed', fault, removal) : plainly('failed', 'Removed', removal);
    }
    case STATUS.held:
      return interpretHold(ad);
    default:
      return plainly('unknown', String(status), `HTCondor gives the status ${status}`);
  }
}

/** HTCondor holds a job where other systems would fail it. */
function interpretHold({ HoldReasonCode: code = 0, HoldReason: why = 'held', NumJobStarts: starts = 0 }: Ad): Verdict {
  if (code === HELD.atSubmission) return plainly('pending', 'Held', AWAITS_SCHEDULER);
  if (code === HELD.byUser && starts === 0) return plainly('pending', 'Held', 'held by you');
  if (code === HELD.jobDuration || code === HELD.executeDuration)
    return faulted('pending', 'walltime-exceeded', 'Held', why);
  const fault = HELD_AT_A_LIMIT.includes(code) ? faultIn(why) : undefined;
  return faulted('pending', fault ?? 'job-held', 'Held', why);
}

/** Sites word their own policies. */
function faultIn(text: string): JobFault | undefined {
  if (/memory/i.test(text)) return 'out-of-memory';
  return /wall ?(time|clock)|run ?time|duration/i.test(text) ? 'walltime-exceeded' : undefined;
}
