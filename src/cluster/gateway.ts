import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { writePrivately } from '../connection/privateFiles';
import { remotePackage } from '../connection/remoteFiles';
import { openTunnel } from '../connection/tunnel';
import type { Cluster } from './cluster';

/** A tunnel to a scheduler, with the files and variables that let Python on this machine use it. */
export interface Gateway {
  readonly env: Readonly<Record<string, string>>;
  /** With `keepFiles`, the next gateway in this folder takes the same port, so clients can reconnect. */
  close(keepFiles?: boolean): void;
}

/** Where `muster.connect(name)` looks. */
export function sharedConnectionFolder(name: string): string {
  return join(homedir(), '.muster', 'connections', name);
}

/** A folder for one command's own use. */
export function privateConnectionFolder(): string {
  return sharedConnectionFolder(`.${randomUUID()}`);
}

/** Puts the `muster` module where inserted client code looks for it, and returns that folder. */
export function installClientModule(): string {
  const folder = join(homedir(), '.muster', 'python');
  for (const [path, text] of Object.entries(remotePackage('muster'))) writePrivately(join(folder, path), text);
  return folder;
}

/** Tells `muster.connect` to wait for a tunnel. It must be repeated every few seconds, so a crash cannot leave it waiting. */
export function promiseGateway(folder: string): void {
  writePrivately(join(folder, 'promised'), '');
}

export async function openGateway(cluster: Cluster, name: string, folder: string): Promise<Gateway> {
  const access = await cluster.launch.clientAccess();
  const contactFile = join(folder, 'scheduler.json');
  const [certificate, key] = [join(folder, 'tls.crt'), join(folder, 'tls.key')];
  const python = installClientModule();
  const tunnel = await openTunnel(() => access.dial(), portIn(contactFile));
  const contact = {
    protocol: access.protocol,
    port: tunnel.port,
    httpPort: null,
    addresses: [{ interface: 'lo', host: '127.0.0.1' }],
  };
  try {
    writePrivately(certificate, access.tls.certificate);
    writePrivately(key, access.tls.key);
    writePrivately(contactFile, JSON.stringify(contact));
  } catch (error) {
    tunnel.close();
    throw error;
  }

  const tls = {
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: 'True',
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: certificate,
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: certificate,
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: key,
    DASK_DISTRIBUTED__CLIENT__PRELOAD: '["muster.tls_guard"]',
    // Dask announces each preload on stderr, which belongs to the user's program.
    DASK_DISTRIBUTED__LOGGING: '{"distributed.preloading": "warning"}',
  };
  return {
    env: {
      MUSTER_CLUSTER: name,
      MUSTER_CONNECTION: folder,
      PYTHONPATH: [python, process.env.PYTHONPATH].filter(Boolean).join(delimiter),
      DASK_SCHEDULER_ADDRESS: `${access.protocol}://127.0.0.1:${tunnel.port}`,
      ...(access.protocol === 'tls' && tls),
    },
    close(keepFiles = false) {
      tunnel.close();
      // Another window may have put its own tunnel here since.
      if (!keepFiles && portIn(contactFile) === tunnel.port) rmSync(folder, { recursive: true, force: true });
    },
  };
}

function portIn(contactFile: string): number | undefined {
  try {
    return (JSON.parse(readFileSync(contactFile, 'utf8')) as { port?: number }).port;
  } catch {
    return undefined;
  }
}
