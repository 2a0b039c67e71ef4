import { type Cluster, pause } from '../cluster/cluster';
import { MusterError, errorFinding } from '../model/finding';
import { describeProgress } from '../model/format';
import { type Snapshot, hasEnded } from '../model/snapshot';
import type { Session } from './session';

/** Prints to stderr whenever there is something new to say. */
export function progressPrinter(): (snapshot: Snapshot) => void {
  let last = '';
  return (snapshot) => {
    const line = `${snapshot.name}: ${describeProgress(snapshot)}`;
    if (line !== last && ['starting', 'unknown'].includes(snapshot.state)) console.error((last = line));
  };
}

export async function whenSchedulerIsUp(session: Session, name: string): Promise<Cluster> {
  const cluster = await session.attach(name);
  const showProgress = progressPrinter();
  for (let snapshot = await cluster.refresh(); snapshot.scheduler === null; snapshot = await cluster.poll()) {
    if (hasEnded(snapshot.state) || snapshot.state === 'stopping') {
      throw new MusterError([
        errorFinding('cluster-not-running', `${name} has ended.`, `Launch it again with \`muster up ${name}\`.`),
        ...snapshot.findings,
      ]);
    }
    showProgress(snapshot);
    await pause(500);
  }
  return cluster;
}
