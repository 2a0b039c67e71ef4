import { spawn } from 'node:child_process';
import { Duplex } from 'node:stream';
import { promisify } from 'node:util';
import type { Client, ClientChannel } from 'ssh2';
import { MusterError, failure, messageOf } from '../model/finding';
import { type SshTarget, resolveSshTarget } from './sshConfig';
import { logIn } from './sshLogin';
import type { LoginOptions, Transport } from './transport';

/** Any login shell can run this, tcsh included. `-l` brings the site's PATH, where sbatch often is. */
const SHELL_COMMAND = 'bash -l -s';
const MAX_JUMPS = 8;

export async function openSshTransport(destination: string, options: LoginOptions): Promise<Transport> {
  const closers: (() => void)[] = [];
  const close = (): void =>
    closers
      .splice(0)
      .reverse()
      .forEach((closer) => closer());

  /** `via` lists the jump hosts that lead to `host`; left out, the host's own configuration says. */
  const reach = async (host: string, via: readonly string[] | undefined, depth: number): Promise<Client> => {
    if (depth > MAX_JUMPS)
      throw failure(
        'ssh-config-invalid',
        `The ProxyJump chain to ${destination} loops.`,
        'Exempt the jump host from its own ProxyJump.',
      );
    const target = await resolveSshTarget(host, options.sshConfig);
    const jumps = via ?? target.jumps;
    const last = jumps.at(-1);
    const jump = last && (await reach(last, jumps.length > 1 ? jumps.slice(0, -1) : undefined, depth + 1));
    const socket = jump ? await dial(jump, target.hostname, target.port) : proxySocket(target, closers);
    const client = await logIn(target, socket, options.prompter);
    closers.push(() => client.end().destroy());
    return client;
  };

  try {
    const client = await reach(destination, undefined, 0);
    const channel = await promisify<string, ClientChannel>(client.exec.bind(client))(SHELL_COMMAND);
    const closed = new Promise<string | undefined>((resolve) => {
      client.on('error', (error) => resolve(error.message)).on('close', () => resolve(undefined));
      channel.on('close', () => resolve(undefined));
    });
    const shell = { stdin: channel, stdout: channel, stderr: channel.stderr };
    return { shell, closed, close, dial: (host, port) => dial(client, host, port) };
  } catch (error) {
    close();
    if (error instanceof MusterError) throw error;
    throw failure(
      'site-unreachable',
      `Cannot open a session on ${destination}: ${messageOf(error)}`,
      `Check that \`ssh ${destination}\` works.`,
    );
  }
}

function dial(client: Client, host: string, port: number): Promise<Duplex> {
  return promisify(client.forwardOut.bind(client))('127.0.0.1', 0, host, port);
}

function proxySocket({ proxyCommand }: SshTarget, closers: (() => void)[]): Duplex | undefined {
  if (proxyCommand === undefined) return undefined;
  const proxy = spawn(proxyCommand, { shell: true, stdio: ['pipe', 'pipe', 'ignore'] });
  closers.push(() => proxy.kill());
  return Duplex.from({ readable: proxy.stdout, writable: proxy.stdin });
}
