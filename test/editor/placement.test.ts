import assert from 'node:assert/strict';
import { isFromWebview } from '../../src/model/messages';
import { screenshotPath } from '../support/browser';
import { openPlacementPage, syntheticSnapshot } from '../support/placementPage';

describe('the placement view, on synthetic snapshots', () => {
  let view, page;
  beforeEach(async () => ({ page } = view = await openPlacementPage()));
  afterEach(() => view.close());
  const sent = () => page.evaluate(() => window.sent);

  it('draws 5,000 workers as a heat map that the keyboard can walk, and a filtered few as cards', async () => {
    const snapshot = syntheticSnapshot(5000);
    const absent = (at, state, reason, host) => ({
      name: `gpu-9999-${at}`,
      job: '7_0',
      pool: 'gpu',
      host,
      state,
      reason,
      events: [],
    });
    snapshot.absentWorkers = [absent(0, 'ended', 'exit status 1', 'node9999'), absent(1, 'starting', null, 'node9999')];
    await view.show(snapshot);
    assert.equal(await page.locator('.card').count(), 0);
    await page.waitForFunction(() => document.querySelector('canvas').width > 1000);
    for (const key of ['ArrowRight', 'ArrowRight', 'Enter']) await page.locator('canvas').press(key);
    assert.match(await page.locator('.caption').textContent(), /^gpu-0-1 · node0 · idle, 1 done · GPU 1 37%/);
    assert.deepEqual((await sent()).at(-1), { type: 'select', worker: 'gpu-0-1' });
    await page.screenshot({ path: screenshotPath('heat-map') });

    await page.getByRole('textbox').fill('lost');
    assert.deepEqual(await page.locator('.worker-name').allTextContents(), ['gpu-9999-0']);
    assert.ok((await sent()).every(isFromWebview));
  });

  it('fills a cell with its load', async () => {
    await view.show(syntheticSnapshot(200));
    await page.waitForFunction(() => document.querySelector('canvas').width > 1000);
    const solidRows = (x) =>
      page.locator('canvas').evaluate(
        (canvas, left) =>
          canvas
            .getContext('2d')
            .getImageData(left, 0, 1, 23)
            .data.filter((alpha, at) => at % 4 === 3 && alpha === 255).length,
        x,
      );
    assert.deepEqual(
      [await solidRows(10), await solidRows(34), await solidRows(58)],
      [0, 0.37, 0.74].map((load) => Math.ceil(load * 23)),
    );
  });

  it('keeps names and log lines full of HTML as text', async () => {
    const markup = '"><img src=x onerror=alert(1)><b>x</b>';
    const snapshot = syntheticSnapshot(1);
    Object.assign(snapshot.workers[0], { name: markup, host: markup, address: markup }).gpus[0].name = markup;
    await view.show(snapshot);
    await page.locator('.worker').click();
    await view.post({ type: 'log', worker: markup, lines: [markup] });
    for (const place of ['.card h2', '.worker-name', '.details h2', '.log'])
      assert.equal(await page.locator(place).textContent(), markup);
    assert.equal(await page.locator('img, b').count(), 0);
  });

  it('shows the age of stale readings, and unknown ones as unknown', async () => {
    const snapshot = { ...syntheticSnapshot(1), state: 'unknown', readingsAge: 7200 };
    Object.assign(snapshot.workers[0], { age: 120 }).gpus[0].utilization = null;
    await view.show(snapshot);
    assert.match(
      await page.locator('main').textContent(),
      /Readings are 2h(\ds)? old.*GPUs busy, 1 unknown\?\/1.*silent for 2mGPU 0unknown/,
    );
  });

  it('keeps focus through updates, and ignores messages that are not its own', async () => {
    const errors = [];
    page.on('pageerror', (error) => errors.push(error));
    await view.show(syntheticSnapshot(8));
    await page.locator('.worker').nth(5).focus();
    await view.show(syntheticSnapshot(12, 1));
    for (const message of [
      null,
      'show',
      { type: 'show' },
      { type: 'show', name: 'x', history: {}, snapshot: { workers: 1 } },
      { type: 'log', lines: 1 },
    ])
      await view.post(message);
    assert.deepEqual(
      [errors, await page.locator('.worker').count(), await page.locator(':focus .worker-name').textContent()],
      [[], 12, 'gpu-1-1'],
    );
  });
});
