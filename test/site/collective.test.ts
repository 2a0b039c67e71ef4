import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { PYTHON, ROOT, until } from '../support/basics';
import { NODES, ON_LAB, asRoot, emptyQueue, finishedJobs, labLaptop, squeue, useLab } from '../support/lab';

const EXAMPLE = join(ROOT, 'examples', 'xgboost');

describe('three nodes in one job, with the scheduler among them', () => {
  useLab();
  const { boost } = parse(readFileSync(join(EXAMPLE, 'muster.yaml'), 'utf8')).clusters;
  const laptop = labLaptop().define({ boost: { ...boost, ...ON_LAB } });
  const kill = ({ host, pid }) => asRoot(host, 'sh', '-c', `kill -KILL ${pid}`);
  let snapshot;
  before(async () => (snapshot = await laptop.up('boost')));

  it('is one job, to Slurm and in the snapshot', async () => {
    const [{ id }, ...others] = await squeue();
    assert.deepEqual(
      [others, snapshot.jobs.map((job) => [job.id, job.pool, job.nodes]), snapshot.scheduler.host],
      [[], [[id, 'cpu', NODES]], 'node1'],
    );
    const { lines } = await laptop.json(0, 'logs', 'boost', '--job', id);
    assert.equal(lines.filter(({ text }) => text.includes('Scheduler at')).length, 1);
    assert.match((await laptop.json(2, 'scale', 'boost', 'cpu=0')).findings[0].message, /scheduler runs in a job of/);
  });

  it('a pinned task hangs for ever: XGBoost completes although a worker is killed mid-training', async () => {
    const training = laptop.start('exec', 'boost', '--', PYTHON, join(EXAMPLE, 'train.py'), '--rounds', '120');
    const log = laptop.start('logs', 'boost', '--worker', 'cpu-0-0', '--follow');
    await until('a checkpoint', () => log.stdout.includes('round 10 of'));
    await kill(snapshot.workers[1]);
    log.child.kill();
    const { status, stdout, stderr } = await training.done;
    assert.equal(status, 0, stderr);
    assert.match(stderr, /Rank 1 on node2 \(worker cpu-0-1\) died/);
    assert.match(
      stdout,
      /^3 ranks trained 120 rounds, with [0-4]\.\d% wrong.*\nThat was attempt 2, .* round [1-9]\d+\./,
      stderr + stdout,
    );
  });

  it('fails without retries while its survivors would still be asleep, and is usable afterwards', async () => {
    const failing = laptop.python(
      'boost',
      `import time
client = muster.connect("boost")
try:
    muster.run_collective(client, lambda ctx: time.sleep(3600))
except muster.CollectiveError as error:
    print(json.dumps([error.rank, error.node, error.cause, muster.run_collective(client, lambda ctx: ctx.rank)]))`,
    );
    const { workers } = await laptop.when(
      'boost',
      'the ranks',
      (now) => now.workers[2]?.collective?.state === 'running',
    );
    await kill(workers[2]);
    assert.deepEqual(await failing, [2, 'node3', 'died', [0, 1, 2]]);
  });

  it('gains and loses other jobs, and stops as one', async () => {
    await laptop.json(0, 'scale', 'boost', 'cpu=2');
    const { jobs } = await laptop.json(0, 'scale', 'boost', 'cpu=1');
    assert.deepEqual([jobs[0].id, jobs[0].state], [snapshot.jobs[0].id, 'running']);
    assert.equal((await laptop.json(0, 'down', 'boost')).state, 'stopped');
    await emptyQueue();
    assert.equal(finishedJobs('boost').length, 2);
  });
});
