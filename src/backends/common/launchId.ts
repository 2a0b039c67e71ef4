import { randomInt } from 'node:crypto';

export const LAUNCH_ID = /^\d{8}-\d{6}-\w{4}$/;

/** Such as 20260101-120000-k3f9, in UTC. */
export function newLaunchId(now: number): string {
  const stamp = new Date(now * 1000).toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
  return `${stamp}-${randomInt(36 ** 4)
    .toString(36)
    .padStart(4, '0')}`;
}
