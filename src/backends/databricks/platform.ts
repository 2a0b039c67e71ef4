/** Puts a cluster's termination reason and events into words. Pure. */
import type { PlatformReport } from '../../model/databricks';
import { linesOf } from '../../model/finding';
import { type ClusterEvent, type ClusterInfo, type TerminationReason, isOver } from './clustersApi';

export function describeTermination(cluster: ClusterInfo): PlatformReport['termination'] {
  if (!isOver(cluster)) return null;
  const { termination_reason: reason, state, state_message: message = '' } = cluster;
  const details = describeReason(reason);
  return { code: reason?.code ?? state, details: details.length > 0 ? details : linesOf(message) };
}

export function describeEvents(events: readonly ClusterEvent[]): PlatformReport['events'] {
  return events.map(({ type, details }) => ({
    type,
    details: [details?.reason?.code ?? [], describeReason(details?.reason)].flat(),
  }));
}

/** Of the latest start. Databricks reports one node for all, and its stderr only in some workspaces. */
export function initScriptOutput(events: readonly ClusterEvent[]): string[] {
  const { global = [], cluster = [] } =
    events.find(({ type }) => type === 'INIT_SCRIPTS_FINISHED')?.details?.init_scripts ?? {};
  return [...global, ...cluster].flatMap(({ stderr = '', error_message: message = '' }) =>
    linesOf(`${stderr}\n${message}`),
  );
}

function describeReason(reason: TerminationReason | undefined): string[] {
  return Object.entries(reason?.parameters ?? {}).map(([name, value]) => `${name}: ${value}`);
}
