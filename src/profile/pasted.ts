/** Undoes what old editors, web pages and chats do to YAML. Every character keeps its offset. */
import { parseDocument, visit } from 'yaml';

const ODD_SPACE = /[\u00A0\u2000-\u200A\u202F\u3000]/g;

export function withoutPasteMarks(text: string): string {
  const lines = text.replace(/\r(?!\n)/g, '\n').replace(/(?<=^\uFEFF?)[`~](?=(``+|~~+) ?\w*\s*$)/gm, '#');
  const spaced = lines.replace(ODD_SPACE, ' ');
  if (spaced === lines) return lines;

  // Between quotes, a no-break space may be meant.
  let restored = spaced;
  visit(parseDocument(spaced, { schema: 'failsafe' }), {
    Scalar(_, { type, range }) {
      if (!range || !type?.startsWith('QUOTE')) return;
      const [start, end] = range;
      const quoted = lines.slice(start, end);
      if (!quoted.includes('\n')) restored = restored.slice(0, start) + quoted + restored.slice(end);
    },
  });
  return restored;
}
