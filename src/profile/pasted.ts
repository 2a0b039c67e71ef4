/** Undoes what old editors, web pages and chats do to YAML. Every character keeps its offset. */
import { visit } from 'yaml';
import { MOST_CHARACTERS, parseBounded } from './boundedYaml';

const ODD_SPACE = /[\u00A0\u2000-\u200A\u202F\u3000]/g;
/** Without the `m` flag, which would also see lines within a quoted value that holds U+2028. */
const FENCE = /(?<=(?:^|\n)\uFEFF?)[`~](?=(``+|~~+) ?\w*[^\S\n]*(\n|$))/g;

export function withoutPasteMarks(text: string): string {
  if (text.length > MOST_CHARACTERS) return text;
  const lines = text.replace(/\r(?!\n)/g, '\n').replace(FENCE, '#');
  const spaced = lines.replace(ODD_SPACE, ' ');
  if (spaced === lines) return lines;

  // Between quotes, a no-break space may be meant.
  let restored = '';
  visit(parseBounded(spaced), {
    Scalar(_, { type, range }) {
      if (!range || !type?.startsWith('QUOTE')) return;
      const [start, end] = range;
      const quoted = lines.slice(start, end);
      if (!quoted.includes('\n')) restored += spaced.slice(restored.length, start) + quoted;
    },
  });
  return restored + spaced.slice(restored.length);
}
