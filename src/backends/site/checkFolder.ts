import type { Site } from '../../connection/site';
import type { HostFacts } from '../../model/inspection';
import type { ClusterSpec } from '../../model/spec';
import { newLaunchId } from '../common/launchId';
import { type RunRecord, newRecord } from './record';
import { relocated } from './relocate';
import { CHECKS_FOLDER, REMOVE_FOLDER, RunFolder } from './runFolder';
import { workingDirectory } from './scripts';

/** Also sweeps up after checks that were killed over a week ago. */
const REMOVE = `${REMOVE_FOLDER}; find "\${1%/*}" -mindepth 1 -maxdepth 1 -mtime +7 -exec rm -rf {} +`;

/** Lends `work` a run folder that is yet to be furnished, and a record with a job or two of each pool. */
export async function withCheckFolder<Result>(
  site: Site,
  spec: ClusterSpec,
  profileFolder: string,
  work: (folder: RunFolder, record: RunRecord) => Promise<Result>,
): Promise<Result> {
  const [{ home }, now] = await Promise.all([site.identity(), site.now()]);
  const id = newLaunchId(now);
  const folder = new RunFolder(site, `${home}/${CHECKS_FOLDER}/${id}`);
  // A launch splits an array that is too large, so a trial asks only whether arrays are taken.
  const everyPool = { ...spec, pools: spec.pools.map((pool) => ({ ...pool, jobs: pool.jobs > 1 ? 2 : 1 })) };
  try {
    const record = newRecord(id, everyPool, workingDirectory(spec, profileFolder), now);
    return await work(folder, await relocated(folder, record));
  } finally {
    site.send('run', { argv: ['bash', '-c', REMOVE, 'bash', folder.path] });
  }
}

/** What the probe of submission `number` has reported so far. `port` is where it answers on a compute node. */
export async function readFacts(folder: RunFolder, number: number): Promise<(HostFacts & { port?: number }) | null> {
  const [text] = await folder.read(`facts.${number}.0.json`);
  return text ? (JSON.parse(text) as HostFacts) : null;
}
