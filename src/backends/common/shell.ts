/** The one place where text becomes a shell word. */
export function quote(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  // Grid Engine takes any line that starts with its prefix for a directive, even within quotes.
  // Muster reads directives back with JavaScript's idea of a line, which has more endings.
  return `'${word.replaceAll("'", `'\\''`).replace(/[\n\r\u2028\u2029](?=[ \t\v\f]*#)/g, "$&''")}'`;
}

export function quoteAll(words: readonly string[]): string {
  return words.map(quote).join(' ');
}
