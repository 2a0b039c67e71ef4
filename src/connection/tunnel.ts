import { once } from 'node:events';
import { type AddressInfo, type Socket, createServer } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';

export interface Tunnel {
  readonly port: number;
  close(): void;
}

/** Listens on loopback, at `preferredPort` if that is free, and joins each caller to what `dial` opens. */
export async function openTunnel(dial: () => Promise<Duplex>, preferredPort = 0): Promise<Tunnel> {
  const callers = new Set<Socket>();
  const server = createServer({ noDelay: true }, (caller) => {
    callers.add(caller);
    caller.on('close', () => callers.delete(caller)).on('error', () => undefined);
    // A caller that only checks the port would leave a failed handshake in the scheduler's log.
    caller.once('readable', () => {
      if (caller.readableLength === 0) return void caller.destroy();
      dial().then(
        (remote) => pipeline(caller, remote, caller, () => remote.destroy()),
        () => caller.destroy(),
      );
    });
  });
  const listen = (port: number): Promise<unknown> => once(server.listen(port, '127.0.0.1'), 'listening');
  await listen(preferredPort).catch(() => listen(0));
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      server.close();
      for (const caller of callers) caller.destroy();
    },
  };
}
