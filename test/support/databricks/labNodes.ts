import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Site } from '../../../src/connection/site';
import { ROOT } from '../basics';
import { SSH_CONFIG, spawnOn } from '../lab';

const NODE_SCRIPT = readFileSync(join(ROOT, 'test', 'lab', 'databricks-node.sh'), 'utf8');
const HOSTS = ['node1', 'node2', 'node3', 'login'];

/** The machines of a stand-in workspace: the lab's hosts, one node on each. */
export class LabNodes {
  /** Bash that each node runs first, in place of its runtime's image. */
  image = '';
  private taken = new Set();
  private site = new Site('login', () => ({ sshConfig: SSH_CONFIG }));

  /** Undefined when the cloud has no more. */
  acquire() {
    const host = HOSTS.find((name) => !this.taken.has(name));
    if (!host) return undefined;
    this.taken.add(host);
    const child = spawnOn(host, 'unshare', '--pid', '--fork', '--mount-proc', 'bash', '--norc', '-c', NODE_SCRIPT);
    const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    const ended = new Promise((done) => child.on('close', done)).then(() => this.taken.delete(host));
    child.stdin.on('error', () => undefined);
    const run = async (script) => {
      child.stdin.write(`${Buffer.from(script).toString('base64')}\n`);
      const [status = '255', stdout = '', stderr = ''] = (await answers.next()).value?.split(' ') ?? [];
      const [out, err] = [stdout, stderr].map((text) => Buffer.from(text, 'base64').toString());
      return { status: Number(status), stdout: out, stderr: err };
    };
    return {
      ip: `10.231.1.1${(HOSTS.indexOf(host) + 1) % HOSTS.length}`,
      booted: run(this.image),
      run,
      stop: () => (child.stdin.end(), ended),
    };
  }

  dial(ip, port) {
    return this.site.dial(ip, port);
  }

  close() {
    this.site.close();
  }
}
