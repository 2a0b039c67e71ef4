/** Everything that the extension and its webviews say to each other. */
import type { BenchProgress, BenchReport } from './benchmark';
import type { Finding } from './finding';
import type { GpuTrace } from './gpuHistory';
import type { Snapshot } from './snapshot';

/** With more workers on show than this, the view is a heat map. */
export const MOST_WORKERS_ON_CARDS = 120;

export interface ShowMessage {
  readonly type: 'show';
  readonly name: string;
  readonly snapshot: Snapshot | null;
  /** By worker. For a large cluster, only the selected one's. */
  readonly history: Readonly<Record<string, readonly GpuTrace[] | undefined>>;
}

export type ToWebview =
  ShowMessage | { readonly type: 'log'; readonly worker: string; readonly lines: readonly string[] };

const ACTIONS = ['launch', 'scale', 'stop', 'logs', 'dashboard', 'bench'] as const;

export type FromWebview =
  | { readonly type: 'loaded' | 'deselect' | (typeof ACTIONS)[number] }
  | { readonly type: 'select' | 'workerLog'; readonly worker: string }
  | { readonly type: 'findingLog' | 'findingKey'; readonly index: number };

export interface NetworkMessage {
  readonly type: 'network';
  readonly name: string;
  readonly hasGpus: boolean;
  /** Null unless a run is under way. */
  readonly progress: BenchProgress | null;
  readonly report: BenchReport | null;
  /** Why the last run gave no report. */
  readonly trouble: readonly Finding[];
}

const NETWORK_ACTIONS = ['loaded', 'measure', 'measureGpus'] as const;

export interface FromNetworkView {
  readonly type: (typeof NETWORK_ACTIONS)[number];
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}

export function isFromWebview(message: unknown): message is FromWebview {
  if (!isObject(message)) return false;
  if (message.type === 'select' || message.type === 'workerLog') return typeof message.worker === 'string';
  if (message.type === 'findingLog' || message.type === 'findingKey') return Number.isInteger(message.index);
  return ['loaded', 'deselect', ...ACTIONS].some((type) => type === message.type);
}

export function isToWebview(message: unknown): message is ToWebview {
  if (!isObject(message)) return false;
  const { type, worker, lines, name, snapshot, history } = message;
  if (type === 'log')
    return typeof worker === 'string' && Array.isArray(lines) && lines.every((line) => typeof line === 'string');
  const isListOfObjects = (list: unknown): boolean => Array.isArray(list) && list.every(isObject);
  const isSnapshot =
    isObject(snapshot) &&
    typeof snapshot.state === 'string' &&
    ['jobs', 'workers', 'absentWorkers', 'findings'].every((key) => isListOfObjects(snapshot[key]));
  return type === 'show' && typeof name === 'string' && isObject(history) && (snapshot === null || isSnapshot);
}

export function isFromNetworkView(message: unknown): message is FromNetworkView {
  return isObject(message) && NETWORK_ACTIONS.some((type) => type === message.type);
}

export function isNetworkMessage(message: unknown): message is NetworkMessage {
  if (!isObject(message)) return false;
  const { type, name, report, trouble } = message;
  const isReport =
    isObject(report) && ['nodes', 'links', 'earlier', 'findings'].every((key) => Array.isArray(report[key]));
  return type === 'network' && typeof name === 'string' && Array.isArray(trouble) && (report === null || isReport);
}
