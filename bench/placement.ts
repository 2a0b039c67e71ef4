/** `npm run bench`: the cost of one update of the placement view, on synthetic snapshots. */
import { median } from '../src/model/collections';
import { openPlacementPage, syntheticSnapshot } from '../test/support/placementPage';

const FRAME_MS = 16;
const UPDATES = 40;

/** From the message's arrival until style, layout and the canvas's pixels are done. */
function timeUpdate(json: string): Promise<number> {
  const data: unknown = JSON.parse(json);
  const started = performance.now();
  window.dispatchEvent(new MessageEvent('message', { data }));
  document.body.getBoundingClientRect();
  document.querySelector('canvas')?.getContext('2d')?.getImageData(0, 0, 1, 1);
  const elapsed = performance.now() - started;
  return new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(elapsed))));
}

async function main(): Promise<void> {
  const { page, close } = await openPlacementPage();
  const rows = [];
  for (const workers of [48, 120, 1000, 5000]) {
    const times: number[] = [];
    for (let tick = 0; tick < UPDATES; tick += 1) {
      const message = { type: 'show', name: 'synthetic', snapshot: syntheticSnapshot(workers, tick), history: {} };
      times.push(await page.evaluate(timeUpdate, JSON.stringify(message)));
    }
    const typical = median(times) ?? NaN;
    const view = (await page.locator('canvas').isVisible()) ? 'heat map' : 'cards';
    rows.push({
      workers,
      view,
      'median ms': Number(typical.toFixed(1)),
      'of a frame': Number((typical / FRAME_MS).toFixed(2)),
    });
  }
  await close();
  console.table(rows);
}

void main();
