import type { Snapshot } from './snapshot';

/** Everything that the extension and the placement view say to each other. */
export type ToWebview = { readonly type: 'show'; readonly name: string; readonly snapshot: Snapshot | null };

export type FromWebview =
  | { readonly type: 'loaded' | 'launch' | 'scale' | 'stop' | 'logs' }
  | { readonly type: 'workerLog'; readonly worker: string };

export function isFromWebview(message: unknown): message is FromWebview {
  if (typeof message !== 'object' || message === null || !('type' in message)) return false;
  if (message.type === 'workerLog') return 'worker' in message && typeof message.worker === 'string';
  return ['loaded', 'launch', 'scale', 'stop', 'logs'].some((type) => type === message.type);
}
