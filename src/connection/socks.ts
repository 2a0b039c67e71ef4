import { once } from 'node:events';
import { type AddressInfo, type NetConnectOpts, type Socket, connect, createServer } from 'node:net';
import { join } from 'node:path';

/** Where `ssh -D` listens: as its argument, and as an address to connect to. */
export interface ProxyPlace {
  readonly argument: string;
  readonly address: NetConnectOpts;
}

const REPLY_BYTES = 8;
const GRANTED = 0x5a;

/** A socket in a private folder. Windows' ssh can listen only on a port. */
export async function placeProxy(privateFolder: string, platform = process.platform): Promise<ProxyPlace> {
  const path = join(privateFolder, 'proxy');
  if (platform !== 'win32') return { argument: path, address: { path } };
  const trial = createServer().listen(0, '127.0.0.1');
  await once(trial, 'listening');
  const { port } = trial.address() as AddressInfo;
  await once(trial.close(), 'close');
  return { argument: `127.0.0.1:${port}`, address: { host: '127.0.0.1', port, noDelay: true } };
}

/** SOCKS 4a. ssh replies once the server has opened the channel, and hangs up if it will not. */
export function dialThrough({ address }: ProxyPlace, host: string, port: number): Promise<Socket> {
  const socket = connect(address);
  socket.write(Buffer.concat([Buffer.from([4, 1, port >> 8, port & 0xff, 0, 0, 0, 1]), Buffer.from(`\0${host}\0`)]));
  return new Promise((resolve, reject) => {
    const readReply = (): void => {
      const reply = socket.read(REPLY_BYTES) as Buffer | null;
      if (reply === null) return;
      socket.off('readable', readReply);
      if (reply[1] === GRANTED) resolve(socket);
      else socket.destroy();
    };
    socket
      .on('readable', readReply)
      .on('error', reject)
      .on('close', () => reject(new Error(`ssh could not open a channel to ${host}, port ${port}`)));
  });
}
