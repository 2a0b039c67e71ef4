/** What a launch asked for, and how it ended. docs/run-folder.md describes the formats. */
import type { DatabricksSpec } from '../../model/databricks';
import { failure } from '../../model/finding';
import type { Ending } from '../../model/observation';
import type { ClusterSpec, PoolSpec } from '../../model/spec';
import type { FollowReply } from '../common/logFollower';
import type { DriverView } from './driver';

export const FORMAT = 1;

export type WorkspaceSpec = ClusterSpec & { readonly databricks: DatabricksSpec };

export interface LaunchRecord {
  readonly format: typeof FORMAT;
  readonly launchId: string;
  readonly token: string;
  readonly requested: WorkspaceSpec;
  /** Of one node, if the pool is sized by its node type. */
  readonly gpus: number;
}

export interface Outcome {
  readonly format: typeof FORMAT;
  /** When the cluster had last been started. It can be started again, with or without Muster. */
  readonly run: number | null;
  readonly ending: Ending;
  /** Databricks has taken the order to terminate it. */
  readonly isTerminated: boolean;
  readonly view: DriverView | null;
  readonly logs: FollowReply['chunks'];
}

export function parseStored<Stored extends { format: typeof FORMAT }>(
  text: string | undefined,
  what: string,
): Stored | undefined {
  let stored: { format?: number } | null = null;
  try {
    stored = JSON.parse(text ?? '') as Stored;
  } catch {
    // as good as missing
  }
  if ((stored?.format ?? 0) > FORMAT)
    throw failure('record-too-new', `${what} was written by a newer Muster.`, 'Update Muster to manage this cluster.');
  return stored?.format === FORMAT ? (stored as Stored) : undefined;
}

/** A pool that the profile gave no size has one worker for each of the node type's GPUs. */
export function specOf({ requested, gpus }: Pick<LaunchRecord, 'requested' | 'gpus'>): WorkspaceSpec {
  const fitted = (pool: PoolSpec): PoolSpec =>
    pool.threads === 0 && gpus > 0
      ? { ...pool, gpus, processes: gpus, threads: 1, resources: { GPU: 1, ...pool.resources } }
      : pool;
  return { ...requested, pools: requested.pools.map(fitted) };
}

export function poolOf({ pools: [pool], name }: ClusterSpec): PoolSpec {
  if (!pool)
    throw failure('record-damaged', `The record of ${name} has no pool.`, 'Terminate its cluster in the workspace.');
  return pool;
}
