import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { PYTHON, ROOT, output, temporaryFolder } from '../support/basics';
import { Laptop } from '../support/laptop';

describe('outside the checkout', function () {
  this.timeout(400_000);

  async function installsAndLaunches(source) {
    const prefix = temporaryFolder();
    await output('npm', ['install', '--global', '--prefer-offline', '--prefix', prefix, source], { cwd: prefix });
    const laptop = new Laptop().define({ here: { backend: 'local', python: PYTHON, workers: { cpu: {} } } });
    laptop.cli = [join(prefix, 'bin', 'muster')];
    try {
      assert.equal((await laptop.up('here')).state, 'ready');
      assert.equal(await laptop.python('here', 'print(muster.connect("here").submit(abs, -5).result())'), 5);
    } finally {
      await laptop.run('down', 'here');
    }
  }

  it('installs from npm pack', async () => {
    const folder = temporaryFolder();
    await output('npm', ['pack', '--pack-destination', folder], { cwd: ROOT });
    await installsAndLaunches(join(folder, readdirSync(folder)[0]));
  });

  it('installs from a git URL', async () => {
    const repository = temporaryFolder();
    const files = (
      await output('git', ['ls-files', '--cached', '--others', '--exclude-standard'], { cwd: ROOT })
    ).split('\n');
    for (const file of files.filter((name) => existsSync(join(ROOT, name))))
      cpSync(join(ROOT, file), join(repository, file));
    await output(
      'sh',
      ['-c', 'git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm copy'],
      { cwd: repository },
    );
    await installsAndLaunches(`git+file://${repository}`);
  });
});

describe('npm start without a terminal', () => {
  it('computes, prints where, stops the cluster and exits 0', async () => {
    const laptop = new Laptop();
    const env = { ...laptop.env, PATH: dirname(PYTHON) + delimiter + laptop.env.PATH };
    const printed = await output('npm', ['start'], { cwd: ROOT, env });
    assert.match(printed, /pi is about 3\.1\d+, from 24 tasks:\n +\d+ ran in worker cpu-0-0 on /);
    assert.equal((await laptop.json(0, 'status', 'demo')).state, 'stopped');
  });
});
