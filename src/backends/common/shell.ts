/** The one place where text becomes a shell word. */
export function quote(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  // Grid Engine takes any line that starts with its prefix for a directive, even within quotes.
  return `'${word.replaceAll("'", `'\\''`).replace(/\n(?=[ \t]*#)/g, "\n''")}'`;
}

export function quoteAll(words: readonly string[]): string {
  return words.map(quote).join(' ');
}
