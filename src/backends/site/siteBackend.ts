import { remotePackage } from '../../connection/remoteFiles';
import type { Site } from '../../connection/site';
import type { Depth, Inspection, NodeVisit, Preflight } from '../../model/inspection';
import type { SiteOffer } from '../../model/site';
import { type ClusterSpec, NAME_PATTERN } from '../../model/spec';
import type { Backend, Launch, NodeCheckOptions } from '../backend';
import { LAUNCH_ID, newLaunchId } from '../common/launchId';
import { furnish, makeSecrets, under } from './furnish';
import { Hosts } from './hosts';
import { inspectFromLogin } from './loginCheck';
import { inspectOnNode } from './nodeCheck';
import { colocated, newRecord } from './record';
import { relocated } from './relocate';
import { RUNS_FOLDER, RunFolder } from './runFolder';
import { dialectFor, schedulerWalltimeLimit, workingDirectory } from './scripts';
import { SiteLaunch } from './siteLaunch';
import { listQueues, surveySite } from './survey';

/** Clusters on a host with a shell and a home folder: every backend but Databricks. */
export class SiteBackend implements Backend {
  private readonly peers = new Set<Site>();

  /** `siteOf` leads to the other hosts of an `ssh` cluster. */
  constructor(
    private readonly site: Site,
    private readonly siteOf: (host: string) => Site,
  ) {}

  async names(): Promise<string[]> {
    const { home } = await this.site.identity();
    return (await this.site.call('entries', { folder: `${home}/${RUNS_FOLDER}` })).filter((name) =>
      NAME_PATTERN.test(name),
    );
  }

  async history(name: string): Promise<Launch[]> {
    const folder = await this.clusterFolder(name);
    const ids = (await this.site.call('entries', { folder })).filter((id) => LAUNCH_ID.test(id));
    return ids.reverse().map((id) => this.launchIn(folder, id));
  }

  survey(): Promise<SiteOffer> {
    return surveySite(this.site);
  }

  async latest(name: string): Promise<Launch | undefined> {
    const folder = await this.clusterFolder(name);
    const [id] = await this.site.call('read', { paths: [`${folder}/current`] });
    return id ? this.launchIn(folder, id) : undefined;
  }

  async inspect(spec: ClusterSpec, profileFolder: string, depth: Depth): Promise<Inspection> {
    const [first, ...others] = await Promise.all([
      inspectFromLogin(this.site, spec, profileFolder, depth),
      ...(spec.hosts?.slice(1) ?? []).map((host) => inspectFromLogin(this.peer(host), spec, profileFolder, depth)),
    ]);
    return { ...first, probes: [first, ...others].flatMap(({ probes }) => probes) };
  }

  inspectNode(spec: ClusterSpec, profileFolder: string, options: NodeCheckOptions): Promise<NodeVisit | undefined> {
    return inspectOnNode(this.site, spec, profileFolder, options);
  }

  async start(
    spec: ClusterSpec,
    previous: Launch | undefined,
    profileFolder: string,
    preflight: () => Promise<Preflight>,
  ): Promise<Launch | undefined> {
    const [{ home }, clusterFolder, now] = await Promise.all([
      this.site.identity(),
      this.clusterFolder(spec.name),
      this.site.call('clock', {}),
    ]);
    const id = newLaunchId(now);
    const folder = new RunFolder(this.site, `${clusterFolder}/${id}`);
    const record = await relocated(folder, colocated(newRecord(id, spec, workingDirectory(spec, profileFolder), now)));
    const [walltimeLimit, verdict] = await Promise.all([
      this.schedulerWalltimeLimit(spec),
      preflight(),
      furnish(folder, record, under(`${home}/.muster/python`, remotePackage('muster'))).then(() => makeSecrets(folder)),
    ]);

    if (
      !(await this.site.call('swap', { path: `${clusterFolder}/current`, expected: previous?.id ?? null, text: id }))
    ) {
      await folder.remove();
      return undefined;
    }
    const launch = this.launchIn(clusterFolder, id);
    await launch.submit(record, walltimeLimit, verdict);
    return launch;
  }

  retry(): void {
    for (const site of [this.site, ...this.peers]) site.retry();
  }

  close(): Promise<void> {
    return this.site.close();
  }

  private launchIn(clusterFolder: string, id: string): SiteLaunch {
    const folder = new RunFolder(this.site, `${clusterFolder}/${id}`);
    return new SiteLaunch(id, folder, new Hosts(folder, (host) => this.peer(host)));
  }

  private peer(host: string): Site {
    const site = this.siteOf(host);
    this.peers.add(site);
    return site;
  }

  private async clusterFolder(name: string): Promise<string> {
    return `${(await this.site.identity()).home}/${RUNS_FOLDER}/${name}`;
  }

  private async schedulerWalltimeLimit(spec: ClusterSpec): Promise<number | null> {
    const dialect = dialectFor(spec, null);
    if (!dialect || spec.scheduler.walltime !== null || spec.scheduler.placement === 'colocated') return null;
    return schedulerWalltimeLimit(spec, await listQueues(this.site, dialect));
  }
}
