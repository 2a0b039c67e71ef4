import type { Cluster } from '../cluster/cluster';
import { Clusters, type Definition } from '../cluster/clusters';
import type { SshClient } from '../connection/transport';
import { type Profile, findProfiles, readProfile, selectCluster } from '../profile/files';
import { terminalPrompter } from './prompts';

export const EXIT = { done: 0, failed: 1, usage: 2, timedOut: 3, interrupted: 130 } as const;

export interface Options {
  readonly file?: string;
  readonly sshConfig?: string;
  readonly sshClient?: SshClient;
  readonly host?: string;
  readonly json?: boolean;
  readonly timeout?: string;
  readonly wait?: boolean;
  readonly worker?: string;
  readonly job?: string;
  readonly follow?: boolean;
  readonly tail?: string;
  readonly launch?: string;
  readonly browser?: boolean;
  readonly check?: boolean;
  readonly onNode?: boolean;
  readonly pool?: string;
  readonly python?: string;
  readonly log?: string;
  readonly gpu?: boolean;
  readonly nodes?: string;
  readonly section?: readonly string[];
  readonly write?: boolean;
}

/** What every command needs: its options, the profiles, and the way to the clusters. */
export class Session {
  readonly clusters = new Clusters(() => ({
    sshConfig: this.options.sshConfig,
    sshClient: this.options.sshClient,
    prompter: process.stdin.isTTY ? terminalPrompter : undefined,
  }));

  constructor(readonly options: Options) {}

  profiles(): Promise<Profile[]> {
    const { file } = this.options;
    return Promise.all((file === undefined ? findProfiles([process.cwd()]) : [file]).map(readProfile));
  }

  async define(name: string): Promise<Definition> {
    const { spec, file } = selectCluster(await this.profiles(), name);
    return { file, spec: spec.backend === 'local' ? spec : { ...spec, host: this.options.host ?? spec.host } };
  }

  /** A cluster that no profile names can still be on this machine. */
  async hostOf(name: string): Promise<string | null> {
    if (this.options.host !== undefined) return this.options.host;
    const profiles = await this.profiles();
    const named = profiles.flatMap(({ clusters }) => clusters).find((cluster) => cluster.name === name);
    if (named?.host) return named.host;
    return !named?.spec && (await this.clusters.find(null, name)) ? null : selectCluster(profiles, name).spec.host;
  }

  async attach(name: string): Promise<Cluster> {
    return this.clusters.attach(await this.hostOf(name), name, this.options.launch);
  }

  /** Writes a command's result to stdout. Everything else goes to stderr. */
  report(data: object, text: string): void {
    console.log(this.options.json ? JSON.stringify(data, null, 2) : text);
  }
}
