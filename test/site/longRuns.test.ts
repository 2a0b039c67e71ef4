import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PYTHON, until } from '../support/basics';
import { ON_LAB, crashWorker, finishedJobs, labLaptop, runFolder, useLab } from '../support/lab';

const submissions = (snapshot) =>
  JSON.parse(readFileSync(join(runFolder(snapshot), 'record.json'), 'utf8')).submissions;

/** Launches a cluster, and keeps `muster watch` on it from as many laptops as there are `watchers`. */
async function watched(name, profile, watchers, scenario) {
  const laptops = [...Array(watchers)].map(() => labLaptop().define({ [name]: { ...ON_LAB, ...profile } }));
  const snapshot = await laptops[0].up(name);
  const watches = laptops.map((laptop) => laptop.start('watch', name));
  try {
    return await scenario(laptops[0], snapshot, watches[0]);
  } finally {
    for (const { child } of watches) child.kill();
    await laptops[0].run('down', name);
  }
}

/** Scattered data cannot be recomputed, so it is there at the end only if it was handed on. */
const KEEPS_COUNTING = `import muster, os, time
client = muster.connect("long")
kept, total, steps = client.scatter("irreplaceable"), client.scatter(1000), 0
while not os.path.exists("enough"):
    total, steps = client.submit(lambda n: time.sleep(0.3) or n + 1, total), steps + 1
    total.result()
print(total.result() - steps, kept.result())`;

describe('clusters that outlast their jobs', () => {
  useLab();
  let expiry;

  // Slurm's shortest walltime is a minute, so this runs beside the other tests.
  before(() => {
    const profile = { workers: { cpu: { walltime: '1m', replace: true } } };
    expiry = watched('long', profile, 2, async (laptop, first, watch) => {
      const computing = laptop.start('exec', 'long', '--', PYTHON, '-c', KEEPS_COUNTING);
      const expiresAt = Date.now() + 60_000;
      await until('the first job to end', () => finishedJobs('long').length > 0, 100_000);
      const [ended, submitted] = [finishedJobs('long'), submissions(first)];
      await until('its walltime to pass', () => Date.now() > expiresAt, 100_000);
      writeFileSync(join(laptop.project, 'enough'), '');
      return { ...(await computing.done), ended, submitted, seen: watch.stdout };
    });
    expiry.catch(() => undefined);
  });

  it('grows an adaptive pool by whole jobs, and shrinks it with no task or result lost', async () => {
    const profile = { 'shrink-after': '3s', workers: { cpu: { 'max-jobs': 2, processes: 2 } } };
    await watched('elastic', profile, 2, async (laptop, first) => {
      assert.deepEqual([first.state, first.expectedWorkers, first.pools[0].maxJobs], ['ready', 0, 2]);
      const program = `import muster, os, time, uuid
from distributed import Event, get_worker
client = muster.connect("elastic")
tasks = client.map(lambda n: Event("go").wait() and (get_worker().name, uuid.uuid4().hex), range(60))
client.wait_for_workers(4)
Event("go").set()
results = client.gather(tasks)
while len(client.nthreads()) > 2:
    time.sleep(0.2)
print(len({name for name, _ in results}), client.gather(tasks) == results)`;
      const { stdout, stderr } = await laptop.run('exec', 'elastic', '--', PYTHON, '-c', program);
      assert.equal(stdout, '4 True\n', stderr);
      const { state, findings } = await laptop.when('elastic', 'an empty pool', ({ jobs }) => jobs.length === 1);
      assert.deepEqual([state, findings], ['ready', []]);
      await until('Slurm to log both', () => finishedJobs('elastic').length === 2);
      assert.deepEqual(finishedJobs('elastic'), ['cpu COMPLETED', 'cpu COMPLETED']);
    });
  });

  it('finishes a computation across a walltime expiry, with one successor although two watch', async () => {
    const { stdout, stderr, ended, submitted, seen } = await expiry;
    assert.equal(stdout, '1000 irreplaceable\n', stderr);
    assert.deepEqual(ended, ['cpu COMPLETED']);
    assert.equal(submitted.filter(({ replaces }) => replaces?.includes('1.0')).length, 1);
    assert.match(seen, /running on node\d, \d+s left: it is being replaced/);
    assert.doesNotMatch(seen, /degraded|error:/);
  });

  it('replaces a job that fails, and stops at its cap', async () => {
    const profile = { workers: { cpu: { replace: true, 'max-replacements': 1 } } };
    await watched('fragile', profile, 1, async (laptop, first) => {
      await crashWorker(first.workers[0]);
      const second = await laptop.when(
        'fragile',
        'the successor',
        (now) => now.state === 'ready' && now.workers[0].name === 'cpu-1-0',
      );
      assert.deepEqual(
        second.findings.map(({ id }) => id),
        ['jobs-replaced'],
      );
      await crashWorker(second.workers[0]);
      const { findings } = await laptop.when('fragile', 'the end', ({ state }) => state === 'failed');
      assert.match(findings.find(({ id }) => id === 'replacement-stopped').message, /`max-replacements` is used up/);
      assert.equal(submissions(first).length, 3);
    });
  });
});
