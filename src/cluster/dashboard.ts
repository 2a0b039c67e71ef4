import { openTunnel } from '../connection/tunnel';
import type { Cluster } from './cluster';

/** A tunnel to Dask's dashboard. Other users of this machine can reach its port, but are not signed in. */
export interface Dashboard {
  /** A link that signs one browser in, once. */
  link(): Promise<string>;
  close(): void;
}

export async function openDashboard(cluster: Cluster): Promise<Dashboard> {
  const access = await cluster.launch.dashboardAccess();
  const tunnel = await openTunnel(() => access.dial());
  return {
    link: async () => `http://127.0.0.1:${tunnel.port}${await access.signInPath()}`,
    close: () => tunnel.close(),
  };
}
