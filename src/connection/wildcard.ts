/** OpenSSH's patterns, in which only `*` and `?` are special. */
export function wildcard(pattern: string): RegExp {
  return new RegExp(`^${pattern.replace(/\W/g, (symbol) => ({ '*': '.*', '?': '.' })[symbol] ?? `\\${symbol}`)}$`, 'i');
}
