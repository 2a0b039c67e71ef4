/** The one way from a profile's text to its YAML tree. Offsets in the tree are those of the text as it was typed. */
import { type Document, type LineCounter, YAMLParseError, isMap, isScalar, isSeq, parseDocument } from 'yaml';
import { resolved, spanOf } from './locate';
import { withoutPasteMarks } from './pasted';
import { PROFILE_SHAPE, type Shape, shapeBelow } from './shape';

export function profileDocument(text: string, lineCounter?: LineCounter): Document {
  const options = { schema: 'failsafe', merge: true, prettyErrors: false, ...(lineCounter && { lineCounter }) };
  const document = parseDocument(withoutPasteMarks(text), options);
  respellKeys(document);
  return document;
}

/** `Walltime` and `idle_timeout` become Muster's own keys. Names that the user chose, as of pools and variables, stay. */
function respellKeys(document: Document): void {
  const seen = new Map<unknown, Set<Shape>>();
  const walk = (written: unknown, shape: Shape | undefined): void => {
    const node = resolved(document, written);
    const shapes = seen.get(node) ?? new Set();
    if (!shape || shapes.has(shape)) return;
    seen.set(node, shapes.add(shape));
    if (isSeq(node)) for (const merged of node.items) walk(merged, shape);
    if (!isMap(node)) return;

    const spellings = new Map<string, string>();
    for (const { key, value } of node.items) {
      if (!isScalar(key) || key.source === undefined) continue;
      const typed = key.source;
      const name = Object.keys(shape.properties ?? {}).find((known) => letters(known) === letters(typed)) ?? typed;
      const earlier = spellings.get(name) ?? typed;
      if (earlier !== typed)
        document.errors.push(
          new YAMLParseError(spanOf(key), 'DUPLICATE_KEY', `"${earlier}" and "${typed}" are one key`),
        );
      spellings.set(name, typed);
      if (name !== typed) key.value = key.source = name;
      walk(value, name === '<<' ? shape : shapeBelow(shape, name));
    }
  };
  walk(document.contents, PROFILE_SHAPE);
}

function letters(key: string): string {
  return key.toLowerCase().replace(/(?<=.)[-_ ]/g, '');
}
