import { range } from '../../../model/collections';

/** Expands Slurm's `node[01-03,7],gpu1`. */
export function expandHostlist(list: string): string[] {
  return (list.match(/(?:[^,[]|\[[^\]]*\])+/g) ?? []).flatMap(expandName);
}

function expandName(name: string): string[] {
  const [, before, ranges, after = ''] = /^([^[]*)\[([\d,-]+)\](.*)$/.exec(name) ?? [];
  if (ranges === undefined) return [name];
  const numbers = ranges.split(',').flatMap((part) => {
    const [first = '', last = first] = part.split('-');
    return range(Number(last) - Number(first) + 1).map((step) =>
      String(Number(first) + step).padStart(first.length, '0'),
    );
  });
  return numbers.flatMap((number) => expandName(after).map((rest) => `${before}${number}${rest}`));
}
