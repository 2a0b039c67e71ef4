import { dirname, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type Backend, type Script, describeScript } from '../backends/backend';
import { DatabricksBackend } from '../backends/databricks/databricksBackend';
import { previewScripts } from '../backends/preview';
import { workingDirectory } from '../backends/site/scripts';
import { SiteBackend } from '../backends/site/siteBackend';
import { Workspace } from '../connection/databricks/workspace';
import { Site } from '../connection/site';
import type { LoginOptions } from '../connection/transport';
import { isWorkspace } from '../model/databricks';
import { type Finding, failure, findingsOf } from '../model/finding';
import { siteName } from '../model/format';
import type { CheckReport, Preflight } from '../model/inspection';
import type { ConfigFile, SiteOffer } from '../model/site';
import { type ClusterState, type Snapshot, hasEnded } from '../model/snapshot';
import { type ClusterSpec, NAME_PATTERN } from '../model/spec';
import { type CheckOptions, UNCHECKED, checkFully, checkQuickly } from './check';
import { Cluster } from './cluster';
import { fetchJobqueueFiles } from './daskConfig';
import { type ReportRequest, writeSupportReport } from './supportReport';

/** A cluster's spec and the profile that it came from. */
export interface Definition {
  readonly spec: ClusterSpec;
  readonly file: string;
}

export interface LaunchOptions {
  /** False leaves out the quick check. */
  readonly check?: boolean | undefined;
  /** The last launch of that name is still stopping. */
  readonly onWaitingForLast?: () => void;
  readonly onSubmitting?: () => void;
}

export interface PastLaunch {
  readonly name: string;
  readonly launchId: string;
  readonly state: ClusterState;
  readonly findings: readonly Finding[];
  readonly cluster: Cluster;
}

export function scriptsOf({ spec, file }: Definition): Script[] {
  return previewScripts(spec, dirname(resolve(file)));
}

export function scriptsAsText(scripts: readonly Script[]): string {
  // An init script stands alone, and must keep its first line first.
  return scripts
    .map((script) => (script.role === 'init' ? script.text : `# ---- ${describeScript(script)} ----\n${script.text}`))
    .join('\n');
}

/** The way in to the core: launches and finds clusters, over one login for each host. */
export class Clusters {
  private readonly backends = new Map<string | null, Backend>();
  private readonly sites = new Map<string | null, Site>();

  constructor(private readonly loginOptions: () => LoginOptions) {}

  /** Launches the cluster, or attaches to it if the same profile is already live. */
  async up(
    { spec, file }: Definition,
    { check = true, onWaitingForLast, onSubmitting }: LaunchOptions = {},
  ): Promise<{ cluster: Cluster; attached: boolean }> {
    const backend = this.backend(spec.host);
    const folder = dirname(resolve(file));
    for (;;) {
      const previous = await this.find(spec.host, spec.name);
      const state = (await previous?.refresh())?.state;
      if (previous && state === 'stopping') {
        onWaitingForLast?.();
        await previous.stop();
      } else if (previous && state && !hasEnded(state)) {
        await refuseIfDifferent(spec, folder, previous);
        await previous.resume();
        return { cluster: previous, attached: true };
      }
      onSubmitting?.();
      const checking = (): Promise<Preflight> =>
        check ? checkQuickly(backend, spec, folder) : Promise.resolve(UNCHECKED);
      const launch = await backend.start(spec, previous?.launch, folder, checking);
      if (launch) return { cluster: new Cluster(launch), attached: false };
    }
  }

  /** In place where the backend can do that and the profile is unchanged. Otherwise it is stopped and launched anew. */
  async restart(definition: Definition, options: LaunchOptions = {}): Promise<Cluster> {
    const { spec, file } = definition;
    const cluster = await this.find(spec.host, spec.name);
    if (cluster?.launch.restart && (await differences(spec, dirname(resolve(file)), cluster)).length === 0) {
      options.onSubmitting?.();
      await cluster.launch.restart();
      return cluster;
    }
    await cluster?.stop();
    return (await this.up(definition, options)).cluster;
  }

  /** The latest launch of that name, live or not. */
  async find(host: string | null, name: string): Promise<Cluster | undefined> {
    if (!NAME_PATTERN.test(name))
      throw failure('usage', `"${name}" is not a cluster's name.`, 'Use its name in muster.yaml.');
    const launch = await this.backend(host).latest(name);
    return launch && new Cluster(launch);
  }

  async attach(host: string | null, name: string, launchId?: string): Promise<Cluster> {
    if (launchId !== undefined) {
      const launch = (await this.backend(host).history(name)).find(({ id }) => id === launchId);
      if (!launch) throw failure('usage', `${name} has no launch "${launchId}".`, '`muster launches` lists them.');
      return new Cluster(launch);
    }
    const cluster = await this.find(host, name);
    if (!cluster)
      throw failure('cluster-not-running', `${name} has not been launched on ${siteName(host)}.`, 'Launch it first.');
    return cluster;
  }

  /** The latest launch of each name on a host. */
  async latest(host: string | null): Promise<Snapshot[]> {
    const found = await Promise.all((await this.backend(host).names()).map((name) => this.find(host, name)));
    return Promise.all(found.flatMap((cluster) => cluster?.refresh() ?? []));
  }

  /** Every launch on a host, running or past, newest first. */
  async history(host: string | null): Promise<PastLaunch[]> {
    const backend = this.backend(host);
    const launches: PastLaunch[] = [];
    for (const name of await backend.names()) {
      launches.push(
        ...(await Promise.all((await backend.history(name)).map((launch) => lookAt(name, new Cluster(launch))))),
      );
    }
    return launches.sort((a, b) => b.launchId.localeCompare(a.launchId));
  }

  check({ spec, file }: Definition, options: CheckOptions): Promise<CheckReport> {
    return checkFully(this.backend(spec.host), spec, dirname(resolve(file)), options);
  }

  supportReport(host: string | null, request: ReportRequest): Promise<string> {
    return writeSupportReport(this.backend(host), request);
  }

  survey(host: string | null): Promise<SiteOffer> {
    return this.backend(host).survey();
  }

  /** The host's own dask-jobqueue settings. */
  jobqueueFiles(host: string | null): Promise<ConfigFile[]> {
    if (isWorkspace(host))
      throw failure('usage', 'A Databricks workspace has no jobqueue.yaml.', 'Name a login node instead.');
    return fetchJobqueueFiles(this.site(host));
  }

  /** Call this when the user asks for something: a login that failed earlier is then tried again. */
  retryLogin(host: string | null): void {
    (this.backends.get(host) ?? this.sites.get(host))?.retry();
  }

  async signOut(host: string): Promise<void> {
    await this.backend(host).signOut?.();
  }

  async close(): Promise<void> {
    await Promise.all([...this.backends.values(), ...this.sites.values()].map((each) => each.close()));
  }

  private site(host: string | null): Site {
    const site = this.sites.get(host) ?? new Site(host, this.loginOptions);
    this.sites.set(host, site);
    return site;
  }

  private backend(host: string | null): Backend {
    const backend =
      this.backends.get(host) ??
      (isWorkspace(host)
        ? new DatabricksBackend(new Workspace(host, this.loginOptions))
        : new SiteBackend(this.site(host), (other) => this.site(other)));
    this.backends.set(host, backend);
    return backend;
  }
}

/** One unreadable record must not hide the other launches. */
async function lookAt(name: string, cluster: Cluster): Promise<PastLaunch> {
  const { state, findings } = await cluster
    .refresh()
    .catch((error: unknown) => ({ state: 'unknown' as const, findings: findingsOf(error) }));
  return { name, launchId: cluster.launch.id, state, findings, cluster };
}

async function differences(spec: ClusterSpec, folder: string, cluster: Cluster): Promise<string[]> {
  // Another machine may know the same host by another name.
  const running = await cluster.launch.observe();
  return differingKeys(
    { ...(running.requested ?? running.spec), host: null, folder: running.directory },
    { ...spec, host: null, folder: workingDirectory(spec, folder) },
    '',
  );
}

async function refuseIfDifferent(spec: ClusterSpec, folder: string, cluster: Cluster): Promise<void> {
  const keys = await differences(spec, folder, cluster);
  if (keys.length === 0) return;
  throw failure(
    'profile-differs',
    `${spec.name} is already running, from a different profile.`,
    'Restart it, or give this cluster another name.',
    keys.map((key) => `differs: ${key}`),
  );
}

function differingKeys(a: unknown, b: unknown, path: string): string[] {
  if (isDeepStrictEqual(a, b)) return [];
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return [path];
  const [left, right] = [a, b] as [Record<string, unknown>, Record<string, unknown>];
  return Object.keys({ ...left, ...right }).flatMap((key) =>
    differingKeys(left[key], right[key], path ? `${path}.${key}` : key),
  );
}
