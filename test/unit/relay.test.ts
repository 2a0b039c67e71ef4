import assert from 'node:assert/strict';
import { appendFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RunFolder } from '../../src/backends/site/runFolder';
import { LogFollower } from '../../src/backends/common/logFollower';
import { logFilesOf } from '../../src/backends/site/logFiles';
import { newRecord } from '../../src/backends/site/record';
import { Site } from '../../src/connection/site';
import { temporaryFolder } from '../support/basics';
import { specOf } from '../support/specs';

describe('the relay', () => {
  const [site, other] = [1, 2].map(() => new Site(null, () => ({})));
  after(() => Promise.all([site.close(), other.close()]));

  it('writes private files and reads any text back', async () => {
    const path = join(temporaryFolder(), 'new', 'file');
    const text = 'é😀\r\n\u2028"\\'.repeat(50_000);
    await site.call('write', { files: { [path]: text } });
    assert.deepEqual(await site.call('read', { paths: [path, `${path}.missing`] }), [text, null]);
    assert.deepEqual(
      [path, join(path, '..')].map((each) => statSync(each).mode & 0o777),
      [0o600, 0o700],
    );
  });

  it('lets exactly one of many swaps win', async () => {
    const path = join(temporaryFolder(), 'current');
    const won = await Promise.all(
      [...'abcdef'].map((text, at) => (at % 2 ? site : other).call('swap', { path, expected: null, text })),
    );
    assert.deepEqual(
      [...'abcdef'].filter((_, at) => won[at]),
      [readFileSync(path, 'utf8')],
    );
  });

  it('shares one run of a command between relays', async () => {
    const folder = temporaryFolder();
    const request = { cache: join(folder, 'cache'), argv: ['sh', '-c', `echo x >>${folder}/runs`], since: 0 };
    await Promise.all([site, other, site].map((each) => each.call('run_shared', request)));
    assert.equal(readFileSync(join(folder, 'runs'), 'utf8'), 'x\n');
    await other.call('run_shared', { ...request, since: await other.call('clock', {}) });
    assert.equal(readFileSync(join(folder, 'runs'), 'utf8'), 'x\nx\n');
  });

  it('follows a log through partial lines and truncation', async () => {
    const folder = new RunFolder(site, temporaryFolder());
    await folder.write({ 'record.json': JSON.stringify(newRecord('id', specOf({ backend: 'local' }), null, 0)) });
    const reader = new LogFollower(logFilesOf(folder, undefined, { copies: async () => [] }), {}, {});
    const read = async () => (await reader.read()).lines.map(({ source, text }) => `${source}: ${text}`);
    await folder.write({ 'logs/w.log': 'one\ntw' });
    assert.deepEqual(await read(), ['w: one']);
    appendFileSync(folder.file('logs/w.log'), 'o\n');
    assert.deepEqual([await read(), await read()], [['w: two'], []]);
    writeFileSync(folder.file('logs/w.log'), 'new\n');
    assert.deepEqual(await read(), ['w: new']);
  });
});
