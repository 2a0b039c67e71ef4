import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Site } from '../../src/connection/site';
import { ROOT, output, start, temporaryFolder, until } from '../support/basics';
import { LAB, useHosts } from '../support/lab';
import {
  LAB_KEY,
  LOGIN_ADDRESS,
  fragileNetwork,
  listen,
  nextCode,
  passwordOf,
  sshConfigWith,
  watchLogins,
} from '../support/logins';

describe('logins that ask questions', () => {
  useHosts();
  const closers = [];
  afterEach(() => Promise.all(closers.splice(0).map((close) => close())));

  /** Someone who gives these answers in turn, and then cancels. */
  function person(...answers) {
    const questions = [];
    async function answerSite(question, withdrawn) {
      questions.push(question);
      const answer = answers.shift();
      return typeof answer === 'function' ? answer(withdrawn) : answer;
    }
    return { questions, answerSite };
  }
  const carol = () => [passwordOf('carol'), nextCode];
  const userAt = async (site) => (await site.identity()).user;

  function open(sshClient, hosts, prompter = undefined) {
    const options = { sshClient, sshConfig: sshConfigWith(hosts), prompter };
    const site = Object.assign(new Site('hpc', () => options), { settings: options });
    closers.push(() => site.close());
    return site;
  }

  for (const client of ['builtin', 'system']) {
    describe(`with the ${client} client`, () => {
      it("asks in the site's words, once for any number of requests, and waits for a slow typist", async () => {
        // The code comes only after a later connection with the same ConnectTimeout has run out of it.
        // The real handshake must fit into it too, on a busy machine.
        const ConnectTimeout = 6;
        const silent = open('builtin', { hpc: { ...(await listen(() => undefined)), ConnectTimeout } });
        const slowCode = () => assert.rejects(silent.identity(), /no answer in 6 s/).then(nextCode);
        const user = person(passwordOf('carol'), slowCode);
        const site = open(client, { hpc: { User: 'carol', ConnectTimeout } }, user);
        assert.deepEqual(await Promise.all([userAt(site), userAt(site)]), ['carol', 'carol']);
        const asked = user.questions.map((question) => ({
          ...question,
          prompt: question.prompt.replace(/^\(\S+\) /, ''),
        }));
        const banner = 'This site needs your password and a code from your token.';
        assert.deepEqual(asked, [
          { host: 'hpc', notice: [banner], prompt: 'Password: ', isSecret: true },
          { host: 'hpc', notice: [], prompt: "One-time password (OATH) for `carol': ", isSecret: true },
        ]);
      });

      it('asks again for a mistyped password', async () => {
        const user = person('wrong', passwordOf('dave'));
        assert.equal(await userAt(open(client, { hpc: { User: 'dave' } }, user)), 'dave');
        assert.match(user.questions[1].notice.join(), /try again/i);
      });

      it('stops after NumberOfPasswordPrompts, and tries again only when told to', async () => {
        const logins = watchLogins('carol');
        const user = person(passwordOf('carol'), 'not a code', ...carol());
        const site = open(client, { hpc: { User: 'carol', NumberOfPasswordPrompts: 1 } }, user);
        for (let call = 0; call < 3; call += 1)
          await assert.rejects(
            site.identity(),
            ({ id, findings }) => id === 'login-refused' && /fresh code/.test(findings[0].fix),
          );
        assert.deepEqual([user.questions.length, logins()], [2, { accepted: 0, wrong: 1 }]);
        site.retry();
        assert.equal(await userAt(site), 'carol');
      });

      it('sends nothing when the user cancels, or when there is nobody to ask', async () => {
        const logins = watchLogins('dave');
        await assert.rejects(open(client, { hpc: { User: 'dave' } }, person()).identity(), { id: 'login-unanswered' });
        const behindDave = { hpc: { User: 'alice', HostName: 'node1', ProxyJump: 'gate' }, gate: { User: 'dave' } };
        for (const hosts of [{ hpc: { User: 'dave' } }, behindDave])
          await assert.rejects(open(client, hosts).identity(), { id: 'login-refused', message: /wants a password/ });
        await userAt(open(client, { hpc: { User: 'dave' } }, person(passwordOf('dave'))));
        assert.deepEqual(logins(), { accepted: 1, wrong: 0 });
      });

      it('replays no answer after the link drops, and waits to be told', async () => {
        const { settings, callers, cut } = await fragileNetwork();
        const logins = watchLogins('carol');
        const user = person(...carol(), ...carol());
        const site = open(client, { hpc: { ...settings, User: 'carol' } }, user);
        await site.identity();
        site.settings.prompter = undefined; // as in the editor, between commands
        cut();
        const isRefused = () =>
          site.call('clock', {}).then(
            () => false,
            ({ id }) => id === 'login-refused',
          );
        await until('a refusal', isRefused);
        assert.ok(await isRefused());
        assert.deepEqual([callers.length, logins()], [2, { accepted: 1, wrong: 0 }]);
        site.settings.prompter = user;
        site.retry();
        assert.equal(await userAt(site), 'carol');
        assert.equal(user.questions.length, 4);
      });
    });
  }

  it('asks once for a jump host, however many sites are behind it, and keeps it while any needs it', async () => {
    const user = person(...carol());
    const behind = (HostName) => ({ HostName, User: 'heidi', ProxyJump: 'gate' });
    const first = open('builtin', { hpc: behind('node1'), other: behind('node2'), gate: { User: 'carol' } }, user);
    const second = new Site('other', () => first.settings);
    closers.push(() => second.close());
    const identities = await Promise.all([first.identity(), second.identity()]);
    await first.close();
    const { stdout } = await second.call('run', { argv: ['hostname'] });
    assert.deepEqual([identities[0].hostname, stdout, user.questions.length], ['node1', 'node2\n', 2]);
  });

  it('does not keep asking for a jump host while the host behind it is down', async () => {
    const user = person(...carol(), ...carol());
    const site = open(
      'builtin',
      { hpc: { HostName: 'node1', Port: 2222, ProxyJump: 'gate' }, gate: { User: 'carol' } },
      user,
    );
    await assert.rejects(site.identity(), { id: 'site-unreachable' });
    await until('the retry to stop at the jump host', () => site.identity().catch(({ id }) => id === 'login-refused'));
    assert.equal(user.questions.length, 2);
  });

  it('withdraws its question when the site hangs up', async () => {
    const { settings, cut } = await fragileNetwork();
    let question;
    const user = person((withdrawn) => {
      question = withdrawn;
      cut();
      return once(withdrawn, 'abort').then(() => undefined);
    });
    const site = open('builtin', { hpc: { ...settings, User: 'dave' } }, user);
    await assert.rejects(site.identity(), { id: 'login-unanswered', message: /hung up/ });
    assert.ok(question.aborted);
  });

  it("goes on to the second step after an agent's key, without offering the agent's other keys", async () => {
    const folder = temporaryFolder();
    const socket = join(folder, 'agent');
    const agent = start('ssh-agent', ['-D', '-a', socket]);
    closers.push(() => agent.child.kill());
    const others = Array.from({ length: 7 }, (_, index) => join(folder, `key${index}`));
    await Promise.all(others.map((file) => output('ssh-keygen', ['-qt', 'ed25519', '-N', '', '-f', file])));
    await until('the agent', () => existsSync(socket));
    await output('ssh-add', [LAB_KEY, ...others], { env: { ...process.env, SSH_AUTH_SOCK: socket } });
    const hpc = { User: 'carol', IdentityAgent: socket, IdentityFile: '/no/such/key' };
    assert.equal(await userAt(open('builtin', { hpc }, person(...carol()))), 'carol');
  });

  it("brings the system ssh's question about a host key, and refuses a changed key whatever the config says", async () => {
    const knownHosts = join(temporaryFolder(), 'known_hosts');
    const hpc = { User: 'alice', UserKnownHostsFile: knownHosts };
    const fingerprint = (await output('ssh-keygen', ['-lf', join(LAB, 'etc', 'host_key.pub')])).split(' ')[1];
    const asked = [];
    const trusting = (answer) => ({ trustHostKey: async (...question) => asked.push(question) && answer });
    await assert.rejects(open('system', { hpc }, trusting(false)).identity(), { id: 'host-key-unknown' });
    await assert.rejects(open('system', { hpc }).identity(), { id: 'host-key-unknown' });
    assert.equal(await userAt(open('system', { hpc }, trusting(true))), 'alice');
    assert.deepEqual(asked, Array(2).fill([LOGIN_ADDRESS, 'ED25519', fingerprint]));
    writeFileSync(knownHosts, `${LOGIN_ADDRESS} ${readFileSync(`${LAB_KEY}.pub`, 'utf8')}`);
    await assert.rejects(open('system', { hpc: { ...hpc, StrictHostKeyChecking: 'no' } }).identity(), {
      id: 'host-key-changed',
    });
  });

  it('leaves a ControlMaster if the config says so, and uses it for the shell and for tunnels', async () => {
    const ControlPath = join(temporaryFolder(), 'master');
    const gate = { User: 'carol' };
    const hpc = { User: 'alice', HostName: 'node1', ProxyJump: 'gate', ControlPath };
    const logins = watchLogins('carol');
    closers.push(() => output('ssh', ['-S', ControlPath, '-O', 'exit', 'master']));
    const first = open(
      'auto',
      { hpc: { ...hpc, ControlMaster: 'auto', ControlPersist: 60 }, gate },
      person(...carol()),
    );
    await first.identity();
    await first.close();
    const second = open('auto', { hpc, gate });
    const [greeting] = await once(await second.dial('node2', 22), 'data');
    assert.match(String(greeting), /^SSH-2\.0-OpenSSH/);
    await assert.rejects(second.dial('node2', 2222), /could not open a channel/);
    assert.equal(logins().accepted, 1);
  });

  it('turns to the system ssh for a key exchange that ssh2 lacks', async () => {
    const sshd = '/usr/sbin/sshd -i -f /run/lab/etc/sshd_config -o KexAlgorithms=sntrup761x25519-sha512@openssh.com';
    const ProxyCommand = `env LAB_DIR=${LAB} ${join(ROOT, 'test', 'lab', 'lab.sh')} exec login ${sshd}`;
    const hosts = { hpc: { User: 'alice', ProxyCommand } };
    await assert.rejects(open('builtin', hosts).identity(), { id: 'login-refused', message: /no algorithm/ });
    assert.equal(await userAt(open('auto', hosts)), 'alice');
  });

  it('reports a tunnel that the system ssh is refused', async () => {
    await assert.rejects(open('system', { hpc: { User: 'frank' } }).dial('node1', 22), /could not open a channel/);
  });
});
