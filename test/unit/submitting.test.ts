import assert from 'node:assert/strict';
import fc from 'fast-check';
import { DIALECTS } from '../../src/backends/batch';
import { QueueListing } from '../../src/backends/site/queueListing';
import { jobsOf, newRecord, workerNames } from '../../src/backends/site/record';
import { explainRefusal } from '../../src/backends/site/refusal';
import { Submitter } from '../../src/backends/site/submitter';
import { sum } from '../../src/model/collections';
import { MusterError } from '../../src/model/finding';
import { specOf } from '../support/specs';

describe("submitting under a site's limits", () => {
  it('queues every job that fits, once and under its own name, in few calls', async () => {
    const amount = fc.integer({ min: 1, max: 2500 });
    await fc.assert(
      fc.asyncProperty(amount, fc.constantFrom(64, 300, 1001), amount, async (asked, largestArray, room) => {
        let record = newRecord('id', specOf({ backend: 'slurm', workers: { cpu: { jobs: asked } } }), null, 0);
        const names = jobsOf(record).flatMap(workerNames).sort();
        const [taken, refused] = [[], []];
        const folder = { updateRecord: async (change) => ({ after: (record = change(record)) }) };
        const submit = async ({ submissions }, number) => {
          const { pool, count } = submissions[number];
          if (pool === null) return '0';
          if (count <= largestArray && sum(taken) + count <= room) return String(taken.push(count));
          refused.push(count);
          const stderr = 'sbatch: error: Invalid job array specification';
          throw new MusterError([explainRefusal(DIALECTS.slurm, 'hpc', pool, { status: 1, stdout: '', stderr })]);
        };
        await new Submitter(folder, { submit }, assert.fail).submit(record);

        const jobs = jobsOf(record).slice(1);
        assert.equal(sum(taken), Math.min(asked, room));
        assert.equal(jobs.filter(({ submission }) => submission.id !== null).length, sum(taken));
        assert.ok(jobs.every(({ submission: { id, refusal } }) => (id === null) === (refusal !== undefined)));
        assert.deepEqual(jobs.flatMap(workerNames).sort(), names);
        assert.ok(refused.length <= 12, `refused: ${refused}`);
      }),
      { seed: 1, numRuns: 40 },
    );
  });
});

describe('a slow controller', () => {
  it('is asked one question at a time, holds up no look, and is named after ten seconds', async () => {
    const answers = [];
    const site = { identity: async () => ({}), call: () => new Promise((resolve) => answers.push(resolve)) };
    const listing = new QueueListing(site, DIALECTS.slurm);
    const reply = (at) => setImmediate(() => answers.at(-1)({ status: 0, stdout: '', stderr: '', at }));
    reply(100);
    assert.equal((await listing.after(98, 100)).at, 100);

    assert.equal((await listing.after(101, 103)).at, 100);
    assert.match((await listing.after(111, 113)).error, /^squeue has not answered/);
    assert.equal(answers.length, 2);
    reply(103);
    await new Promise((resolve) => setImmediate(resolve));
    assert.deepEqual(await listing.after(102, 114), { at: 103, rows: [] });
  });
});
