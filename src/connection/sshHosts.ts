import { readFileSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { wildcard } from './wildcard';

/** The aliases in an SSH config and the files that it includes. `ssh -G` cannot list them. */
export function listSshHosts(configFile: string | undefined): string[] {
  const seen = new Set<string>();
  const scan = (file: string): string[] => {
    if (seen.has(file)) return [];
    seen.add(file);
    return orNothing(() => readFileSync(file, 'utf8').split('\n')).flatMap((line) => {
      const [, keyword = '', rest = ''] = /^\s*(host|include)[\s=]+([^#]*)/i.exec(line) ?? [];
      const words = (rest.match(/"[^"]*"|\S+/g) ?? []).map((word) => word.replaceAll('"', ''));
      if (keyword.toLowerCase() === 'host') return words.filter((word) => !/[*?!]/.test(word));
      return words
        .flatMap((word) => expand(resolve(homedir(), '.ssh', word.replace(/^~(?=[/\\])/, homedir))))
        .flatMap(scan);
    });
  };
  return [...new Set(scan(configFile ?? join(homedir(), '.ssh', 'config')))];
}

function expand(pattern: string): string[] {
  if (!/[*?]/.test(pattern)) return [pattern];
  const name = wildcard(basename(pattern));
  return expand(dirname(pattern)).flatMap((folder) =>
    orNothing(() => readdirSync(folder))
      .filter((entry) => name.test(entry))
      .map((entry) => join(folder, entry)),
  );
}

function orNothing(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
