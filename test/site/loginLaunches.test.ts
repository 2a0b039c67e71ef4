import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { oldPython } from '../../scripts/toolchain';
import { quote } from '../../src/backends/common/shell';
import { Site } from '../../src/connection/site';
import { PYTHON, eventually, output, temporaryFolder } from '../support/basics';
import { LAB, ON_LAB, asRoot, asUser, squeue, useLab } from '../support/lab';
import { Laptop } from '../support/laptop';
import { nextCode, passwordOf, sshConfigWith, watchLogins } from '../support/logins';

describe('launching at strict sites', () => {
  useLab();

  function laptopWith(hosts, cluster = {}) {
    const one = { ...ON_LAB, host: 'hpc', workers: { cpu: { cores: 1 } }, ...cluster };
    return new Laptop(['--ssh-config', sshConfigWith(hosts)]).define({ one });
  }

  /** Runs the CLI on a real terminal, types each answer after its prompt, and gives all that the screen showed. */
  async function inTerminal(laptop, args, dialogue) {
    const command = [...laptop.cli, ...laptop.flags, ...args].map(quote).join(' ');
    const terminal = spawn('script', ['-qec', command, '/dev/null'], { cwd: laptop.project, env: laptop.env });
    const ended = once(terminal, 'close');
    let screen = '';
    terminal.stdout.setEncoding('utf8').on('data', (text) => (screen += text));
    for (const [prompt, answer] of dialogue) {
      await eventually(prompt, () => assert.ok(screen.endsWith(prompt), screen));
      terminal.stdin.write(`${answer}\r`);
    }
    assert.equal((await ended)[0], 0, screen);
    return screen;
  }

  it('launches through jump hosts and a second factor typed in a terminal, and stops from another login node', async () => {
    const laptop = laptopWith(
      {
        hpc: { HostName: 'node1', User: 'alice', ProxyJump: 'gate,inner' },
        gate: { User: 'carol' },
        inner: { HostName: 'node2', User: 'alice' },
        sibling: { User: 'alice' },
      },
      { scheduler: { placement: 'login' } },
    );
    const [password, code] = [passwordOf('carol'), nextCode()];
    const screen = await inTerminal(
      laptop,
      ['up', 'one', '--timeout', '90s'],
      [
        ['[gate] Password: ', password],
        ["[gate] One-time password (OATH) for `carol': ", code],
      ],
    );
    assert.match(screen, /This site needs your password.*ready/s);
    assert.ok(!screen.includes(password) && !screen.includes(code), screen);
    const { state, workers } = await laptop.json(0, 'status', 'one', '--host', 'sibling');
    assert.deepEqual([state, workers.length], ['ready', 1]);
    assert.equal((await laptop.json(0, 'down', 'one', '--host', 'sibling')).state, 'stopped');
    assert.deepEqual(await squeue(), []);
  });

  it('launches with a certificate, and tunnels to the scheduler over the same login, or a ControlMaster', async () => {
    const key = join(temporaryFolder(), 'key');
    await output('ssh-keygen', ['-qt', 'ed25519', '-N', '', '-f', key]);
    const certify = (period) =>
      output('ssh-keygen', ['-qs', join(LAB, 'authority'), '-I', 'test', '-n', 'erin', '-V', period, key]);
    const laptop = laptopWith({ hpc: { User: 'erin', IdentityFile: key } });

    await certify('-2d:-1d');
    const [expired] = (await laptop.json(1, 'up', 'one')).findings;
    assert.equal(expired.id, 'login-refused');
    assert.match(expired.fix, /renew your certificate/);

    await certify('-1h:+1d');
    assert.equal((await laptop.json(1, '--ssh-client', 'builtin', 'up', 'one')).findings[0].id, 'login-refused');
    const logins = watchLogins('erin');
    assert.equal((await laptop.up('one')).state, 'ready');
    const fetch = () => laptop.python('one', 'print(len(muster.connect("one").submit(bytes, 2**22).result()))');
    assert.equal(await fetch(), 2 ** 22);
    assert.equal(logins().accepted, 2);

    const master = { ControlMaster: 'auto', ControlPersist: 60, ControlPath: join(temporaryFolder(), 'master') };
    sshConfigWith({ hpc: { User: 'erin', IdentityFile: key, ...master } }, laptop.flags[1]);
    assert.equal((await laptop.json(0, 'status', 'one')).workers.length, 1);
    assert.equal(await fetch(), 2 ** 22);
    assert.equal(logins().accepted, 3);
    await output('ssh', ['-S', master.ControlPath, '-O', 'exit', 'master']);
    await asRoot('login', 'scancel', '--user=erin');
  });

  it('launches, reports and logs for a locked-down tcsh account, and offers code for the site', async function () {
    if (!oldPython()) this.skip();
    const hosts = { hpc: { User: 'frank' } };
    const laptop = laptopWith(hosts, { setup: ['module load dask'], workers: { gpu: { queue: 'gpu', gpus: 1 } } });
    const site = new Site('hpc', () => ({ sshConfig: sshConfigWith(hosts) }));
    const relay = await site.call('run', { argv: ['sh', '-c', 'echo $SHELL; /proc/$PPID/exe --version'] });
    await site.close();
    assert.match(relay.stdout, /^\/usr\/bin\/tcsh\nPython 3\.6\./);

    await laptop.up('one');
    await laptop.when('one', 'a GPU reading', ({ workers }) => workers[0].gpus[0].memoryTotal > 0);
    const logs = await laptop.run('--ssh-client', 'system', 'logs', 'one', '--worker', 'gpu-0-0');
    assert.match(logs.stdout, /Registered to/);

    const { status, stderr } = await laptop.run('exec', 'one', '--', PYTHON, '-c', 'pass');
    assert.equal(status, 1);
    assert.match(stderr, /forbid port forwarding.*\[tunnel-refused\]/s);
    const program = `${stderr.split('On the site:')[1]}print(client.submit(abs, -42).result())`;
    const onSite = await asUser('frank', 'login', `/run/python/bin/python -c ${quote(program)}`);
    assert.equal(onSite.stdout, '42\n', onSite.stderr);
    await asRoot('login', 'scancel', '--user=frank');
  });
});
