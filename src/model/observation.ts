import type { Finding } from './finding';
import type { Gpu, Job, Snapshot, Worker, WorkerEvent } from './snapshot';
import type { ClusterSpec } from './spec';

/** The facts that a backend gathers about one launch. The cluster layer makes a Snapshot of them. */
export interface Observation {
  readonly launchId: string;
  readonly spec: ClusterSpec;
  /** Where setup runs, if that depends on where the profile is. */
  readonly directory: string | null;
  readonly ending: Ending | null;
  readonly scheduler: Snapshot['scheduler'];
  /** Set when the scheduler chose to end. */
  readonly schedulerQuit: 'idle' | 'no-workers' | 'shutdown' | null;
  /** The scheduler's job comes first. */
  readonly jobs: readonly [ObservedJob, ...ObservedJob[]];
  readonly telemetry: Telemetry | null;
  /** The batch system's complaint, when it could not be asked. */
  readonly queueError: string | null;
}

export interface Ending {
  readonly state: 'stopped' | 'failed';
  readonly findings: readonly Finding[];
}

/** What the batch system holds against a job. Each is also a finding id. */
export type JobFault = 'request-unsatisfiable' | 'walltime-exceeded' | 'out-of-memory' | 'preempted' | 'node-failure';

export interface ObservedJob extends Job {
  /** False once scaling has let it go. */
  readonly wanted: boolean;
  /** It may still hold a place in the queue, even if its processes have ended. */
  readonly inQueue: boolean;
  readonly fault: JobFault | null;
  readonly exitStatus: number | null;
  readonly workers: readonly PlannedWorker[];
}

export interface PlannedWorker {
  readonly name: string;
  readonly host: string | null;
  readonly exitStatus: number | null;
}

/** The scheduler's report, as src/remote/muster_node/telemetry.py writes it. */
export interface Telemetry {
  /** Seconds since the scheduler wrote it. */
  readonly age: number;
  readonly workers: readonly WorkerReport[];
  /** How often each name has joined. */
  readonly joins: Readonly<Record<string, number>>;
  readonly events: Readonly<Record<string, readonly WorkerEvent[]>>;
  readonly waitingTasks: number;
}

export type WorkerReport = Omit<Worker, 'job' | 'pool' | 'restarts' | 'gpus' | 'events'> & {
  /** Its CUDA_VISIBLE_DEVICES, and in the same order what could be read of each. */
  readonly gpus: readonly string[];
  readonly gpuReadings: readonly (Gpu | null)[];
};
