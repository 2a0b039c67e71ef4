import assert from 'node:assert/strict';
import fc from 'fast-check';
import { LineSplitter, mergeByTime } from '../../src/backends/common/lines';
import { levelOf } from '../../src/model/logs';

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

  it('hold back a traceback until it is whole, or nothing more comes', () => {
    const splitter = new LineSplitter(false);
    const push = (text) => splitter.push(Buffer.from(text), false);
    assert.deepEqual(push('before\nTraceback (most recent call last):\n  File "a"\n'), ['before']);
    assert.equal(push('  File "b"\nValueError\n').length, 4);
    assert.deepEqual([push('Traceback (most recent call last):\n').length, push('').length], [0, 1]);
  });

  it('have a level, which a traceback keeps', () => {
    let level = 'plain';
    const lines = [
      't - d - INFO - no Error here',
      'Traceback (most recent call last):',
      '  File "a"',
      'x.KeyError: 1',
      'ok',
      'a.py:1: UserWarning: w',
    ];
    assert.deepEqual(
      lines.map((line) => (level = levelOf(line, level))),
      ['plain', 'error', 'error', 'error', 'plain', 'warning'],
    );
  });

  it('merge by time, with tracebacks whole', () => {
    const at = (second) => `2026-01-01 00:00:0${second},000`;
    const merged = mergeByTime([
      { source: 'a', lines: [at(1), 'Traceback', 'Error', at(3)] },
      { source: 'b', lines: [at(0), at(2)] },
    ]);
    assert.equal(merged.map(({ source }) => source).join(''), 'baaaba');
  });
});
