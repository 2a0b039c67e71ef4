import { randomBytes } from 'node:crypto';
import { createInterface } from 'node:readline';
import { deflateSync } from 'node:zlib';
import { type MusterError, failure } from '../model/finding';
import type { Call } from './relayProtocol';
import { remoteFile } from './remoteFiles';
import type { Transport } from './transport';

interface Reply {
  readonly id: number;
  readonly result?: unknown;
  readonly error?: { readonly code: string | null; readonly message: string };
}

const NOISE_LINES = 10;

/** Reads the relay's modules from stdin, so nothing is installed and `ps` shows one short line. */
const LOADER = `import base64, json, sys, types, zlib
marker, sources = json.loads(zlib.decompress(base64.b64decode(sys.stdin.buffer.readline())).decode())
for name, source in sources:
    sys.modules[name] = module = types.ModuleType(name)
    exec(compile(source, name, "exec"), module.__dict__)
module.serve(marker)`;

/** One compound command, which bash reads whole before it runs any of it. */
const BOOTSTRAP = `{
for python in python3 /usr/bin/python3 /usr/libexec/platform-python python; do
  "$python" -ISc 'import sys; sys.exit(sys.version_info < (3, 6))' </dev/null 2>/dev/null && exec "$python" -ISc '${LOADER}'
done
echo 'No Python 3.6 or later is on PATH.' >&2; exit 127
}
`;

/** Requests and replies over a transport's shell. Replies carry a random marker, since start-up files print. */
export class Relay {
  private readonly marker = `muster-${randomBytes(8).toString('hex')} `;
  private readonly waiting = new Map<number, { resolve: (result: never) => void; reject: (error: Error) => void }>();
  private readonly noise: string[] = [];
  private lastId = 0;
  private hasReplied = false;
  private lost: MusterError | undefined;

  constructor(
    private readonly transport: Transport,
    private readonly siteName: string,
  ) {
    const { stdin, stdout, stderr } = transport.shell;
    for (const input of [stdout, stderr]) {
      createInterface({ input })
        .on('line', (line) => this.receive(line))
        .on('error', () => undefined);
    }
    stdin.on('error', () => undefined); // `closed` reports a broken stream, with the shell's last words
    void transport.closed.then((cause) => this.abandon(cause));

    const sources = [
      ['muster', ''],
      ['muster.reach', remoteFile('muster/reach.py')],
      ['relay', remoteFile('relay.py')],
    ];
    stdin.write(`${BOOTSTRAP}${deflateSync(JSON.stringify([this.marker, sources])).toString('base64')}\n`);
  }

  readonly call: Call = (op, args) =>
    new Promise((resolve, reject) => {
      if (this.lost) return reject(this.lost);
      this.lastId += 1;
      this.waiting.set(this.lastId, { resolve, reject });
      this.transport.shell.stdin.write(`${JSON.stringify({ id: this.lastId, op, args })}\n`);
    });

  private receive(line: string): void {
    if (!line.startsWith(this.marker)) {
      if (line !== '' && this.noise.push(line) > NOISE_LINES) this.noise.shift();
      return;
    }
    let reply: Reply;
    try {
      reply = JSON.parse(line.slice(this.marker.length)) as Reply;
    } catch {
      return this.transport.close(); // cut short, or mixed with other output: nothing after it can be trusted
    }
    this.hasReplied = true;
    this.noise.length = 0;
    const request = this.waiting.get(reply.id);
    this.waiting.delete(reply.id);
    if (reply.error) request?.reject(this.siteError(reply.error));
    else request?.resolve(reply.result as never);
  }

  private siteError({ code, message }: NonNullable<Reply['error']>): MusterError {
    return code === 'ENOSPC' || code === 'EDQUOT'
      ? failure('disk-full', `The home folder on ${this.siteName} is full.`, 'Free some space there.', [message])
      : failure('site-error', `On ${this.siteName}: ${message}`, 'Check that ~/.muster there is yours and writable.');
  }

  /** Fails every request, now and later. */
  abandon(cause: string | undefined): void {
    const evidence = [...this.noise, ...(cause === undefined ? [] : [cause])];
    this.lost = this.hasReplied
      ? failure(
          'site-unreachable',
          `The connection to ${this.siteName} was lost.`,
          'The cluster keeps running. Check your network and any VPN.',
          evidence,
        )
      : failure(
          'relay-failed',
          `Muster could not start its helper on ${this.siteName}.`,
          'It needs bash and Python 3.6 or later there, and start-up files that neither exit nor read input.',
          evidence,
        );
    for (const { reject } of this.waiting.values()) reject(this.lost);
    this.waiting.clear();
  }
}
