import { type Cluster, pause } from '../cluster/cluster';
import type { Clusters } from '../cluster/clusters';
import { type Gateway, openGateway, sharedConnectionFolder } from '../cluster/gateway';
import { type Finding, findingsOf } from '../model/finding';
import { type Snapshot, hasEnded } from '../model/snapshot';

const LIVE_POLL_MS = 1000;
const IDLE_POLL_MS = 5000;

/** One cluster in this window: its latest launch, kept up to date, and the tunnel to it. */
export class Entry {
  /** The profile that defines it, or undefined for a cluster that was attached by host. */
  file: string | undefined;
  backend: string | undefined;
  profileFindings: readonly Finding[] = [];
  cluster: Cluster | undefined;
  snapshot: Snapshot | undefined;
  /** Why the last look failed, when there is no snapshot to say so. */
  trouble: Finding | undefined;
  /** What the user is waiting for, such as `launching`. */
  activity: string | undefined;

  private gateway: { launchId: string; opening: Promise<Gateway> } | undefined;
  private turn: Promise<unknown> = Promise.resolve();
  private readonly lifetime = new AbortController();
  private isWatching = false;

  constructor(
    readonly name: string,
    readonly host: string | null,
    private readonly clusters: Clusters,
    private readonly onChange: (entry: Entry) => void,
  ) {}

  get key(): string {
    return entryKey(this.name, this.host);
  }

  get isLive(): boolean {
    return this.snapshot !== undefined && !hasEnded(this.snapshot.state);
  }

  /** Keeps looking from now on, also for launches made elsewhere. */
  watch(): void {
    if (this.isWatching) return;
    this.isWatching = true;
    void (async () => {
      do {
        await this.look().catch(() => undefined);
        // Without a cluster to follow, a host that cannot be reached is left alone.
        if (this.trouble && !this.cluster) break;
      } while (await pause(this.isLive ? LIVE_POLL_MS : IDLE_POLL_MS, this.lifetime.signal));
      this.isWatching = false;
    })();
  }

  look(): Promise<void> {
    return this.inTurn(async () => {
      try {
        if (!this.isLive) this.adopt(await this.clusters.find(this.host, this.name));
        this.trouble = undefined;
        this.show(await this.cluster?.poll());
      } catch (error) {
        [this.trouble] = findingsOf(error);
        this.onChange(this);
        throw error;
      }
    });
  }

  /** Runs a change to the cluster, with no look in between to show a half-made state. */
  change(activity: string, work: () => Promise<Cluster | undefined>): Promise<void> {
    return this.inTurn(async () => {
      this.activity = activity;
      this.onChange(this);
      try {
        this.adopt(await work());
        this.trouble = undefined;
        this.show(await this.cluster?.poll());
      } finally {
        this.activity = undefined;
        this.onChange(this);
        this.watch();
      }
    });
  }

  /** Resolves when whatever is under way has finished. */
  idle(): Promise<void> {
    return this.inTurn(() => Promise.resolve());
  }

  /** The tunnel is open while the scheduler is up, so `muster.connect` works in any local Python. */
  async connect(retry: boolean): Promise<Gateway | undefined> {
    const { cluster, snapshot } = this;
    if (!cluster || !snapshot?.scheduler) return undefined;
    if (
      retry &&
      (await this.gateway?.opening.then(
        () => false,
        () => true,
      ))
    )
      this.gateway = undefined;
    this.gateway ??= {
      launchId: snapshot.launchId,
      opening: openGateway(cluster, this.name, sharedConnectionFolder(this.name)),
    };
    return this.gateway.opening;
  }

  dispose(): void {
    this.lifetime.abort();
    this.disconnect(true);
  }

  private adopt(cluster: Cluster | undefined): void {
    if (cluster?.launch.id !== this.cluster?.launch.id) this.cluster = cluster;
  }

  private show(snapshot: Snapshot | undefined): void {
    this.snapshot = snapshot;
    if (!this.isLive || this.gateway?.launchId !== snapshot?.launchId) this.disconnect(false);
    // A site that forbids tunnels is reported when the user asks for a terminal.
    if (!this.lifetime.signal.aborted) this.connect(false).catch(() => undefined);
    this.onChange(this);
  }

  private disconnect(keepFiles: boolean): void {
    this.gateway?.opening.then((gateway) => gateway.close(keepFiles)).catch(() => undefined);
    this.gateway = undefined;
  }

  private inTurn(work: () => Promise<void>): Promise<void> {
    const result = this.turn.then(work);
    this.turn = result.catch(() => undefined);
    return result;
  }
}

export function entryKey(name: string, host: string | null): string {
  return `${name} ${host ?? ''}`;
}
