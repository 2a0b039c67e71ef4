import assert from 'node:assert/strict';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';

/** What parsers trip over: syntax, line ends, names that every object has, and numbers that are too large. */
const TRAPS = [
  ...'\n\r\t\0 "\'`\\$#&*!|<>()[]{},:=@%-+./?~\u0085\u00A0\u2028\uFEFF\uD800',
  ...['', '\r\n', ': ', '- ', '&a ', '*a', '<<: ', '!!binary ', '!!set ', '? ', '---\n', '$(', '${', '<x>', '</'],
  ...['__proto__', 'constructor', 'toString', 'null', 'true', '[]', '{}', 'NaN', '0', '-1', '1e999', '1-0', '1-9:0'],
  ...['9999999967', '9'.repeat(17), '9'.repeat(400), '[1-99999999999]', '1-99999999999', '²', '٣'],
];
const RUN_LENGTHS = [60, 500, 4000];

const trap = fc.constantFrom(...TRAPS);
const place = fc.noBias(fc.nat());
const span = fc.integer({ min: 1, max: 8 });
const run = (unit, length) => unit.repeat(length / (unit.length || 1));

/** Each is a function from text to text. */
const edit = fc.oneof(
  fc.tuple(place, trap).map(([at, put]) => splicing(at, 0, () => put)),
  fc.tuple(place, span).map(([at, length]) => splicing(at, length, () => '')),
  place.map((at) => splicing(at, Infinity, () => '')),
  fc
    .tuple(place, span, fc.constantFrom(...RUN_LENGTHS))
    .map(([at, length, to]) => splicing(at, length, (old) => run(old, to))),
  fc.tuple(place, trap, fc.constantFrom(...RUN_LENGTHS)).map(([at, put, to]) => splicing(at, 0, () => run(put, to))),
  { weight: 4, arbitrary: fc.tuple(place, trap).map(([at, put]) => replacingWord(at, put)) },
);

function splicing(seed, length, change) {
  return (text) => {
    const at = seed % (text.length + 1);
    return text.slice(0, at) + change(text.slice(at, at + length)) + text.slice(at + length);
  };
}

function replacingWord(seed, put) {
  return (text) => {
    const words = [...text.matchAll(/\w+/g)];
    const word = words[seed % words.length];
    return word ? splicing(word.index, word[0].length, () => put)(text) : put;
  };
}

/** Mostly one of `samples` with a few edits, and otherwise any text at all. */
export function textsLike(samples) {
  const edited = fc
    .tuple(fc.noBias(fc.constantFrom(...samples)), fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([sample, edits]) => edits.reduce((text, change) => change(text), sample));
  return fc.oneof({ weight: 8, arbitrary: edited }, fc.string({ unit: 'binary' }), fc.string({ unit: trap }));
}

/** The JSON of `sample` with each of its values in turn left out, or swapped for one of another kind. */
export function damagedJson(sample) {
  const damaged = (value) => [
    ...[undefined, null, 'x', 1e15, [], [null], { toString: 1 }],
    ...(value instanceof Object ? Object.entries(value) : []).flatMap(([key, inner]) =>
      damaged(inner).map((other) =>
        Array.isArray(value) ? value.with(Number(key), other) : { ...value, [key]: other },
      ),
    ),
  ];
  return damaged(sample).map((value) => JSON.stringify(value) ?? '');
}

/** Mocha's own timeout cannot interrupt a loop or a regular expression. */
export function finishing(work) {
  return runInNewContext('work()', { work }, { timeout: 60_000 });
}

/** `check` gets `examples`, then texts like `samples`. */
export function fuzz(samples, check, { runs = 300, examples = [] } = {}) {
  let latest;
  const texts = [...examples, ...fc.sample(textsLike(samples), { seed: 1, numRuns: runs })];
  try {
    finishing(() => texts.forEach((text) => check((latest = text))));
  } catch (cause) {
    throw new Error(`${cause.message.slice(0, 500)}\nfor ${JSON.stringify(latest).slice(0, 2000)}`, { cause });
  }
}

/** Plain data that survives JSON: no NaN, Infinity or function. */
export function assertSound(value) {
  JSON.stringify(value, (key, inner) => {
    if (typeof inner === 'function' || (typeof inner === 'number' && !Number.isFinite(inner)))
      assert.fail(`${key} is ${inner}`);
    return inner;
  });
}
