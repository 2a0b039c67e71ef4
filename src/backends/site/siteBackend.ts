import { randomInt } from 'node:crypto';
import { remoteFile, remotePackage } from '../../connection/remoteFiles';
import type { Site } from '../../connection/site';
import { failure, linesOf } from '../../model/finding';
import type { SiteOffer } from '../../model/site';
import { type ClusterSpec, NAME_PATTERN } from '../../model/spec';
import type { Backend, Launch } from '../backend';
import { type RunRecord, newRecord } from './record';
import { RUNS_FOLDER, RunFolder } from './runFolder';
import { dialectFor, workingDirectory } from './scripts';
import { SiteLaunch } from './siteLaunch';
import { surveySite } from './survey';

const LAUNCH_ID = /^\d{8}-\d{6}-\w{4}$/;

/** Clusters on a host with a shell and a home folder: the `slurm` and `local` backends. */
export class SiteBackend implements Backend {
  constructor(private readonly site: Site) {}

  async names(): Promise<string[]> {
    const { home } = await this.site.identity();
    return (await this.site.call('entries', { folder: `${home}/${RUNS_FOLDER}` })).filter((name) =>
      NAME_PATTERN.test(name),
    );
  }

  async history(name: string): Promise<Launch[]> {
    const folder = await this.clusterFolder(name);
    const ids = (await this.site.call('entries', { folder })).filter((id) => LAUNCH_ID.test(id));
    return ids.reverse().map((id) => new SiteLaunch(id, new RunFolder(this.site, `${folder}/${id}`)));
  }

  survey(): Promise<SiteOffer> {
    return surveySite(this.site);
  }

  async latest(name: string): Promise<Launch | undefined> {
    const folder = await this.clusterFolder(name);
    const [id] = await this.site.call('read', { paths: [`${folder}/current`] });
    return id ? new SiteLaunch(id, new RunFolder(this.site, `${folder}/${id}`)) : undefined;
  }

  async start(spec: ClusterSpec, previous: Launch | undefined, profileFolder: string): Promise<Launch | undefined> {
    const [clusterFolder, now] = await Promise.all([this.clusterFolder(spec.name), this.site.call('clock', {})]);
    const id = newLaunchId(now);
    const folder = new RunFolder(this.site, `${clusterFolder}/${id}`);
    const record = newRecord(id, spec, workingDirectory(spec, profileFolder), now);
    const [walltimeLimit] = await Promise.all([this.schedulerWalltimeLimit(spec), this.furnish(folder, record)]);

    if (
      !(await this.site.call('swap', { path: `${clusterFolder}/current`, expected: previous?.id ?? null, text: id }))
    ) {
      await folder.remove();
      return undefined;
    }
    const launch = new SiteLaunch(id, folder);
    await launch.submit(record, walltimeLimit);
    return launch;
  }

  private async clusterFolder(name: string): Promise<string> {
    return `${(await this.site.identity()).home}/${RUNS_FOLDER}/${name}`;
  }

  /** Each launch has its own copy of the code, so updating Muster never changes a running cluster. */
  private async furnish(folder: RunFolder, record: RunRecord): Promise<void> {
    const { home } = await this.site.identity();
    const client = remotePackage('muster');
    const runtime = { ...client, ...remotePackage('muster_node'), 'node.sh': remoteFile('node.sh') };
    const under = (base: string, files: Record<string, string>): [string, string][] =>
      Object.entries(files).map(([name, text]) => [`${base}/${name}`, text]);
    await this.site.call('write', {
      folders: [folder.file('logs'), folder.file('events')],
      files: Object.fromEntries([
        [folder.file('record.json'), JSON.stringify(record, null, 2)],
        ...under(folder.file('runtime'), runtime),
        ...under(`${home}/.muster/python`, client),
      ]),
    });
    const { status, stderr } = await this.site.call('run', {
      argv: ['bash', '-c', remoteFile('make-secrets.sh')],
      cwd: folder.path,
    });
    if (status !== 0) {
      throw failure(
        'keys-failed',
        `The launch's TLS key could not be made on ${this.site.name}.`,
        'Check that `openssl` works in a login shell there.',
        linesOf(stderr),
      );
    }
  }

  private async schedulerWalltimeLimit(spec: ClusterSpec): Promise<number | null> {
    const dialect = dialectFor(spec, null);
    if (!dialect || spec.scheduler.walltime !== null) return null;
    return dialect.parseWalltimeLimit((await this.site.call('run', dialect.queues)).stdout, spec.scheduler);
  }
}

/** Such as 20260101-120000-k3f9, in UTC. */
function newLaunchId(now: number): string {
  const stamp = new Date(now * 1000).toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
  return `${stamp}-${randomInt(36 ** 4)
    .toString(36)
    .padStart(4, '0')}`;
}
