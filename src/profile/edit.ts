import { Document, isMap, isNode, isScalar, parseDocument, visit } from 'yaml';
import { failure } from '../model/finding';

const STYLE = { lineWidth: 0 };
const MOST_KEYS_INLINE = 4;

/** Adds a cluster to a profile's text. What is there stays as it was typed, comments included. */
export function addCluster(text: string, name: string, entry: object): string {
  const document = parseDocument(text, { schema: 'failsafe' });
  if (document.errors.length > 0)
    throw failure('profile-invalid', 'muster.yaml has a syntax error.', 'Correct it, then add the cluster.');
  const clusters = document.get('clusters', true);
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  const insert = (offset: number, indent: number, heading = ''): string => {
    const head = text.slice(0, offset);
    const lines = render(name, entry).replace(/^(?=.)/gm, ' '.repeat(indent));
    return `${head}${/(^|\n)$/.test(head) ? '' : newline}${(heading + lines).replaceAll('\n', newline)}${text.slice(offset)}`;
  };
  const lineAfter = (offset: number): number => text.indexOf('\n', offset - 1) + 1 || text.length;

  if (isMap(clusters) && !clusters.flow && clusters.range) {
    const [start, end] = clusters.range;
    return insert(lineAfter(end), start - text.lastIndexOf('\n', start - 1) - 1, '\n');
  }
  if (isScalar(clusters) && clusters.source === '' && clusters.range) return insert(lineAfter(clusters.range[0]), 2);
  if (clusters === undefined && !(isMap(document.contents) && document.contents.flow))
    return insert(text.length, 2, 'clusters:\n');

  // Braces leave no line to add to, so the yaml library rewrites the file. It keeps the comments.
  const whole = parseDocument(text, { schema: 'failsafe' }) as Document;
  if (isNode(clusters) && !isMap(clusters)) whole.delete('clusters');
  whole.setIn(['clusters', name], parseDocument(render(name, entry), { schema: 'failsafe' }).get(name, true));
  return whole.toString(STYLE);
}

/** Innermost sections, such as pools, go on one line. */
function render(name: string, entry: object): string {
  const document = new Document({ [name]: entry });
  visit(document, {
    Map(_, map, ancestors) {
      map.flow =
        ancestors.length > 3 && map.items.length <= MOST_KEYS_INLINE && map.items.every(({ value }) => isScalar(value));
    },
  });
  return document.toString(STYLE);
}
