/** Applies a finding's remedy to a profile's text, changing no more of it than it must. */
import { type Document, isMap, isScalar, parseDocument, stringify } from 'yaml';
import type { ProfileKey, ProfileValue, Remedy } from '../model/remedy';
import { type Path, type Place, follow, resolved, spanOf } from './locate';
import { parseProfile } from './parse';
import { INHERITED_KEYS } from './schema';

/** The offsets of the key: where the job sets it, else where it inherits it from, else its nearest section. */
export function locateKey(text: string, cluster: string, key: ProfileKey): [start: number, end: number] {
  const document = read(text);
  return spanOf(follow(document, pathTo(document, cluster, key)).at(-1)?.mark);
}

/** Undefined if the result would not be a valid profile. */
export function mend(
  text: string,
  cluster: string,
  key: ProfileKey,
  choice: Remedy['choices'][number],
): string | undefined {
  const section = key.filter((step) => typeof step === 'string').slice(0, -1);
  const mended = Object.entries(choice).reduce((before, [name, value]) => {
    const document = read(before);
    return set(before, document, pathTo(document, cluster, [...section, name]), value);
  }, text);
  return mended !== text && parseProfile(mended).clusters.find(({ name }) => name === cluster)?.spec
    ? mended
    : undefined;
}

export function describeChoice(choice: Remedy['choices'][number]): string {
  return Object.entries(choice)
    .map(([key, value]) => (value === null ? `remove ${key}` : `set ${key} to ${inline(value)}`))
    .join(' and ')
    .replace(/^./, (letter) => letter.toUpperCase());
}

function read(text: string): Document {
  return parseDocument(text, { schema: 'failsafe', merge: true });
}

function pathTo(document: Document, cluster: string, key: ProfileKey): Path {
  const depth = key[0] === 'workers' ? 2 : 1;
  const [own, shared] = [
    ['clusters', cluster, ...key],
    ['clusters', cluster, ...key.slice(depth)],
  ];
  const name = String(key[depth]);
  const synonym = ['clusters', cluster, ...key.slice(0, depth), `worker-${name}`];
  if (follow(document, synonym).length === synonym.length) return synonym;
  const isInherited = INHERITED_KEYS.includes(name) && !(key[0] === 'scheduler' && name === 'walltime');
  return isInherited && follow(document, own).length <= 2 + depth && follow(document, shared).length > 2 ? shared : own;
}

function set(text: string, document: Document, path: Path, value: ProfileValue): string {
  const places = follow(document, path);
  const place = places.at(-1);
  const splice = (start: number, end: number, insert: string): string =>
    text.slice(0, start) + insert + text.slice(end);
  if (!place) return text;
  const [[start, keyEnd], end] = [spanOf(place.mark), endOf(text, place)];
  if (places.length === path.length)
    return value === null ? splice(...removal(text, place, start, end), '') : splice(keyEnd, end, `: ${inline(value)}`);
  if (value === null) return text;

  const [name, ...below] = path.slice(places.length).map(String);
  const entry = `${name}: ${inline(below.reduceRight<unknown>((inner, step) => ({ [step]: inner }), value))}`;
  const section = resolved(document, place.value);
  if (!isMap(section) || section.items.length === 0) return splice(keyEnd, end, `: { ${entry} }`);
  const [last] = section.items.slice(-1).map((pair) => endOf(text, { mark: pair.key, value: pair.value }));
  if (section.flow) return splice(last ?? end, last ?? end, `, ${entry}`);
  const [first] = spanOf(section.items[0]?.key);
  const indent = ' '.repeat(first - text.lastIndexOf('\n', first - 1) - 1);
  const lineEnd = (last ?? end) + (/^[^\r\n]*/.exec(text.slice(last))?.[0].length ?? 0);
  return splice(lineEnd, lineEnd, `${text.includes('\r\n') ? '\r\n' : '\n'}${indent}${entry}`);
}

/** Where a key's value ends, before any line break that a block takes with it. */
function endOf(text: string, { mark, value }: Pick<Place, 'mark' | 'value'>): number {
  const isBlank = isScalar(value) && value.source === '' && value.type === 'PLAIN';
  return isBlank ? text.indexOf(':', spanOf(mark)[1]) + 1 : text.slice(0, spanOf(value)[1]).trimEnd().length;
}

function removal(text: string, { container }: Place, start: number, end: number): [start: number, end: number] {
  const [before, after] = [text.slice(0, start), text.slice(end)];
  if (!(isMap(container) && container.flow))
    return [before.lastIndexOf('\n') + 1, end + (/^[^\n]*\n?/.exec(after)?.[0].length ?? 0)];
  const comma = /^\s*,\s*/.exec(after)?.[0];
  return comma ? [start, end + comma.length] : [before.trimEnd().replace(/,$/, '').length, end];
}

/** Rendered as an item of a list, so that it is quoted as it must be between braces. */
function inline(value: unknown): string {
  return stringify([value], { collectionStyle: 'flow', lineWidth: 0, blockQuote: false, doubleQuotedAsJSON: true })
    .trim()
    .slice(1, -1)
    .trim();
}
