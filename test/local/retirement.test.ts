import assert from 'node:assert/strict';
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PYTHON } from '../support/basics';
import { Laptop } from '../support/laptop';

describe('a task that outlasts its jobs', () => {
  const laptop = new Laptop().define({ here: { backend: 'local', python: PYTHON, workers: { cpu: { jobs: 3 } } } });
  after(() => laptop.run('down', 'here'));

  it('does not hold up their retirement, and is named when it has started a third time', async () => {
    const { launchId } = await laptop.up('here');
    const file = join(laptop.home, '.muster', 'runs', 'here', launchId, 'record.json');
    await laptop.python(
      'here',
      `import time
client = muster.connect("here")
client.publish_dataset(endless=client.submit(time.sleep, 3600))
print(1)`,
    );
    for (const left of [2, 1]) {
      const { workers } = await laptop.when('here', 'the task to run', (now) => now.workers.some((w) => w.executing));
      const { name, job } = workers.find(({ executing }) => executing);
      // This machine has no walltime, so the test writes what upkeep would.
      const record = JSON.parse(readFileSync(file, 'utf8'));
      const leaving = { ...record.leaving, [`1.${name.split('-')[1]}`]: { reason: 'walltime', start: 1, deadline: 1 } };
      writeFileSync(`${file}.new`, JSON.stringify({ ...record, leaving }));
      renameSync(`${file}.new`, file);
      const { findings } = await laptop.when(
        'here',
        'its job to complete',
        (now) => now.workers.length === left && now.jobs.find(({ id }) => id === job).state === 'completed',
      );
      assert.deepEqual(
        findings.map(({ id }) => id),
        left === 2 ? ['worker-retired'] : ['worker-retired', 'task-outlasts-jobs'],
      );
    }
  });
});
