import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { failure } from '../model/finding';
import type { Transport } from './transport';

export function openLocalTransport(): Transport {
  if (process.platform === 'win32') {
    throw failure(
      'platform-unsupported',
      'Clusters on this machine need Linux or macOS.',
      'Open the folder in WSL, or give the cluster a `host`.',
    );
  }
  // Its own process group, so that Ctrl-C in a terminal does not cut a submission short.
  const shell = spawn('bash', ['-s'], { detached: true });
  return {
    shell,
    closed: new Promise((resolve) => {
      shell.on('error', (error) => resolve(error.message));
      shell.on('close', () => resolve(undefined));
    }),
    async dial(host, port) {
      const socket = connect({ host, port, noDelay: true });
      await once(socket, 'connect');
      return socket;
    },
    close() {
      shell.stdin.end();
      shell.stdout.destroy();
      shell.stderr.destroy();
      shell.unref();
    },
  };
}
