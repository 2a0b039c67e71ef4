import type { Command, Outcome } from '../../connection/relayProtocol';
import type { Demand } from '../../model/limits';
import type { JobFault } from '../../model/observation';
import type { Queue } from '../../model/site';
import type { JobState } from '../../model/snapshot';
import type { JobSpec } from '../../model/spec';

/** One batch system's language. It renders, builds commands and parses, and does no I/O. */
export interface Dialect {
  directives(request: JobRequest): string[];
  /** The variable that holds a job's index in its array, from 0. */
  readonly indexVariable: string;
  /** Shell words that run what follows them once on each node, and the variable that then numbers the node. */
  readonly onEachNode: { readonly prefix: string; readonly rankVariable: string };
  /** Shell commands for the nodes: one lists the user's submission ids, one cancels pending ids given to it. */
  readonly nodeCommands: { readonly list: string; readonly cancelPending: string };

  readonly submitProgram: string;
  submit(path: string, text: string): Command;
  /** Asks whether the script would be accepted, without queueing it. */
  trial(path: string, text: string): Command;
  /** `queue` is where it would run, if the answer says. */
  parseTrial(outcome: Outcome): { readonly isRefused: boolean; readonly queue: string | null };
  /** The profile's key that a refusal is about. */
  blame(refusal: string): string | undefined;
  parseSubmissionId(stdout: string): string | undefined;
  jobId(submissionId: string, index: number | null): string;

  list(user: string): Command;
  parseListing(stdout: string): QueueRow[];
  cancel(ids: readonly string[]): Command;

  readonly queues: Command;
  parseQueues(stdout: string): Queue[];
  demandOf(job: JobSpec): Demand;
}

export interface JobRequest {
  readonly name: string;
  readonly job: JobSpec;
  /** Null for a single job. */
  readonly arraySize: number | null;
  /** Relative to the run folder. `index` is the batch system's placeholder for the array index. */
  readonly log: (index: string) => string;
  /** The id of a job that must start first. */
  readonly after: string | null;
}

export interface QueueStatus {
  readonly state: JobState;
  readonly reason: string | null;
  readonly explanation: string | null;
  readonly fault: JobFault | null;
  readonly nodes: readonly string[];
  readonly exitStatus: number | null;
  readonly walltimeLeft?: number | undefined;
}

export interface QueueRow extends QueueStatus {
  readonly id: string;
  readonly submissionId: string;
  /** The path of its script, which identifies a submission whose reply was lost. */
  readonly script: string;
}
