import type { QueueRow } from './dialect';

const MOST_ENTRIES = 1_000_000;

/** One line of a listing, which may stand for many tasks of an array. */
export interface Folded {
  readonly row: Omit<QueueRow, 'id'>;
  readonly ids: readonly string[];
}

/** A row for each task. A few bytes can name thousands, so a listing that would fill the memory counts as none. */
export function unfold<Line>(lines: readonly Line[], read: (line: Line) => Folded | undefined): QueueRow[] | undefined {
  const all: Folded[] = [];
  let entries = 0;
  for (const line of lines) {
    const folded = read(line);
    if (!folded) continue;
    entries += folded.ids.length + folded.row.nodes.length;
    if (entries > MOST_ENTRIES) return undefined;
    all.push(folded);
  }
  return all.flatMap(({ row, ids }) => ids.map((id) => ({ ...row, id })));
}
