import { groupBy, naturalOrder, sum } from '../src/model/collections';
import { count, describeJob } from '../src/model/format';
import type { AbsentWorker, Snapshot, Worker } from '../src/model/snapshot';

export interface NodeLoad {
  readonly host: string;
  readonly hasScheduler: boolean;
  readonly workers: readonly (Worker | AbsentWorker)[];
  readonly threads: number;
  readonly executing: number;
}

/** Jobs that have no node, with the same thing to say. */
export interface Unplaced {
  readonly title: string;
  readonly detail: string;
}

export function nodesOf({ workers, absentWorkers, jobs, scheduler }: Snapshot): NodeLoad[] {
  const schedulerHost = scheduler && jobs.find((job) => job.pool === null)?.nodes[0];
  const nodes = [...groupBy([...workers, ...absentWorkers], (worker) => worker.host)].flatMap(([host, members]) => {
    if (host === null) return [];
    const connected = members.filter((worker) => 'threads' in worker);
    return {
      host,
      hasScheduler: host === schedulerHost,
      workers: members.sort((a, b) => naturalOrder(a.name, b.name)),
      threads: sum(connected.map((worker) => worker.threads)),
      executing: sum(connected.map((worker) => worker.executing)),
    };
  });
  return nodes.sort((a, b) => naturalOrder(a.host, b.host));
}

export function unplacedOf({ jobs }: Snapshot): Unplaced[] {
  const waiting = jobs.filter((job) => job.nodes.length === 0);
  return [...groupBy(waiting, (job) => `${job.pool} ${describeJob(job)}`).values()].map(([first, ...rest]) => ({
    title: first.pool === null ? 'scheduler' : `${first.pool}: ${count(rest.length + 1, 'job')}`,
    detail: describeJob(first),
  }));
}
