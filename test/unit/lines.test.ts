import assert from 'node:assert/strict';
import fc from 'fast-check';
import { LineSplitter, mergeByTime } from '../../src/backends/site/lines';

const split = (bytes, midLine = false) => new LineSplitter(midLine).push(Buffer.from(bytes), true);

describe('log lines', () => {
  it('are the same however the bytes are cut', () => {
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom('a', 'é', '😀', '\n', '\r') }), fc.nat(), (text, seed) => {
        const bytes = Buffer.from(text);
        const cut = seed % (bytes.length + 1);
        const splitter = new LineSplitter(false);
        assert.deepEqual(
          [...splitter.push(bytes.subarray(0, cut), false), ...splitter.push(bytes.subarray(cut), true)],
          split(bytes),
        );
      }),
      { seed: 1 },
    );
  });

  it('lose colours, redrawn progress and control codes', () => {
    assert.deepEqual(split('\x1b[31mred\x1b[0m\r\n10%\r99%\r\na\x08\tb'), ['red', '99%', 'a\uFFFD\tb']);
    assert.deepEqual(split([0x61, 0xff, 0x0a]), ['a\uFFFD']);
  });

  it('start at a whole line when read from the middle', () =>
    assert.deepEqual(split('ment\nwhole\n', true), ['whole']));

  it('merge by time, with tracebacks whole', () => {
    const at = (second) => `2026-01-01 00:00:0${second},000`;
    const merged = mergeByTime([
      { source: 'a', lines: [at(1), 'Traceback', 'Error', at(3)] },
      { source: 'b', lines: [at(0), at(2)] },
    ]);
    assert.equal(merged.map(({ source }) => source).join(''), 'baaaba');
  });
});
